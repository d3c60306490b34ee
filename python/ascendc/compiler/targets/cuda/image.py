"""Builds the cubin of one instantiation of a kernel, in the fastest mode that is sound for it.

The effect analysis chooses between lockstep and a scalar thread. For a specialised launch, registers.py then tries to
put UB in registers, and shared memory is the fallback.
"""

import base64
import functools
import os
import re
from pathlib import Path
from typing import TypedDict

from ascendc import _paths
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend import device_code, divisions
from ascendc.compiler.targets.cuda import effect_analysis, layout_analysis, nvrtc, registers
from ascendc.compiler.targets.cuda.modes import INCLUDES, Request, compile_in_mode


class Metadata(TypedDict):
    has_scalar_thread: bool
    needs_resident_blocks: bool
    footprint_cubin: str | None  # The effect-analysis build in base 64, if running it measures the kernel's UB.
    stack_bytes: int
    register_threads: int  # How many threads hold UB in their registers, or 0 if it is in shared memory.
    why_not_in_registers: str


def get_or_build(request: Request) -> tuple[bytes, Metadata]:
    wants_scalar_thread = os.environ.get("ASCENDC_CUDA_MODE") == "scalar"
    build = functools.partial(_build, request, wants_scalar_thread)
    sdk = toolchain.digest_of_tree(*INCLUDES, Path(__file__).parent, Path(divisions.__file__))
    identity = ["cuda", sdk, nvrtc.version(), wants_scalar_thread, request]
    built = cache.get_or_build(Recipe(identity, _paths.CSRC, build, needs_host_compiler=False))
    assert built.library is not None
    return built.library.read_bytes(), built.metadata


def _build(request: Request, wants_scalar_thread: bool, scratch: Path) -> BuildOutput:
    device_code.refuse_shared_variables(request.device_code, request.instance)
    read_fields = effect_analysis.ACCUMULATOR if "GetAccVal" in request.device_code else 0
    if not re.search(r"\bTPipe\b", request.device_code) or re.search(r"\bDestroy\b", request.device_code):
        read_fields |= effect_analysis.PIPE  # GetTPipePtr() may find no live TPipe, and must then fault.
    analysis = compile_in_mode(request, "kEffectAnalysis")
    effects = effect_analysis.read(analysis.ptx)
    # The runtime specialises only lockstep kernels, and constant arguments cannot add side effects.
    has_scalar_thread = (effects.scalar_thread or wants_scalar_thread) and not request.threads
    fields = effect_analysis.ALL_FIELDS if has_scalar_thread else effects.fields | read_fields
    program, threads, why_not = None, 0, ""
    if request.threads:
        try:
            program, threads = registers.build(request, effects)
        except layout_analysis.NeedsSharedMemory as reason:
            why_not = str(reason)
    if program is None:
        mode = "kScalar" if has_scalar_thread else "kLockstep"
        program = compile_in_mode(request, mode, STORED_FIELDS=fields, WAITS=int(effects.resident_blocks))
    is_measured = effects.is_measurable and not has_scalar_thread and not request.threads
    metadata = Metadata(
        has_scalar_thread=has_scalar_thread,
        needs_resident_blocks=effects.resident_blocks,
        footprint_cubin=base64.b64encode(analysis.cubin).decode() if is_measured else None,
        stack_bytes=program.stack_bytes,
        register_threads=threads,
        why_not_in_registers=why_not,
    )
    (scratch / "kernel.cubin").write_bytes(program.cubin)
    return BuildOutput(scratch / "kernel.cubin", metadata=metadata)
