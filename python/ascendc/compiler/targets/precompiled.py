"""Precompiles the SDK's headers for g++. Parsing them is otherwise half of a small kernel's build time."""

import contextlib
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import artifact, cache, toolchain
from ascendc.compiler.frontend.launches import string_literal
from ascendc.compiler.frontend.unit import Unit

# g++'s line markers. With another compiler's, nothing is precompiled.
_COMMAND_LINE = '# 0 "<command-line>"'
_AFTER_AN_INCLUDE = f"\n{_COMMAND_LINE} 2\n"
_LAST_INCLUDE = rf'{_AFTER_AN_INCLUDE}# 1 ".*/{re.escape(toolchain.TRAP_HEADER.name)}" 1\n'
# The line that names the source, and then everything up to the end of the trap header.
_SHARED_HEADERS = re.compile(rf"(?P<title>.*)\n(?P<shared>(?s:.*?){_LAST_INCLUDE}(?s:.*?){_AFTER_AN_INCLUDE})")


def compile_object(unit: Unit, text: str, flags: Sequence[str], output: Path, scratch: Path) -> None:
    """Builds preprocessed text, whose forced includes up to the trap header are the same in many sources."""
    arguments: list[str | Path] = [*flags, "-c", "-o", output]
    header = None
    if parts := _SHARED_HEADERS.match(text):
        with contextlib.suppress(BuildError, OSError):
            header = _precompile(parts["shared"], flags)
            pragma = f"#pragma GCC pch_preprocess {string_literal(str(header))}"
            unit.compile(f"{parts['title']}\n{pragma}\n{_COMMAND_LINE}\n{text[parts.end() :]}", arguments, scratch)
            return
    # Errors come only from a build of the whole text, so the user never sees one from a damaged or evicted header.
    unit.compile(text, arguments, scratch)
    if header is not None:
        header.unlink(missing_ok=True)


def _precompile(text: str, flags: Sequence[str]) -> Path:
    """Returns a file in the cache, which may be evicted at any moment.

    This takes no lock, since the caller holds one already. If two processes race, the later file replaces the earlier.
    """
    # The text is preprocessed, so it covers every header and macro that went into it.
    key = artifact.digest_of_json([text, flags, toolchain.compiler_identity()])
    header = cache.private_folder("builds") / key / "headers.gch"
    header.parent.mkdir(exist_ok=True)
    os.utime(header.parent)
    if not header.is_file():
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=header.parent, ignore_cleanup_errors=True) as scratch:
            source, built = Path(scratch, "headers.ii"), Path(scratch, header.name)
            source.write_bytes(text.encode(errors="surrogateescape"))
            arguments: list[str | Path] = [*flags, "-fpreprocessed", "-x", "c++-header", source, "-o", built]
            toolchain.run_compiler(arguments, "The SDK's headers", Path(scratch))
            built.replace(header)
    return header
