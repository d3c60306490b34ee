"""Compiling one AscendC source: preprocess it, rewrite its launches, and build the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ascendc.compiler import dialect, toolchain
from ascendc.compiler.artifact import digest_of_file
from ascendc.compiler.tokens import Tokens

_ALWAYS_INCLUDED = ("ascendc/exports.h", "ascendc/launch.h")
_MACROS = "ascendc_defines.h"


@dataclass(frozen=True)
class Unit:
    source: Path
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()

    def with_defines(self, more: Mapping[str, str]) -> "Unit":
        return replace(self, defines={**self.defines, **more})

    @property
    def identity(self) -> Any:
        return [self.source.name, digest_of_file(self.source), dict(self.defines), list(map(str, self.include_dirs))]

    def preprocess(self, flags: Sequence[str], scratch: Path, *, headers: Sequence[str | Path] = ()) -> Tokens:
        """The SDK's `headers` come before the user's macros, so that one named `T` or `count` leaves them alone."""
        settings = {name: value for name, value in self.defines.items() if name.startswith(("ASCENDC_", "_"))}
        macros = "".join(f"#define {name} {value}\n" for name, value in self.defines.items() if name not in settings)
        (scratch / _MACROS).write_text(macros, encoding="utf-8")
        output = scratch / "preprocessed.ii"
        arguments = [
            *flags,
            *(f"-D{name}={value}" for name, value in settings.items()),
            *(f"-I{folder}" for folder in (*self.include_dirs, *toolchain.LANGUAGE_INCLUDES)),
            *("-isystem", str(scratch)),  # So that the macros' file does not count among the user's.
            *(word for header in (*_ALWAYS_INCLUDED, *headers, _MACROS) for word in ("-include", header)),
        ]
        toolchain.run_compiler([*arguments, "-E", "-x", "c++", self.source, "-o", output], self.source, scratch)
        return dialect.translate(Tokens(output.read_bytes().decode(errors="surrogateescape")))

    def compile(self, text: str, arguments: Sequence[str | Path], scratch: Path) -> None:
        """Builds preprocessed text. Its line markers make diagnostics point at the user's files."""
        rewritten = scratch / f"{self.source.stem}.ii"
        rewritten.write_bytes(text.encode(errors="surrogateescape"))
        toolchain.run_compiler([rewritten, *arguments], self.source, scratch)
