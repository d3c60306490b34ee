"""Builds a specialised kernel with its UB in registers: a survey, a layout, the code, and then its assembly."""

from ascendc._errors import BuildError
from ascendc.compiler.cuda import nvrtc, registers, survey
from ascendc.compiler.cuda.modes import Request, compile_in_mode

_UNROLL_EVERY_LOOP = '#define for _Pragma("unroll") for\n'  # That leaves a loop alone unless its length is a constant.
_LAYOUTS_TRIED = 2
_FEW_REGISTERS = 64  # With these, a multiprocessor holds 1024 threads.


def build(request: Request) -> tuple[nvrtc.Program, int]:
    """The program and its threads, or survey.Unfit."""
    # A loop over a tile's rows has to be unrolled. One over thousands of tiles must not be, so both are tried.
    try:
        return _attempt(request._replace(device_code=_UNROLL_EVERY_LOOP + request.device_code))
    except survey.Unfit:
        return _attempt(request)


def _attempt(request: Request) -> tuple[nvrtc.Program, int]:
    try:
        found = survey.read(compile_in_mode(request, "kSurvey").ptx)
        for layout in registers.layouts(found)[:_LAYOUTS_TRIED]:
            ptx = registers.assign(compile_in_mode(request, "kRegisters", **registers.settings(layout, found)).ptx)
            if program := _assemble(ptx, layout.threads, request.target.architecture):
                return program, layout.threads
    except BuildError as error:
        raise survey.Unfit(str(error)) from None
    raise survey.Unfit("its buffers do not all fit")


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
