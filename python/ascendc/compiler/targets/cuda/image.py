"""Builds the cubin of one instantiation of a kernel, in the fastest mode that is sound for it.

The effect analysis chooses between lockstep and a scalar thread. For a specialised launch, registers.py then tries to
put UB in registers, and shared memory is the fallback. Each half of a mixed kernel gets its own mode.
"""

import base64
import functools
import os
import re
from pathlib import Path
from typing import NamedTuple, TypedDict

from ascendc import _paths
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend import arithmetic, device_code
from ascendc.compiler.targets.cuda import effect_analysis, halves, layout_analysis, nvrtc, registers
from ascendc.compiler.targets.cuda.modes import INCLUDES, MATRIX_WORKERS, Request, compile_in_mode

_TEST_OF_KIND = re.compile(r"\b(?:ascendc_on_cube|g_coreType)\b")


class Metadata(TypedDict):
    has_scalar_thread: bool
    needs_resident_blocks: bool
    footprint_cubin: str | None  # The effect-analysis build in base 64, if running it measures the kernel's UB.
    stack_bytes: int
    register_threads: int  # How many threads hold UB in their registers, or 0 if it is in shared memory.
    why_not_in_registers: str
    launched_cores: int  # Of one block.
    multiplies: bool
    borrows_memories: bool


class _Half(NamedTuple):
    request: Request
    analysis: nvrtc.Program
    effects: effect_analysis.Effects
    has_scalar_thread: bool


def get_or_build(request: Request) -> tuple[bytes, Metadata]:
    wants_scalar_thread = os.environ.get("ASCENDC_CUDA_MODE") == "scalar"
    build = functools.partial(_build, request, wants_scalar_thread)
    sdk = toolchain.digest_of_tree(*INCLUDES, Path(__file__).parent, Path(arithmetic.__file__))
    identity = ["cuda", sdk, nvrtc.version(), wants_scalar_thread, request]
    built = cache.get_or_build(Recipe(identity, _paths.CSRC, build, needs_host_compiler=False))
    assert built.library is not None
    return built.library.read_bytes(), built.metadata


def _build(request: Request, wants_scalar_thread: bool, scratch: Path) -> BuildOutput:
    launched = [_analyse(half, wants_scalar_thread) for half in request.halves]
    first, cores = launched[0], sum(request.cores)
    if len(launched) == 2 and _is_idle(launched[1], request):
        launched, cores = [first], request.cores[0]
    program, threads, why_not = None, 0, ""
    if request.threads and launched[-1].request.is_for_cube:
        why_not = "it runs on cube cores"
    elif request.threads:
        try:
            program, threads = registers.build(first.request, first.effects)
        except layout_analysis.NeedsSharedMemory as reason:
            why_not = str(reason)
    program = program or _compile(launched)
    is_measured = first.effects.is_measurable and not (first.has_scalar_thread or request.threads)
    metadata = Metadata(
        has_scalar_thread=any(half.has_scalar_thread for half in launched),
        needs_resident_blocks=any(half.effects.resident_blocks for half in launched),
        footprint_cubin=base64.b64encode(first.analysis.cubin).decode() if is_measured and request.cores[0] else None,
        stack_bytes=program.stack_bytes,
        register_threads=threads,
        why_not_in_registers=why_not,
        launched_cores=cores,
        multiplies=any(half.effects.products for half in launched),
        borrows_memories=any(half.effects.borrows_memories for half in launched),
    )
    (scratch / "kernel.cubin").write_bytes(program.cubin)
    return BuildOutput(scratch / "kernel.cubin", metadata=metadata)


def _analyse(half: Request, wants_scalar_thread: bool) -> _Half:
    device_code.refuse_shared_variables(half.device_code, half.instance)
    analysis = compile_in_mode(half, "kEffectAnalysis", to_ptx=half.is_for_cube)
    effects = effect_analysis.read(analysis.ptx)
    # The runtime specialises only lockstep kernels, and constant arguments cannot add side effects.
    return _Half(half, analysis, effects, (effects.scalar_thread or wants_scalar_thread) and not half.threads)


def _is_idle(cube: _Half, request: Request) -> bool:
    """A fault in code that both kinds of core run alike is left to the vector cores to report."""
    is_alike = request.cube_device_code == request.device_code and not _TEST_OF_KIND.search(request.device_code)
    return not cube.effects.works and (is_alike or not cube.effects.may_fault)


def _compile(launched: list[_Half]) -> nvrtc.Program:
    request, is_joined = launched[0].request, len(launched) == 2
    shared: dict[str, object] = {
        "WAITS": int(any(half.effects.resident_blocks for half in launched)),
        "LAUNCHED_CUBE_CORES": int(launched[-1].request.is_for_cube),
    }
    has_scalar_thread = any(half.has_scalar_thread for half in launched)
    uses_matrices = any(half.effects.products or half.effects.borrows_memories for half in launched)
    if uses_matrices or (is_joined and has_scalar_thread):
        shared |= {"WORKERS": MATRIX_WORKERS, "BOUNDS": f"{MATRIX_WORKERS + 32 * has_scalar_thread}, 1"}
    programs = [
        compile_in_mode(
            half.request,
            "kScalar" if half.has_scalar_thread else "kLockstep",
            to_ptx=is_joined,
            STORED_FIELDS=_stored_fields(half),
            INLINES_PRODUCTS=int(half.effects.products == 1),
            BORROWS_MEMORIES=int(half.effects.borrows_memories),
            **shared,
        )
        for half in launched
    ]
    if not is_joined:
        return programs[0]
    joined = halves.join(programs[0].ptx, programs[1].ptx, sum(request.cores))
    return nvrtc.assemble(joined, request.target.with_own_instructions)


def _stored_fields(half: _Half) -> int:
    if half.has_scalar_thread:
        return effect_analysis.ALL_FIELDS
    code = half.request.device_code
    read_fields = effect_analysis.ACCUMULATOR if "GetAccVal" in code else 0
    if not re.search(r"\bTPipe\b", code) or re.search(r"\bDestroy\b", code):
        read_fields |= effect_analysis.PIPE  # GetTPipePtr() may find no live TPipe, and must then fault.
    return half.effects.fields | read_fields
