"""Builds a specialised kernel with its UB in registers: a survey, a layout, the code, and then its assembly."""

import contextlib

from ascendc._errors import BuildError
from ascendc.compiler.targets.cuda import effect_analysis, layout_analysis, nvrtc, registers
from ascendc.compiler.targets.cuda.modes import Request, compile_in_mode

# A loop over a tile's rows has to be unrolled, and one over thousands of tiles must not be. So first every loop of a
# constant length is, then those that the compiler picks, and then none.
_UNROLLINGS = ('#define for _Pragma("unroll") for\n', "", '#define for _Pragma("unroll 1") for\n')
_LAYOUTS_TRIED = 2
_FEW_REGISTERS = 64  # With these, a multiprocessor holds 1024 threads.


def build(request: Request, needs: effect_analysis.Needs) -> tuple[nvrtc.Program, int]:
    """The program and its threads, or layout_analysis.Unfit."""
    if needs.resident_blocks:
        raise layout_analysis.Unfit("its blocks wait for each other")
    if needs.cells & effect_analysis.PIPE:
        raise layout_analysis.Unfit("it takes buffers or event ids through GetTPipePtr()")
    if "GetAccVal" in request.device_code:
        raise layout_analysis.Unfit("its source calls GetAccVal")
    for preamble in _UNROLLINGS[:-1]:
        with contextlib.suppress(layout_analysis.TooLarge):
            return _attempt(request._replace(device_code=preamble + request.device_code))
    return _attempt(request._replace(device_code=_UNROLLINGS[-1] + request.device_code))


def _attempt(request: Request) -> tuple[nvrtc.Program, int]:
    try:
        found = layout_analysis.read(compile_in_mode(request, "kSurvey").ptx)
        for layout in registers.layouts(found)[:_LAYOUTS_TRIED]:
            ptx = registers.assign(compile_in_mode(request, "kRegisters", **registers.settings(layout, found)).ptx)
            if program := _assemble(ptx, layout.threads, request.target.architecture):
                return program, layout.threads
    except BuildError as error:
        raise layout_analysis.Unfit(str(error)) from None
    raise layout_analysis.TooLarge("its buffers do not all fit")


def _assemble(ptx: str, threads: int, architecture: int) -> nvrtc.Program | None:
    """With as few registers as need no spill. Left to itself, ptxas sometimes takes more, and sometimes spills."""

    def leaving_room_for(blocks: int) -> nvrtc.Program:
        return nvrtc.assemble(ptx.replace(".maxntid", f".minnctapersm {blocks}\n.maxntid"), architecture)

    program = nvrtc.assemble(ptx, architecture)
    if program.stack_bytes:
        program = leaving_room_for(1)
    elif program.registers > _FEW_REGISTERS and not (tight := leaving_room_for(1024 // threads)).stack_bytes:
        program = tight
    return None if program.stack_bytes else program
