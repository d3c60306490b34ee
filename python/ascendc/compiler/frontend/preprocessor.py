"""Runs the preprocessor within limits, since a few lines of macros or includes can ask for any amount of work."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build import toolchain

# The preprocessor's limits. A source that includes all of torch needs under a third of each.
MAX_OUTPUT_BYTES = 64 << 20
MAX_MEMORY_BYTES = 512 << 20
MAX_CPU_SECONDS = 20
_OUT_OF_MEMORY = re.compile(r"^(?:\S+: out of memory|virtual memory exhausted|LLVM ERROR: out of memory)", re.MULTILINE)
_OUT_OF_TIME = re.compile("CPU time limit exceeded", re.IGNORECASE)
_NESTED_TOO_DEEPLY = re.compile(r"^(.*?:\d+):\d+: .*#include nested", re.MULTILINE)


def run_preprocessor(source: Path, arguments: Sequence[str | Path], scratch: Path) -> tuple[str, str]:
    """Returns the text and the warnings. It sets limits, since a few macros or includes can ask for endless work."""
    output = scratch / "preprocessed.ii"

    def check_size() -> None:
        with contextlib.suppress(FileNotFoundError):
            if output.stat().st_size > MAX_OUTPUT_BYTES:
                raise _limit_error(source, f"give at most {MAX_OUTPUT_BYTES >> 20} MiB of text")

    # The shell sets the limits, because Python cannot safely do so for a child once it has threads.
    limits = f"ulimit -c 0; ulimit -S -d {MAX_MEMORY_BYTES >> 10}; ulimit -S -t {MAX_CPU_SECONDS}"
    program = ["/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh", *toolchain.compiler()]
    # Without -Wfatal-errors, headers that include each other go on failing for ever.
    arguments = [*arguments, "-Wfatal-errors", "-E", "-x", "c++", source, "-o", output]
    try:
        warnings = toolchain.run_compiler(arguments, source, scratch, program=program, poll=check_size)
    except BuildError as error:
        if nested := _NESTED_TOO_DEEPLY.search(str(error)):
            raise BuildError(
                f"{nested[1]}: the headers of {source} include each other without end. Put `#pragma once` at the top "
                "of each."
            ) from None
        if _OUT_OF_MEMORY.search(str(error)):
            raise _limit_error(source, f"take at most {MAX_MEMORY_BYTES >> 20} MiB of memory") from None
        if _OUT_OF_TIME.search(str(error)):
            raise _limit_error(source, f"take at most {MAX_CPU_SECONDS} s") from None
        raise
    check_size()
    return output.read_bytes().decode(errors="surrogateescape"), warnings


def _limit_error(source: Path, limit: str) -> BuildError:
    return BuildError(
        f"{source} expands too much: its macros and includes may {limit}. Write a loop in place of a macro that "
        "repeats code, and put `#pragma once` at the top of each header."
    )
