"""Builds a specialised kernel with its UB in registers.

1. The kLayoutAnalysis build shows how the kernel uses its buffers (layout_analysis.py).
2. registers.py ranks the layouts that suit those uses.
3. The kRegisters build for a layout gives PTX with placeholders, which registers.py replaces with registers.
4. ptxas assembles that PTX. If it spills, the next layout is tried.
"""

import contextlib

from ascendc._errors import BuildError
from ascendc.compiler.targets.cuda import effect_analysis, layout_analysis, nvrtc, registers
from ascendc.compiler.targets.cuda.modes import Request, compile_in_mode

# A loop over a tile's rows must be unrolled to make its offsets constant, and a loop over thousands of tiles must not
# be. So the attempts unroll every loop of constant length, then the loops that the compiler picks, and then none.
_UNROLLINGS = ('#define for _Pragma("unroll") for\n', "", '#define for _Pragma("unroll 1") for\n')
_LAYOUTS_TRIED = 2
_FEW_REGISTERS = 64  # With these, a multiprocessor holds 1024 threads.


def build(request: Request, effects: effect_analysis.Effects) -> tuple[nvrtc.Program, int]:
    """Returns the program and its number of threads. Raises NeedsSharedMemory if the kernel does not qualify."""
    if effects.resident_blocks:
        raise layout_analysis.NeedsSharedMemory("its blocks wait for each other")
    if effects.fields & effect_analysis.PIPE:
        raise layout_analysis.NeedsSharedMemory("it takes buffers or event ids through GetTPipePtr()")
    if "GetAccVal" in request.device_code:
        raise layout_analysis.NeedsSharedMemory("its source calls GetAccVal")
    for preamble in _UNROLLINGS[:-1]:
        with contextlib.suppress(layout_analysis.TooLarge):
            return _build_with_best_layout(request._replace(device_code=preamble + request.device_code))
    return _build_with_best_layout(request._replace(device_code=_UNROLLINGS[-1] + request.device_code))


def _build_with_best_layout(request: Request) -> tuple[nvrtc.Program, int]:
    try:
        usage = layout_analysis.read(compile_in_mode(request, "kLayoutAnalysis").ptx)
        for layout in registers.layouts(usage)[:_LAYOUTS_TRIED]:
            ptx = registers.assign(compile_in_mode(request, "kRegisters", **registers.settings(layout, usage)).ptx)
            if program := _assemble(ptx, layout.threads, request.target.architecture):
                return program, layout.threads
    except BuildError as error:
        raise layout_analysis.NeedsSharedMemory(str(error)) from None
    raise layout_analysis.TooLarge("its buffers do not all fit")


def _assemble(ptx: str, threads: int, architecture: int) -> nvrtc.Program | None:
    """Uses as few registers as it can without spilling. By default ptxas may take more, or may spill."""

    def assemble_for(blocks: int) -> nvrtc.Program:
        return nvrtc.assemble(ptx.replace(".maxntid", f".minnctapersm {blocks}\n.maxntid"), architecture)

    program = nvrtc.assemble(ptx, architecture)
    if program.stack_bytes:
        program = assemble_for(1)
    elif program.registers > _FEW_REGISTERS and not (tight := assemble_for(1024 // threads)).stack_bytes:
        program = tight
    return None if program.stack_bytes else program
