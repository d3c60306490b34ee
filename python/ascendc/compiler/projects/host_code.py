"""Recipes for a project's host code: an object for each source, and a library for each op_host folder."""

import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ascendc import _paths
from ascendc._errors import BuildError
from ascendc.compiler.build import processes, source_files, toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe, digest_of_file
from ascendc.compiler.frontend import includes

HEADERS = (_paths.CSRC / "compat", toolchain.RUNTIME_INCLUDE)
_FLAGS = ("-std=gnu++17", "-O1", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv")
_TRAP_FLAGS = ("-fsanitize=integer-divide-by-zero,return", f"-include{HEADERS[0]}/ascendc/op_host/traps.h")
# An OSError is left for `definitions.read` to report.
_LOAD = """import contextlib, ctypes, os, sys
with contextlib.suppress(OSError, AttributeError):
    ctypes.CDLL(sys.argv[1]).ascendc_host_code()
os._exit(0)
"""
_FILE_IN_A_RULE = re.compile(r"(?:\\.|[^\s\\])+")


def object_recipe(source: Path, include_dirs: Sequence[Path], defines: Mapping[str, str]) -> Recipe:
    """If the source has a mistake, there is no object, and the metadata is the error. It is cached like a success."""
    macros = [f"-D{name}={value}" for name, value in defines.items()]
    # The SDK's headers come first, since some projects carry a copy of the vendor's.
    flags = [*_FLAGS, *toolchain.debug_flags(), *macros, *(f"-I{folder}" for folder in (*HEADERS, *include_dirs))]

    def build(scratch: Path) -> BuildOutput:
        compiled, rule = scratch / "host.o", scratch / "host.d"
        inputs = {source, *includes.search([source], include_dirs).places}
        for file in filter(source_files.is_readable, inputs):
            source_files.check(file)
        error = None
        try:
            outputs = ["-MMD", "-MF", str(rule), "-MT", "object", "-o", str(compiled)]
            toolchain.run_compiler([*flags, *_TRAP_FLAGS, *outputs, "-c", source], source, scratch)
        except BuildError as failure:
            if "fatal error" in str(failure) or ": error" not in str(failure) or not rule.exists():
                raise  # The cause may lie outside the inputs, as a missing package does.
            error = str(failure)
        names = _FILE_IN_A_RULE.findall(rule.read_text(errors="surrogateescape"))[1:]
        inputs.update(Path(re.sub(r"\\(.)", r"\1", name)) for name in names)
        own = (path for path in inputs if not path.is_relative_to(_paths.CSRC))
        return BuildOutput(None if error else compiled, list(own), error)

    identity = [
        "host code",
        toolchain.digest_of_tree(*HEADERS, Path(__file__)),
        source.name,
        digest_of_file(source),
        flags,
    ]
    return Recipe(identity, source.parent, build)


def library_recipe(folder: Path, objects: Sequence[Path], others: Sequence[Path] = ()) -> Recipe:
    """Takes from `others` only what `objects` need."""

    def build(scratch: Path) -> BuildOutput:
        library, archive = scratch / "host.so", scratch / "others.a"
        toolchain.run_compiler(["rcs", archive, *others], folder, scratch, program=["ar"])
        try:
            toolchain.run_compiler([*objects, archive, "-shared", *link_flags(), "-o", library], folder, scratch)
        except BuildError as failure:
            if "undefined" not in str(failure):
                raise
            raise BuildError(
                f"{failure}\nOnly the sources under op_host/ folders are compiled. Move a shared source into one, such "
                "as common/op_host/, or put a link to it there."
            ) from None
        _check_that_it_loads(library, folder)
        return BuildOutput(library)

    digests = [[path.stem for path in paths] for paths in (objects, others)]
    return Recipe(["host library", digests, link_flags()], folder, build)


def _check_that_it_loads(library: Path, folder: Path) -> None:
    """Loading runs the project's constructors, and a crash there would end this process. So another tries first."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    status, output = processes.run([sys.executable, "-I", "-S", "-c", _LOAD, str(library)], lambda: None, **streams)
    if status != 0:
        raise BuildError(
            f"The host code in {folder} crashed while it was loaded. Check the constructors of its OpDefs and of its "
            f"global variables.\n{output.decode(errors='replace')}".rstrip()
        )


def link_flags() -> list[str]:
    runtime = str(_paths.library_dir())
    return [
        "-Wl,-z,defs",
        "-Wl,-Bsymbolic",
        f"-L{runtime}",
        "-lascendc_runtime",
        "-Xlinker",
        "-rpath",
        "-Xlinker",
        runtime,
    ]
