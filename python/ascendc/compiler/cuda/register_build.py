"""Builds a specialised kernel with its UB in registers: a survey, a layout, the code, and then its assembly."""

import contextlib

from ascendc._errors import BuildError
from ascendc.compiler.cuda import nvrtc, probe, registers, survey
from ascendc.compiler.cuda.modes import Request, compile_in_mode

# A loop over a tile's rows has to be unrolled, and one over thousands of tiles must not be. So first every loop of a
# constant length is, then those that the compiler picks, and then none.
_UNROLLINGS = ('#define for _Pragma("unroll") for\n', "", '#define for _Pragma("unroll 1") for\n')
_LAYOUTS_TRIED = 2
_FEW_REGISTERS = 64  # With these, a multiprocessor holds 1024 threads.


def build(request: Request, needs: probe.Needs) -> tuple[nvrtc.Program, int]:
    """The program and its threads, or survey.Unfit."""
    if needs.resident_blocks:
        raise survey.Unfit("its blocks wait for each other")
    if needs.cells & probe.PIPE:
        raise survey.Unfit("it takes buffers or event ids through GetTPipePtr()")
    if "GetAccVal" in request.device_code:
        raise survey.Unfit("its source calls GetAccVal")
    for preamble in _UNROLLINGS[:-1]:
        with contextlib.suppress(survey.TooLarge):
            return _attempt(request._replace(device_code=preamble + request.device_code))
    return _attempt(request._replace(device_code=_UNROLLINGS[-1] + request.device_code))


def _attempt(request: Request) -> tuple[nvrtc.Program, int]:
    try:
        found = survey.read(compile_in_mode(request, "kSurvey").ptx)
        for layout in registers.layouts(found)[:_LAYOUTS_TRIED]:
            ptx = registers.assign(compile_in_mode(request, "kRegisters", **registers.settings(layout, found)).ptx)
            if program := _assemble(ptx, layout.threads, request.target.architecture):
                return program, layout.threads
    except BuildError as error:
        raise survey.Unfit(str(error)) from None
    raise survey.TooLarge("its buffers do not all fit")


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
