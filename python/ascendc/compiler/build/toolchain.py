"""The C++ compiler, and the flags that AscendC sources are built with."""

import enum
import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc._paths import CSRC
from ascendc._switches import is_on
from ascendc.compiler.build import diagnostics, processes

_MAX_DIAGNOSTIC_LINES = 60
_MAX_DIAGNOSTIC_COLUMNS = 1000
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_SEARCHED_FOLDER = re.compile(r'^ (/.*)$|"(/.*)"$', re.MULTILINE)  # The compiler quotes a missing folder.
_NO_ROOM = re.compile("No space left on device|Disk quota exceeded|File size limit exceeded|File too large")


class Variant(enum.IntEnum):
    """The values of the runtime's AscendcVariant that name an instruction set."""

    PORTABLE = 0
    AVX2 = 1
    AVX512 = 2

    @property
    def flags(self) -> list[str]:
        avx2 = ["-mavx2", "-mfma", "-mf16c"]
        avx512 = [*avx2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
        return [[], avx2, avx512][self]


# With the checker on, the runtime asks for this variant: this processor's instruction set, with CHECKED_DEFINES.
CHECKED_VARIANT = 3
# No header reads the second define. It marks a build that runs only under the checker, and so is optimised less.
CHECKED_DEFINES = {"ASCENDC_INSTRUMENTED": "1", "ASCENDC_ONLY_CHECKED": "1"}
# A source with host code is built only once, so its kernels always hold the checker's hooks.
INSTRUMENTED_FLAGS = ("-DASCENDC_INSTRUMENTED=1",)


def variants_of_this_architecture() -> list[Variant]:
    return list(Variant) if platform.machine() == "x86_64" else [Variant.PORTABLE]


RUNTIME_INCLUDE = CSRC / "runtime" / "include"
ENGINES_INCLUDE = CSRC / "engines" / "common"
LANGUAGE_INCLUDES = (CSRC / "language", CSRC / "engines" / "host", ENGINES_INCLUDE, RUNTIME_INCLUDE, CSRC / "compat")
# These are torch_npu's, so only an extension includes them.
TORCH_NPU_HEADERS = (CSRC / "compat" / "torch_npu", CSRC / "compat" / "third_party")
KERNEL_HEADERS = (*LANGUAGE_INCLUDES[:-1], *sorted(set((CSRC / "compat").iterdir()) - {*TORCH_NPU_HEADERS}))
HOST_HEADERS = CSRC / "engines" / "host" / "ascendc"
LANGUAGE_HEADER = CSRC / "language" / "kernel_operator.h"
LIBRARY_TILINGS_HEADER = RUNTIME_INCLUDE / "ascendc" / "tilings.h"

# The Python files that decide what the C++ compiler is given. They are part of every kernel's key.
_COMPILER = Path(__file__).parents[1]
FRONT_END = (
    _COMPILER / "frontend",
    _COMPILER / "targets" / "cube_half.py",
    _COMPILER / "targets" / "precompiled.py",
    _COMPILER / "build" / "source_files.py",
    Path(__file__),
)

LANGUAGE_FLAGS = (
    "-O3",
    "-fPIC",
    "-fno-strict-aliasing",  # UB is read as whatever type a tensor says.
    "-fwrapv",
    "-fsigned-char",
    "-fstack-clash-protection",  # A huge local array then faults at the end of the stack, and not in other memory.
    "-ffp-contract=off",  # No fused multiply-add, so that every instruction set gives the same bits.
    "-fno-math-errno",
    "-fno-trapping-math",
    "-Wno-narrowing",  # Kernels fill parameter structs from wider integers.
    "-Wno-unknown-pragmas",
    "-Wno-attributes",
    "-Wno-psabi",
)

# The flags and the header together make a kernel's bad division a fault. Never pass the flags to the linker.
TRAP_FLAGS = ("-fsanitize=integer-divide-by-zero,signed-integer-overflow,return",)
TRAP_HEADER = HOST_HEADERS / "traps.h"


def include_flags(*user_folders: Path) -> list[str]:
    return [f"-I{folder}" for folder in (*user_folders, *LANGUAGE_INCLUDES)]


def debug_flags() -> list[str]:
    """ASCENDC_DEBUG=1 builds kernels that a debugger can step through."""
    return ["-O0", "-g"] if is_on(os.environ.get("ASCENDC_DEBUG", "")) else []


def compiler() -> list[str]:
    """Returns the command named by CXX, or else the system's compiler."""
    if chosen := shlex.split(os.environ.get("CXX", "")):
        if found := shutil.which(chosen[0]):
            return [found, *chosen[1:]]
        raise BuildError(f"CXX names {chosen[0]!r}, which is not a program. Point it at a C++ compiler, or unset it.")
    for name in ("c++", "g++", "clang++"):
        if found := shutil.which(name):
            return [found]
    raise BuildError("No C++ compiler was found. Install g++ 11 or later (`apt install g++`), or set CXX to one.")


def bisheng() -> str:
    if found := shutil.which("bisheng"):
        return found
    raise BuildError("The ascend engine needs `bisheng` on PATH. Source the toolkit's set_env.sh.")


def compiler_identity(command: Sequence[str] | None = None) -> list[str]:
    """Changes when the compiler or its search path does. It is computed without starting the compiler."""
    program, *options = command or compiler()
    status = Path(program).stat()
    search_paths = map(str, folders_from_environment())
    return [str(Path(program).resolve()), str(status.st_size), str(status.st_mtime_ns), *options, *search_paths]


def folders_from_environment() -> list[Path]:
    lists = filter(None, map(os.environ.get, _SEARCH_VARIABLES))
    return [Path(folder).absolute() for folders in lists for folder in folders.split(os.pathsep)]


def system_folders(scratch: Path) -> list[Path]:
    """Returns the folders that the compiler searches for headers by default."""
    listing = run_compiler(["-fsyntax-only", "-Wp,-v", "-x", "c++", os.devnull], "An empty source", scratch)
    return [Path("".join(groups)) for groups in _SEARCHED_FOLDER.findall(listing)]


@functools.cache
def digest_of_tree(*roots: Path) -> str:
    """Each root is a folder, or one file."""
    digest = hashlib.sha256()
    for root in roots:
        for file in [root] if root.is_file() else sorted(filter(_is_source, root.rglob("*"))):
            digest.update(file.relative_to(root).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()


def _is_source(file: Path) -> bool:
    return file.suffix in (".h", ".cpp", ".py", ".cmake") or file.parent.name == "std"


def sdk_identity(recipe: str, *more: Path) -> list[str]:
    """Changes when any SDK file that affects a kernel does. `recipe` is the `__file__` of the recipe's module."""
    return [platform.machine(), digest_of_tree(*KERNEL_HEADERS, *FRONT_END), digest_of_tree(Path(recipe), *more)]


def run_compiler(
    arguments: Sequence[str | Path],
    label: str | Path,
    scratch: Path,
    *,
    program: Sequence[str] | None = None,
    poll: Callable[[], None] = lambda: None,
) -> str:
    """Returns the compiler's warnings. If it fails, raises a BuildError that names `label` and quotes it."""
    command = [*(program or compiler()), *map(str, arguments)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    status, output = processes.run(command, poll, env={**os.environ, "TMPDIR": str(scratch)}, **streams)
    if status == 0:
        return output.decode(errors="replace")
    ending = f"status {status}" if status > 0 else f"the signal {signal.strsignal(-status)!r}"
    report = output.decode(errors="replace") or f"The compiler ended with {ending}."
    if no_room := _NO_ROOM.search(report):
        raise BuildError(
            f"{label} could not be built in {scratch.parent}: {no_room[0]}. Free some space there, or set "
            "ASCENDC_CACHE to a folder with room."
        )
    lines = [line[:_MAX_DIAGNOSTIC_COLUMNS] for line in report.splitlines()]
    if (left_out := len(lines) - _MAX_DIAGNOSTIC_LINES) > 0:
        errors = [line for line in lines[_MAX_DIAGNOSTIC_LINES:] if "error" in line][:5]
        lines = [*lines[:_MAX_DIAGNOSTIC_LINES], f"... and {left_out} more lines.", *errors]
    raise BuildError("\n".join([f"{label} did not compile:", *diagnostics.explain(report), *lines]))
