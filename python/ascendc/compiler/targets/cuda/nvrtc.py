"""Calls NVRTC, NVIDIA's run-time compiler, which is installed with a CUDA build of torch. It needs no GPU."""

import ctypes
import functools
import importlib.util
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.build.torch_build import cuda_release

_OLDEST = (12, 6)  # That of the oldest CUDA build of any supported torch.
_FIRST_WITH_A_CACHE = (12, 9)


def _candidates() -> list[Path]:
    """Only torch's major release will do. pip leaves others behind, and the driver may not load their code."""
    name = f"libnvrtc.so.{cuda_release() or '*'}"
    wheels = importlib.util.find_spec("nvidia")
    folders = map(Path, (wheels and wheels.submodule_search_locations) or ())
    found = [library for folder in folders for library in folder.glob(f"*/lib/{name}")]
    return [*found, *Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")).glob(f"lib64/{name}")]


def is_installed() -> bool:
    return bool(_candidates())


@functools.cache
def _library() -> ctypes.CDLL:
    if not (candidates := _candidates()):
        raise BuildError("The cuda engine needs NVRTC. Install a CUDA build of torch, or set CUDA_HOME to a toolkit.")
    # NVRTC opens this library by name alone, so it must already be loaded.
    for builtins in candidates[0].parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(candidates[0]))


@functools.cache
def version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _library().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    if (major.value, minor.value) < _OLDEST:
        raise BuildError(
            f"{_library()._name} is NVRTC {major.value}.{minor.value}, and the cuda engine needs {_OLDEST[0]}."
            f"{_OLDEST[1]} or later. Run `pip install --upgrade nvidia-cuda-nvrtc-cu12`."
        )
    return major.value, minor.value


class Program:
    """One compilation. It raises BuildError, with the diagnostics, if that fails."""

    def __init__(self, source: str, options: Sequence[str], description: str) -> None:
        nvrtc, handle = _library(), ctypes.c_void_p()
        nvrtc.nvrtcCreateProgram(ctypes.byref(handle), source.encode(errors="replace"), b"entry.cu", 0, None, None)

        def fetch(what: str) -> bytes:
            size = ctypes.c_size_t()
            getattr(nvrtc, f"nvrtcGet{what}Size")(handle, ctypes.byref(size))
            buffer = ctypes.create_string_buffer(size.value + 1)
            getattr(nvrtc, f"nvrtcGet{what}")(handle, buffer)
            return buffer.raw[: size.value]

        # A build from NVRTC's own cache would come without ptxas's report.
        options = [*options, "--ptxas-options=-v", *(["--no-cache"] if version() >= _FIRST_WITH_A_CACHE else [])]
        try:
            words = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
            status = nvrtc.nvrtcCompileProgram(handle, len(options), words)
            self.log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
            if status != 0:
                raise BuildError("\n".join([f"{description} did not compile for CUDA:", *self.log.splitlines()[:60]]))
            self.ptx, self.cubin = fetch("PTX").rstrip(b"\0").decode(errors="replace"), fetch("CUBIN")
        finally:
            nvrtc.nvrtcDestroyProgram(ctypes.byref(handle))

    @property
    def registers(self) -> int:
        return max(map(int, re.findall(r"Used (\d+) registers", self.log)))

    @property
    def stack_bytes(self) -> int:
        return max(map(int, re.findall(r"(\d+) bytes stack frame", self.log)))


def assemble(ptx: str, architecture: int | str) -> Program:
    """Runs ptxas on a PTX module.

    NVRTC accepts no PTX, so the module goes in as inline assembly that closes an empty kernel and then opens an empty
    function. nvJitLink does accept PTX, but builds relocatable code, which needs a stack and many more registers.
    """
    module = ptx.partition(".address_size 64")[2]
    source = f'__global__ void empty() {{ asm volatile(R"ptx(ret; }}\n{module}\n.func unused() {{)ptx"); }}'
    return Program(source, [f"-arch=sm_{architecture}"], "A kernel's PTX")
