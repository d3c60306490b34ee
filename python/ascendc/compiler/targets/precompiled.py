"""Precompiles the SDK's headers for g++. Parsing them is otherwise half of a small kernel's build time."""

import contextlib
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.frontend.unit import Unit

# g++'s line markers. With another compiler's, nothing is precompiled.
_COMMAND_LINE = '# 0 "<command-line>"'
_AFTER_AN_INCLUDE = f"\n{_COMMAND_LINE} 2\n"


def compile_object(unit: Unit, text: str, last_header: Path, flags: Sequence[str], output: Path, scratch: Path) -> None:
    """Builds preprocessed text, whose forced includes up to `last_header` are the same in many sources."""
    arguments: list[str | Path] = [*flags, "-c", "-o", output]
    header = None
    if parts := _split(text, last_header):
        title, shared, own = parts
        with contextlib.suppress(BuildError, OSError):
            header = _precompile(shared, flags)
            pragma = f'#pragma GCC pch_preprocess "{_escaped(header)}"'
            unit.compile(f"{title}\n{pragma}\n{_COMMAND_LINE}\n{own}", arguments, scratch)
            return
    # Errors come only from a build of the whole text, so the user never sees one from a damaged or evicted header.
    unit.compile(text, arguments, scratch)
    if header is not None:
        header.unlink(missing_ok=True)


def _split(text: str, last_header: Path) -> tuple[str, str, str] | None:
    """Returns the line that names the source, the shared headers, and the rest."""
    title, _, body = text.partition("\n")
    entered = re.search(rf'{re.escape(_AFTER_AN_INCLUDE)}# 1 ".*/{re.escape(last_header.name)}" 1\n', body)
    if entered is None or (end := body.find(_AFTER_AN_INCLUDE, entered.end())) < 0:
        return None
    end += len(_AFTER_AN_INCLUDE)
    return title, body[:end], body[end:]


def _precompile(text: str, flags: Sequence[str]) -> Path:
    """The text is preprocessed, so its hash covers every header and macro that went into it."""
    data = text.encode(errors="surrogateescape")

    def make(scratch: Path) -> Path:
        source, header = scratch / "headers.ii", scratch / "headers.gch"
        source.write_bytes(data)
        arguments: list[str | Path] = [*flags, "-fpreprocessed", "-x", "c++-header", source, "-o", header]
        toolchain.run_compiler(arguments, "The SDK's headers", scratch)
        return header

    return cache.get_or_make_file([hashlib.sha256(data).hexdigest(), list(flags)], "headers.gch", make)


def _escaped(path: Path) -> str:
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
