"""Compiles one instantiation of a kernel in one of the modes that csrc/engines/cuda/ascendc/threads.h describes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ascendc import _paths
from ascendc.compiler.build import toolchain
from ascendc.compiler.frontend import arithmetic, device_code
from ascendc.compiler.frontend.task_types import VECTOR_ONLY
from ascendc.compiler.targets.cuda import nvrtc

_ENGINE = _paths.CSRC / "engines" / "cuda"
INCLUDES = (_ENGINE / "std", _ENGINE, _paths.CSRC / "language", toolchain.ENGINES_INCLUDE, toolchain.RUNTIME_INCLUDE)
_OPTIONS = (
    "-std=c++20",
    "-default-device",
    "--device-int128",
    "--fmad=false",  # Each call rounds, as on the host.
    "--disable-warnings",  # The host's compiler has seen the same source.
    "--diag-suppress=2361,2362",  # Kernels fill parameter structs from wider integers.
    *(f"-I{folder}" for folder in INCLUDES),
)
# NVRTC declares these in the global namespace. Macros rename them, so that the language and kernels can have their own.
_CUDA_GLOBALS = (
    "abs", "acos", "asin", "atan", "cbrt", "ceil", "clock", "copysign", "cos", "cosh", "dim3", "erf", "erfc", "exp",
    "exp2", "expm1", "fabs", "floor", "fma", "fmax", "fmin", "fmod", "gridDim", "hypot", "isfinite", "isinf",
    "isnan", "log", "log10", "log1p", "log2", "max", "min", "nan", "norm", "pow", "printf", "remainder", "rint",
    "round", "rsqrt", "saturate", "signbit", "sin", "sinh", "sqrt", "tan", "tanh", "trunc", "blockDim", "blockIdx",
    "threadIdx", "warpSize", "j0", "j1", "y0", "y1",
)  # fmt: skip
# The engine calls these, so one is renamed only after the headers, and only if it is the kernel's name.
_CUDA_GLOBALS_IN_USE = ("free", "malloc", "memcpy", "memset")
# A multiprocessor's shared memory, and what a block needs of it besides its UB.
_SHARED_BYTES, _STATIC_SHARED_BYTES = 228 << 10, 2 << 10
_THREADS_WITH_ENOUGH_REGISTERS = 768
MATRIX_WORKERS = 256  # ASCENDC_CUDA_MATRIX_WORKERS in cuda_abi.h.
# A position in one of the cube unit's memories, a number that is cast to a position, or a raw call on such memories.
_CUBE_MEMORY = re.compile(
    r"::\s*(?:[ABC][12]|CO1)\b|\bTSCM\b|Position\s*(?:[({]|>\s*\(|\)\s*[\w(])|_cbuf|\bmad\b|_matrix_cc"
)


class Target(NamedTuple):
    architecture: int  # 90 for sm_90.
    ub_bytes: int
    system_workspace_bytes: int

    @property
    def with_own_instructions(self) -> str:
        """The architecture, with the matrix instructions that only Hopper has."""
        return "90a" if self.architecture == 90 else str(self.architecture)


class Request(NamedTuple):
    """From `argument_bytes` to `cube_device_code`, the fields are those of the runtime's AscendcCudaRequest."""

    device_code: str
    instance: str
    target: Target
    argument_bytes: int
    owned_pointers: int = 0
    tiling_bytes: int = 16
    blocks: int = 0
    threads: int = 0
    footprint: int = 0
    constants: Sequence[int] = ()
    cores: tuple[int, int] = VECTOR_ONLY
    cube_device_code: str = ""
    is_for_cube: bool = False

    @property
    def halves(self) -> list["Request"]:
        """One for each kind of core that a block has, the vector half first."""
        both = self._replace(cube_device_code=""), self._replace(device_code=self.cube_device_code, is_for_cube=True)
        return [half for half, cores in zip(both, self.cores, strict=True) if cores]

    @property
    def has_only_ub(self) -> bool:
        code = re.sub(r"\n#line .*", "", self.device_code)
        return not (self.is_for_cube or _CUBE_MEMORY.search(code) or _CUBE_MEMORY.search(self.instance))

    @property
    def symbol(self) -> str:
        """The name of the CUDA kernel, which profilers show."""
        return "_".join(["ascendc_kernel", *re.findall(r"\w+", self.instance, re.ASCII)])


