"""Builds one instantiation of a kernel for a GPU: first its probe, and then the mode that this shows to be sound."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from ascendc import _paths
from ascendc._errors import BuildError
from ascendc.compiler import cache, toolchain
from ascendc.compiler.artifact import Product, Recipe
from ascendc.compiler.cuda import nvrtc, probe, registers, survey

_ENGINE = _paths.CSRC / "engines" / "cuda"
_INCLUDES = (_ENGINE / "std", _ENGINE, _paths.CSRC / "language", toolchain.RUNTIME_INCLUDE)
_OPTIONS = (
    "-std=c++20",
    "-default-device",
    "--device-int128",
    "--fmad=false",  # Each call rounds, as on the host.
    "--disable-warnings",  # The host's compiler has seen the same source.
    "--diag-suppress=2361,2362",  # Kernels fill parameter structs from wider integers.
    *(f"-I{folder}" for folder in _INCLUDES),
)
# NVRTC declares these in the global namespace, where the language and kernels have their own.
_TAKEN_NAMES = (
    "abs", "acos", "asin", "atan", "cbrt", "ceil", "clock", "copysign", "cos", "cosh", "dim3", "erf", "erfc", "exp",
    "exp2", "expm1", "fabs", "floor", "fma", "fmax", "fmin", "fmod", "gridDim", "hypot", "isfinite", "isinf",
    "isnan", "log", "log10", "log1p", "log2", "max", "min", "nan", "norm", "pow", "printf", "remainder", "rint",
    "round", "rsqrt", "saturate", "signbit", "sin", "sinh", "sqrt", "tan", "tanh", "trunc", "blockDim", "blockIdx",
    "threadIdx", "warpSize", "j0", "j1", "y0", "y1",
)  # fmt: skip
_NAMES_THAT_THE_ENGINE_CALLS = ("free", "malloc", "memcpy", "memset")
_SHARED_BYTES, _OWN_SHARED_BYTES = 228 << 10, 2 << 10  # Of a multiprocessor, and of a block apart from its UB.
_THREADS_WITH_ENOUGH_REGISTERS = 768
_UNROLL_EVERY_LOOP = '#define for _Pragma("unroll") for\n'  # That leaves a loop alone unless its length is a constant.
_LAYOUTS_TRIED = 2


class Target(NamedTuple):
    architecture: int  # 90 for sm_90.
    ub_bytes: int
    system_workspace_bytes: int


class Request(NamedTuple):
    """From `argument_bytes` on, the fields are those of the runtime's AscendcCudaRequest."""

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


class Facts(TypedDict):
    has_scalar_thread: bool
    needs_resident_blocks: bool
    probe: str | None  # Its cubin in base 64, if running that measures the kernel's UB.
    stack_bytes: int
    threads_holding_ub: int  # In their registers, or 0 if UB is shared memory.
    why_not_in_registers: str


def obtain(request: Request) -> tuple[bytes, Facts]:
    """The cubin, from the cache if it is there."""
    wants_scalar_thread = os.environ.get("ASCENDC_CUDA_MODE") == "scalar"

    def build(scratch: Path) -> Product:
        cubin, facts = _build(request, wants_scalar_thread)
        (scratch / "kernel.cubin").write_bytes(cubin)
        return Product(scratch / "kernel.cubin", facts=facts)

    sdk = toolchain.digest_of_tree(*_INCLUDES, Path(__file__).parent)
    built = cache.obtain(Recipe(["cuda", sdk, nvrtc.version(), wants_scalar_thread, request], _paths.CSRC, build))
    assert built.library is not None
    return built.library.read_bytes(), built.facts


