"""Builds one instantiation of a kernel for a GPU: first its probe, and then the mode that this shows to be sound."""

import base64
import os
import re
from pathlib import Path
from typing import TypedDict

from ascendc import _paths
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend import device_code
from ascendc.compiler.targets.cuda import effect_analysis, layout_analysis, nvrtc, register_build
from ascendc.compiler.targets.cuda.modes import INCLUDES, Request, compile_in_mode


class Metadata(TypedDict):
    has_scalar_thread: bool
    needs_resident_blocks: bool
    probe: str | None  # Its cubin in base 64, if running that measures the kernel's UB.
    stack_bytes: int
    threads_holding_ub: int  # In their registers, or 0 if UB is shared memory.
    why_not_in_registers: str


def get_or_build(request: Request) -> tuple[bytes, Metadata]:
    """The cubin, from the cache if it is there."""
    wants_scalar_thread = os.environ.get("ASCENDC_CUDA_MODE") == "scalar"

    def build(scratch: Path) -> BuildOutput:
        cubin, metadata = _build(request, wants_scalar_thread)
        (scratch / "kernel.cubin").write_bytes(cubin)
        return BuildOutput(scratch / "kernel.cubin", metadata=metadata)

    sdk = toolchain.digest_of_tree(*INCLUDES, Path(__file__).parent)
    identity = ["cuda", sdk, nvrtc.version(), wants_scalar_thread, request]
    built = cache.get_or_build(Recipe(identity, _paths.CSRC, build, needs_host_compiler=False))
    assert built.library is not None
    return built.library.read_bytes(), built.metadata


def _build(request: Request, wants_scalar_thread: bool) -> tuple[bytes, Metadata]:
    device_code.refuse_shared_variables(request.device_code, request.instance)
    read_cells = effect_analysis.ACCUMULATOR if "GetAccVal" in request.device_code else 0
    if not re.search(r"\bTPipe\b", request.device_code) or re.search(r"\bDestroy\b", request.device_code):
        read_cells |= effect_analysis.PIPE  # There may be no live one, which is a fault.
    probed = compile_in_mode(request, "kProbe")
    needs = effect_analysis.read(probed.ptx)
    # Only a lockstep kernel is specialised, and constants can only take effects away.
    has_scalar_thread = (needs.scalar_thread or wants_scalar_thread) and not request.threads
    cells = effect_analysis.ALL_CELLS if has_scalar_thread else needs.cells | read_cells
    program, threads, why_not = None, 0, ""
    if request.threads:
        try:
            program, threads = register_build.build(request, needs)
        except layout_analysis.Unfit as reason:
            why_not = str(reason)
    if program is None:
        mode = "kScalar" if has_scalar_thread else "kLockstep"
        program = compile_in_mode(request, mode, KEPT_CELLS=cells, WAITS=int(needs.resident_blocks))
    is_measured = needs.is_measurable and not has_scalar_thread and not request.threads
    return program.cubin, Metadata(
        has_scalar_thread=has_scalar_thread,
        needs_resident_blocks=needs.resident_blocks,
        probe=base64.b64encode(probed.cubin).decode() if is_measured else None,
        stack_bytes=program.stack_bytes,
        threads_holding_ub=threads,
        why_not_in_registers=why_not,
    )