def _launch_bounds(request: Request, mode: str) -> str:
    """The arguments of __launch_bounds__: the most threads, and how many blocks should fit on a multiprocessor."""
    if not request.threads:
        return "288, 1" if mode == "kScalar" else "256, 1"
    fitting = _SHARED_BYTES // (request.footprint + _STATIC_SHARED_BYTES)
    return f"{request.threads}, {max(1, min(fitting, _THREADS_WITH_ENOUGH_REGISTERS // request.threads))}"


def compile_in_mode(request: Request, mode: str, *, to_ptx: bool = False, **overrides: object) -> nvrtc.Program:
    """Each setting, overrides included, reaches the engine as a macro with the prefix ASCENDC_CUDA_."""
    is_in_registers = mode in ("kLayoutAnalysis", "kRegisters")
    settings = {
        "MODE": mode,
        "ANALYSES_LAYOUT": int(mode == "kLayoutAnalysis"),
        "IN_REGISTERS": int(is_in_registers),
        "STORED_FIELDS": 0,
        "WAITS": 0,
        "MAY_POLL": 1,
        "WORKERS": 0,
        "INLINES_PRODUCTS": 0,
        "BORROWS_MEMORIES": 0,
        "HAS_ONLY_UB": int(request.has_only_ub),
        "VECTOR_CORES": request.cores[0],
        "CUBE_CORES": request.cores[1],
        "LAUNCHED_CUBE_CORES": int(request.is_for_cube),
        "OWNED_POINTERS": f"{request.owned_pointers}ULL",
        "BLOCKS": request.blocks,
        "THREADS": request.threads,
        "FOOTPRINT": request.footprint,
        "CONSTANTS": ", ".join(f"{word}ULL" for word in request.constants or [0]),
        "BOUNDS": _launch_bounds(request, mode),
        "UB_BYTES": request.target.ub_bytes,
        "SYSTEM_WORKSPACE_BYTES": request.target.system_workspace_bytes,
        **overrides,
    }
    lines = [
        "#include <ascendc/prelude.h>",
        f"#define ASCENDC_CORE_KIND {int(request.is_for_cube)}",
        *(f"#define {name} ascendc_own_{name}" for name in _CUDA_GLOBALS),
        *(f"#define ASCENDC_CUDA_{name} {value}" for name, value in settings.items()),
        # The effect analysis ignores faults, so that the optimiser removes the checks that lead to them.
        "#define ASCENDC_FAULTS" if mode == "kEffectAnalysis" else "",
        "#include <kernel_operator.h>",
        "#include <ascendc/core/division.h>",
        "#include <ascendc/tilings.h>",
        *device_code.includes(request.device_code),
        *(f"#define {name} ascendc_own_{name}" for name in _CUDA_GLOBALS_IN_USE if name == request.instance),
        arithmetic.rewrite_device_code(request.device_code),
        '#line 1 "<the entry>"',
        f"ASCENDC_CUDA_ENTRY({request.symbol}, {request.argument_bytes}, {request.tiling_bytes}, ::{request.instance})",
    ]
    architecture = request.target.with_own_instructions if settings["WORKERS"] else request.target.architecture
    options = [*_OPTIONS, f"-arch={'compute' if is_in_registers or to_ptx else 'sm'}_{architecture}"]
    # A build that is not specialised has many live values, and must not spill them. One with the workers for matrices
    # has a multiprocessor's registers to itself.
    if not request.threads and not settings["WORKERS"]:
        options.append("--ptxas-options=--register-usage-level=0")
    return nvrtc.Program("\n".join(lines), options, f"Kernel {request.instance}")