def _build(request: Request, wants_scalar_thread: bool) -> tuple[bytes, Facts]:
    read_cells = probe.ACCUMULATOR if "GetAccVal" in request.device_code else 0
    if not re.search(r"\bTPipe\b", request.device_code) or re.search(r"\bDestroy\b", request.device_code):
        read_cells |= probe.PIPE  # There may be no live one, which is a fault.
    probed = compile_in_mode(request, "kProbe")
    needs = probe.read(probed.ptx)
    # Only a lockstep kernel is specialised, and constants can only take effects away.
    has_scalar_thread = (needs.scalar_thread or wants_scalar_thread) and not request.threads
    cells = probe.ALL_CELLS if has_scalar_thread else needs.cells | read_cells
    program, threads, why_not = None, 0, ""
    if request.threads and (needs.resident_blocks or cells & (probe.PIPE | probe.ACCUMULATOR)):
        why_not = "it waits for other blocks, allocates through GetTPipePtr() or calls GetAccVal"
    elif request.threads:
        try:
            program, threads = _build_in_registers(request)
        except survey.Unfit as reason:
            why_not = str(reason)
    if program is None:
        mode = "kScalar" if has_scalar_thread else "kLockstep"
        program = compile_in_mode(request, mode, KEPT_CELLS=cells, WAITS=int(needs.resident_blocks))
    is_measured = needs.is_measurable and not has_scalar_thread and not request.threads
    return program.cubin, Facts(
        has_scalar_thread=has_scalar_thread,
        needs_resident_blocks=needs.resident_blocks,
        probe=base64.b64encode(probed.cubin).decode() if is_measured else None,
        stack_bytes=program.stack_bytes,
        threads_holding_ub=threads,
        why_not_in_registers=why_not,
    )


def _build_in_registers(request: Request) -> tuple[nvrtc.Program, int]:
    """A loop over a tile's rows has to be unrolled. One over thousands of tiles must not be, so both are tried."""
    try:
        return _try_in_registers(request._replace(device_code=_UNROLL_EVERY_LOOP + request.device_code))
    except survey.Unfit:
        return _try_in_registers(request)


def _try_in_registers(request: Request) -> tuple[nvrtc.Program, int]:
    try:
        found = survey.read(compile_in_mode(request, "kSurvey").ptx)
        for layout in registers.layouts(found)[:_LAYOUTS_TRIED]:
            ptx = registers.assign(compile_in_mode(request, "kRegisters", **registers.settings(layout, found)).ptx)
            # Left to itself, ptxas may spill a little so that more blocks fit.
            for text in (ptx, ptx.replace(".maxntid", ".minnctapersm 1\n.maxntid")):
                if (program := nvrtc.assemble(text, request.target.architecture)).stack_bytes == 0:
                    return program, layout.threads
    except BuildError as error:
        raise survey.Unfit(str(error)) from None
    raise survey.Unfit("its buffers do not all fit")


def _launch_bounds(request: Request, mode: str) -> str:
    """The most threads, and how many blocks a multiprocessor's registers should hold."""
    if not request.threads:
        return "288, 1" if mode == "kScalar" else "256, 1"
    fitting = _SHARED_BYTES // (request.footprint + _OWN_SHARED_BYTES)
    return f"{request.threads}, {max(1, min(fitting, _THREADS_WITH_ENOUGH_REGISTERS // request.threads))}"


def compile_in_mode(request: Request, mode: str, **overrides: object) -> nvrtc.Program:
    """Each setting becomes a macro, after the prefix ASCENDC_CUDA_."""
    is_in_registers = mode in ("kSurvey", "kRegisters")  # Their PTX is not ready for ptxas.
    settings = {
        "MODE": mode,
        **({"PROBE": 1} if mode == "kProbe" else {}),
        "SURVEYS": int(mode == "kSurvey"),
        "IN_REGISTERS": int(is_in_registers),
        "KEPT_CELLS": 0,
        "WAITS": 0,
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
        "#include <ascendc/cuda_prelude.h>",
        *(f"#define {name} ascendc_own_{name}" for name in _TAKEN_NAMES),
        *(f"#define ASCENDC_CUDA_{name} {value}" for name, value in settings.items()),
        "#include <kernel_operator.h>",
        "#include <ascendc/library_tilings.h>",
        *(f"#define {name} ascendc_own_{name}" for name in _NAMES_THAT_THE_ENGINE_CALLS if name == request.instance),
        request.device_code,
        '#line 1 "<the entry>"',
        f"ASCENDC_CUDA_ENTRY({request.argument_bytes}, {request.tiling_bytes}, ::{request.instance})",
    ]
    options = [*_OPTIONS, f"-arch={'compute' if is_in_registers else 'sm'}_{request.target.architecture}"]
    if not request.threads:  # With no constants there is much to keep in registers, and none may spill.
        options.append("--ptxas-options=--register-usage-level=0")
    return nvrtc.Program("\n".join(lines), options, f"Kernel {request.instance}")
