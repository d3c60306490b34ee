"""NVIDIA's run-time compiler, which torch's CUDA build brings along. It needs no GPU."""

import ctypes
import functools
import importlib.util
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ascendc._errors import BuildError

_OLDEST = (12, 1)  # The first with room for tiling data among a kernel's parameters.
_FIRST_WITH_A_CACHE = (12, 9)


def _candidates() -> list[Path]:
    wheels = importlib.util.find_spec("nvidia")
    folders = [Path(it) for it in (wheels and wheels.submodule_search_locations) or ()]
    found = [library for folder in folders for library in sorted(folder.glob("*/lib/libnvrtc.so.*"), reverse=True)]
    return [*found, *Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")).glob("lib64/libnvrtc.so.*")]


def is_installed() -> bool:
    return bool(_candidates())


@functools.cache
def _library() -> ctypes.CDLL:
    if not (candidates := _candidates()):
        raise BuildError("The cuda engine needs NVRTC. Install a CUDA build of torch, or set CUDA_HOME to a toolkit.")
    for builtins in candidates[0].parent.glob("libnvrtc-builtins.so.*"):  # NVRTC looks for it by name alone.
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(candidates[0]))


@functools.cache
def version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _library().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    if (major.value, minor.value) < _OLDEST:
        raise BuildError(f"The cuda engine needs NVRTC 12.1 or later, not {major.value}.{minor.value}. Upgrade torch.")
    return major.value, minor.value


class Program:
    """One compilation. It raises BuildError, with the diagnostics, if that fails."""

    def __init__(self, source: str, options: Sequence[str], subject: str) -> None:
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
                raise BuildError("\n".join([f"{subject} did not compile for CUDA:", *self.log.splitlines()[:60]]))
            self.ptx, self.cubin = fetch("PTX").rstrip(b"\0").decode(errors="replace"), fetch("CUBIN")
        finally:
            nvrtc.nvrtcDestroyProgram(ctypes.byref(handle))

    @property
    def registers(self) -> int:
        return max(map(int, re.findall(r"Used (\d+) registers", self.log)))

    @property
    def stack_bytes(self) -> int:
        return max(map(int, re.findall(r"(\d+) bytes stack frame", self.log)))


def assemble(ptx: str, architecture: int) -> Program:
    """NVRTC takes no PTX, so the module goes in as assembly that ends an empty kernel and starts an empty function.

    nvJitLink would take it, but builds code that can be relocated, which needs a stack and many more registers.
    """
    module = ptx.partition(".address_size 64")[2]
    source = f'__global__ void empty() {{ asm volatile(R"ptx(ret; }}\n{module}\n.func unused() {{)ptx"); }}'
    return Program(source, [f"-arch=sm_{architecture}"], "A kernel's PTX")
