"""Compiling one AscendC source: preprocess it, rewrite its launches, and build the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ascendc.compiler import toolchain
from ascendc.compiler.artifact import digest_of_file
from ascendc.compiler.tokens import Tokens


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

    def preprocess(self, flags: Sequence[str], scratch: Path) -> Tokens:
        output = scratch / "preprocessed.ii"
        arguments = [
            *flags,
            *(f"-D{name}={value}" for name, value in self.defines.items()),
            *(f"-I{folder}" for folder in (*self.include_dirs, *toolchain.LANGUAGE_INCLUDES)),
            *("-include", "ascendc/exports.h", "-include", "ascendc/launch.h"),
        ]
        toolchain.run_compiler([*arguments, "-E", "-x", "c++", self.source, "-o", output], self.source, scratch)
        return Tokens(output.read_bytes().decode(errors="surrogateescape"))

    def compile(self, text: str, arguments: Sequence[str | Path], scratch: Path) -> None:
        """Builds preprocessed text. Its line markers make diagnostics point at the user's files."""
        rewritten = scratch / f"{self.source.stem}.ii"
        rewritten.write_bytes(text.encode(errors="surrogateescape"))
        toolchain.run_compiler([rewritten, *arguments], self.source, scratch)
