"""Show the engine, chip, toolchain, torch and cache, with the remedy for each fault."""

import os
import subprocess
import sysconfig
import tempfile
import warnings
from pathlib import Path

from ascendc import _paths, _runtime, engines
from ascendc._errors import BuildError
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.targets import bridge
from ascendc.compiler.targets.cuda import nvrtc
from ascendc.engines import torch_npu_origin


def main() -> int:
    is_healthy = True
    for label, check in [
        ("Engine", _engine_in_use),
        ("Chip", _chip),
        ("Compiler", _compiler),
        ("Python", _python),
        ("torch", _torch),
        *([("NVRTC", _nvrtc)] if nvrtc.is_installed() else []),
        ("Cache", _cache),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            try:
                status, finding = "ok", check()
            except (RuntimeError, OSError, ImportError) as error:
                status, finding, is_healthy = "FAULT", str(error), False
        print(f"{label:<9}{status:<6}{finding}", *(warning.message for warning in caught), flush=True)
    return 0 if is_healthy else 1


def _engine_in_use() -> str:
    engine = engines.current()
    engine.check_requirements()
    return engine.describe()


def _chip() -> str:
    _runtime.initialize()
    chip, variant = _runtime.chip(), toolchain.Variant(_runtime.host_variant())
    cores = f"{chip.cube_cores} cube cores, {chip.vector_cores} vector cores"
    return f"{chip.name} ({chip.family}): {cores}, {chip.ub_bytes >> 10} KiB of UB; {variant.name} host code."


def _compiler() -> str:
    command = toolchain.compiler()
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "check.cpp")
        source.write_text("#include <ranges>\nstatic_assert(__builtin_bit_cast(int, 0.f) == 0);\nint main() {}\n")
        label = f"{command[0]} is too old or is broken; install g++ 11 or later, or set CXX. A C++20 program"
        toolchain.run_compiler(["-std=c++20", source, "-o", source.with_suffix("")], label, Path(scratch))
    version = subprocess.run([*command, "--version"], capture_output=True, text=True, check=False).stdout
    return f"{command[0]}: {version.strip().partition(os.linesep)[0]}"


def _python() -> str:
    version = sysconfig.get_python_version()
    if Path(sysconfig.get_path("include"), "Python.h").is_file():
        return f"{version}, with its headers."
    return f"{version}. Building a pybind11 extension will need its headers: install python{version}-dev."


def _torch() -> str:
    installed = Torch.imported()
    installed.check_supported()
    if not engines.current().owns_device:
        return installed.version
    torch_npu_origin.check_vendor_not_loaded()
    runtime_dir = _paths.library_dir()
    is_built = cache.find(bridge.recipe(installed, runtime_dir), runtime_dir / "prebuilt") is not None
    state = "is built for it" if is_built else "will be built for it at the next import, in about 30 s"
    return f"{installed.version}; the npu device {state}."


def _nvrtc() -> str:
    try:
        return "{}.{}, which builds kernels for the cuda engine.".format(*nvrtc.version())
    except BuildError as error:
        return f"Too old, which only the cuda engine minds. {error}"


def _cache() -> str:
    with cache.explaining_failures():
        sizes = cache.entries()
        tempfile.TemporaryFile(dir=cache.private_folder("builds")).close()
    used, limit = sum(sizes.values()) / 2**20, cache.limit_in_bytes() >> 20
    return f"{cache.root()}: {len(sizes)} builds, {used:.1f} of {limit} MB. It is safe to delete."
