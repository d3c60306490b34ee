"""One AscendC source with its options, and the compiler runs before and after the rewrites in passes.py."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from ascendc._errors import BuildError
from ascendc.compiler.build import source_files, toolchain
from ascendc.compiler.build.artifact import digest_of_file
from ascendc.compiler.frontend import includes
from ascendc.compiler.frontend.preprocessor import run_preprocessor
from ascendc.compiler.frontend.tiling.binding import HostTiling
from ascendc.compiler.frontend.tokens import TILING_HEADER, Tokens

# These are given by absolute path, since the compiler would look in the working folder first.
_ALWAYS_INCLUDED = (
    toolchain.HOST_HEADERS / "exports.h",
    toolchain.HOST_HEADERS / "launch.h",
    toolchain.LANGUAGE_HEADER.parent / "ascendc" / "core" / "division.h",
)
_MACROS = "ascendc_defines.h"
_MACRO_NAME = re.compile(r"(?!defined\b)[^\W\d]\w*(?:\([\w, .]*\))?")


@dataclass(frozen=True)
class Unit:
    source: Path  # Absolute, as the include folders are.
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    tiling: HostTiling | None = None
    declared_names: Sequence[str] = ()  # Names of dtype macros that the source uses for something of its own.

    def __post_init__(self) -> None:
        """Each define must make exactly one `#define` line."""
        for name, value in self.defines.items():
            if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
                raise ValueError(f"A define is named by an identifier, as in TILE or TWICE(x), but got {name!r}.")
            if fault := _fault_in(value):
                raise ValueError(
                    f"The define {name} is C++ on one line, but {value!r} {fault}. To pass text as a string, quote it "
                    "with json.dumps(text, ensure_ascii=False)."
                )

    def with_defines(self, more: Mapping[str, str]) -> "Unit":
        return replace(self, defines={**self.defines, **more})

    @property
    def identity(self) -> Any:
        folders = list(map(str, self.include_dirs))
        return [self.source.name, digest_of_file(self.source), dict(self.defines), folders, self.tiling]

    def preprocess(
        self, flags: Sequence[str], scratch: Path, *, headers: Sequence[str | Path] = (), log: TextIO | None = None
    ) -> Tokens:
        """The SDK's `headers` come before the user's macros, so that a macro named `T` cannot break them."""
        source_files.check(self.source)
        try:
            text, warnings = run_preprocessor(self.source, self._arguments(flags, scratch, headers), scratch)
            tokens = Tokens(text)
        except BuildError:
            # A header that the compiler misread explains more than the errors that follow from it.
            for file in filter(source_files.is_readable, includes.search([self.source], self.include_dirs).places):
                source_files.check(file)
            raise
        for file in tokens.files:
            source_files.check(file)
        if log:
            log.write(warnings)
        return tokens

    def dependencies(self, tokens: Tokens, scratch: Path, *, to_ship: bool = False) -> set[Path]:
        return includes.dependencies(tokens, self.include_dirs, self.defines.values(), scratch, to_ship=to_ship)

    def compile(self, text: str, arguments: Sequence[str | Path], scratch: Path) -> str:
        """Builds preprocessed text, and returns the warnings. Line markers make them point at the user's files."""
        rewritten = scratch / "rewritten.ii"
        rewritten.write_bytes(text.encode(errors="surrogateescape"))
        return toolchain.run_compiler([rewritten, *arguments], self.source, scratch)

    def _arguments(self, flags: Sequence[str], scratch: Path, headers: Sequence[str | Path]) -> list[str | Path]:
        settings = {name: value for name, value in self.defines.items() if name.startswith(("ASCENDC_", "_"))}
        macros = "".join(f"#define {name} {value}\n" for name, value in self.defines.items() if name not in settings)
        for name, code in {TILING_HEADER: self.tiling.code if self.tiling else "", _MACROS: macros}.items():
            if code:
                (scratch / name).write_bytes(code.encode(errors="surrogateescape"))
                headers = [*headers, name]
        return [
            *flags,
            *(f"-D{name}={value}" for name, value in settings.items()),
            *toolchain.include_flags(*self.include_dirs),
            *("-isystem", str(scratch)),  # So that the generated files do not count among the user's.
            *(word for header in (*_ALWAYS_INCLUDED, *headers) for word in ("-include", str(header))),
        ]


def _fault_in(value: str) -> str | None:
    if re.search(r"[\n\r\0]", value):
        return "holds a line break or a null character"
    if value.rstrip().endswith("\\"):
        return "ends in a backslash"
    # A comment or a quote that is left open also swallows the space that is appended here.
    if any(match.end() > len(value) for match in source_files.LITERAL_OR_COMMENT.finditer(f"{value} ")):
        return "holds a // comment, or leaves a comment or a quote open"
    return None
