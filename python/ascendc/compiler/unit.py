"""Compiling one AscendC source: preprocess it, rewrite its launches, and build the result."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from ascendc._errors import BuildError
from ascendc.compiler import dialect, encodings, tiling_binding, toolchain
from ascendc.compiler.artifact import digest_of_file
from ascendc.compiler.tiling_binding import HostTiling
from ascendc.compiler.tokens import TILING_HEADER, Tokens

_ALWAYS_INCLUDED = ("ascendc/exports.h", "ascendc/launch.h")
_MACROS = "ascendc_defines.h"
_DIAGNOSED_FILE = re.compile(r"^(?:In file included from | +from )?(/.+?):\d+[:,]", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """Its paths are absolute."""

    source: Path
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    tiling: HostTiling | None = None

    def with_defines(self, more: Mapping[str, str]) -> "Unit":
        return replace(self, defines={**self.defines, **more})

    @property
    def identity(self) -> Any:
        folders = list(map(str, self.include_dirs))
        return [self.source.name, digest_of_file(self.source), dict(self.defines), folders, self.tiling]

    def preprocess(
        self, flags: Sequence[str], scratch: Path, *, headers: Sequence[str | Path] = (), log: TextIO | None = None
    ) -> Tokens:
        """The SDK's `headers` come before the user's macros, so that one named `T` or `count` leaves them alone."""
        files, copies = {self.source}, encodings.needing_a_copy([self.source])
        while True:  # Reading one file properly may uncover the include of another.
            result: Tokens | BuildError
            try:
                text, warnings = self._run_preprocessor(flags, scratch, headers, files, copies)
                result = Tokens(text)
                files.update(result.files)
            except BuildError as error:
                result = error
                files.update(filter(Path.is_file, map(Path, _DIAGNOSED_FILE.findall(str(error)))))
            if not (more := encodings.needing_a_copy(files) - copies):
                break
            copies |= more
        if isinstance(result, BuildError):
            raise result
        if log:
            log.write(warnings)
        return tiling_binding.bind_structs(dialect.translate(result), self.tiling)

    def compile(self, text: str, arguments: Sequence[str | Path], scratch: Path) -> str:
        """Builds preprocessed text, and returns the warnings. Line markers make them point at the user's files."""
        rewritten = scratch / "rewritten.ii"
        rewritten.write_bytes(text.encode(errors="surrogateescape"))
        return toolchain.run_compiler([rewritten, *arguments], self.source, scratch)

    def _run_preprocessor(
        self, flags: Sequence[str], scratch: Path, headers: Sequence[str | Path], files: set[Path], copies: set[Path]
    ) -> tuple[str, str]:
        """Returns the text and the warnings."""
        source, include_dirs, mirror = self.source, self.include_dirs, None
        if copies:
            # Outside the scratch folder, whose path might need escaping in line markers.
            mirror = tempfile.TemporaryDirectory(prefix="ascendc-")
            root = Path(mirror.name)
            encodings.mirror(root, copies, [*(file.resolve().parent for file in files), *include_dirs])
            source, *include_dirs = (encodings.inside(root, path) for path in (source, *include_dirs))

        settings = {name: value for name, value in self.defines.items() if name.startswith(("ASCENDC_", "_"))}
        macros = "".join(f"#define {name} {value}\n" for name, value in self.defines.items() if name not in settings)
        if self.tiling:
            (scratch / TILING_HEADER).write_bytes(self.tiling.code.encode(errors="surrogateescape"))
            headers = [*headers, TILING_HEADER]
        if macros:
            (scratch / _MACROS).write_text(macros, encoding="utf-8")
            headers = [*headers, _MACROS]
        output = scratch / "preprocessed.ii"
        arguments = [
            *flags,
            *(f"-D{name}={value}" for name, value in settings.items()),
            *(f"-I{folder}" for folder in (*include_dirs, *toolchain.LANGUAGE_INCLUDES)),
            *("-isystem", str(scratch)),  # So that the generated files do not count among the user's.
            *(word for header in (*_ALWAYS_INCLUDED, *headers) for word in ("-include", header)),
        ]

        def with_real_paths(text: str) -> str:
            return text.replace(mirror.name, "") if mirror else text

        try:
            warnings = toolchain.run_compiler(
                [*arguments, "-E", "-x", "c++", source, "-o", output], self.source, scratch
            )
        except BuildError as error:
            raise BuildError(with_real_paths(str(error))) from None
        finally:
            if mirror:
                mirror.cleanup()
        if mirror and "-MF" in flags:  # Otherwise make would watch files that are gone.
            rules = Path(flags[flags.index("-MF") + 1])
            rules.write_bytes(os.fsencode(with_real_paths(os.fsdecode(rules.read_bytes()))))
        return with_real_paths(output.read_bytes().decode(errors="surrogateescape")), with_real_paths(warnings)
