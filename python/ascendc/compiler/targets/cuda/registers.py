"""Builds a specialised kernel with its UB in registers.

1. The kLayoutAnalysis build shows how the kernel uses its buffers (layout_analysis.py).
2. The layouts that suit those uses are ranked. The engine's registers/layout.h explains their slots and packs.
3. The kRegisters build for a layout gives PTX with the placeholders of register_file.h, which become registers.
4. ptxas assembles that PTX. If it spills, the next layout is tried.
"""

import contextlib
import itertools
import re
from typing import Any, NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.targets.cuda import effect_analysis, layout_analysis, nvrtc
from ascendc.compiler.targets.cuda.layout_analysis import Buffer, NeedsSharedMemory, Role, TooLarge, UbUsage, Use
from ascendc.compiler.targets.cuda.modes import Request, compile_in_mode

# A loop over a tile's rows must be unrolled to make its offsets constant, and a loop over thousands of tiles must not
# be. So the attempts unroll every loop of constant length, then the loops that the compiler picks, and then none.
_UNROLLINGS = ('#define for _Pragma("unroll") for\n', "", '#define for _Pragma("unroll 1") for\n')
_LAYOUTS_TRIED = 2
_FEW_REGISTERS = 64  # With these, a multiprocessor holds 1024 threads.
_WORD = re.compile(r"ascendc_word\[(.*)\]")
_MAX_PARTIALS = 128  # The most per-warp totals that one reduction may have.
_WARP, _VECTOR_BYTES = 32, 16
_THREADS, _PACK_LANES = (32, 64, 128, 256, 512), (4, 8, 16)
# A thread's share of the longest buffer. A smaller share makes the scalar code, which every thread runs, a larger part
# of the work. A larger one lets fewer blocks fit on a multiprocessor.
_BEST_BYTES_PER_THREAD, _MAX_BYTES_PER_THREAD = 64, 256


class Layout(NamedTuple):
    threads: int
    pack_lanes: int

    @property
    def slot_lanes(self) -> int:
        return self.threads * self.pack_lanes

    def slots(self, length: int) -> int:
        return -(-length // self.slot_lanes)

    def words(self, buffer: Buffer) -> int:
        """How many 32-bit words of the buffer each thread holds."""
        return self.slots(buffer.length) * self.pack_lanes * buffer.element_bytes // 4


def build(request: Request, effects: effect_analysis.Effects) -> tuple[nvrtc.Program, int]:
    """Returns the program and its number of threads. Raises NeedsSharedMemory if the kernel does not qualify."""
    if effects.resident_blocks:
        raise NeedsSharedMemory("its blocks wait for each other")
    if effects.products or not request.has_only_ub:
        raise NeedsSharedMemory("it multiplies matrices, or its source names a position of the cube unit")
    if effects.fields & effect_analysis.PIPE:
        raise NeedsSharedMemory("it takes buffers or event ids through GetTPipePtr()")
    if "GetAccVal" in request.device_code:
        raise NeedsSharedMemory("its source calls GetAccVal")
    for preamble in _UNROLLINGS[:-1]:
        with contextlib.suppress(TooLarge):
            return _build_with_best_layout(request._replace(device_code=preamble + request.device_code))
    return _build_with_best_layout(request._replace(device_code=_UNROLLINGS[-1] + request.device_code))


def _build_with_best_layout(request: Request) -> tuple[nvrtc.Program, int]:
    try:
        usage = layout_analysis.read(compile_in_mode(request, "kLayoutAnalysis").ptx)
        for layout in _layouts(usage)[:_LAYOUTS_TRIED]:
            ptx = _assign(compile_in_mode(request, "kRegisters", **_settings(layout, usage)).ptx)
            if program := _assemble(ptx, layout.threads, request.target.architecture):
                return program, layout.threads
    except BuildError as error:
        raise NeedsSharedMemory(str(error)) from None
    raise TooLarge("its buffers do not all fit")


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


def _layouts(usage: UbUsage) -> list[Layout]:
    """The layouts that support every use, the cheapest first."""
    every = itertools.starmap(Layout, itertools.product(_THREADS, _PACK_LANES))
    sound = [layout for layout in every if all(_supports(layout, use, usage.buffers[use.base]) for use in usage.uses)]
    if not sound:
        raise NeedsSharedMemory("the elements that a call combines do not fall to one thread, or a buffer is too long")
    return sorted(sound, key=lambda layout: _cost(layout, usage))


def _settings(layout: Layout, usage: UbUsage) -> dict[str, Any]:
    buffers = usage.buffers.values()
    return {
        "THREADS": layout.threads,
        "BOUNDS": layout.threads,
        "PACK_LANES": layout.pack_lanes,
        "BUFFERS": ", ".join(f"Buffer{{{base}, {length * size}, {size}}}" for base, size, length in buffers),
        "MAX_SLOTS": max(layout.slots(buffer.length) for buffer in buffers),
        "MAY_POLL": int(usage.may_poll),
        "MAX_PARTIALS": _MAX_PARTIALS,
    }


def _assign(ptx: str) -> str:
    """Replaces each `ascendc_word[n]` placeholder with a PTX register, and declares those registers."""
    listing = layout_analysis.checked_listing(ptx, "ascendc_word")
    lines, registers = list(listing.lines), set[str]()
    for index in listing.find("ascendc_word["):
        before, operand, after = _WORD.split(lines[index])
        if (number := listing.constant(operand, index)) is None:
            raise NeedsSharedMemory("which register a call works on varies")
        registers.add(register := f"%word{number % 2**32}")
        lines[index] = before + register + after
    opening = lines.index("{", listing.find(".entry")[0])
    lines[opening] += "".join(f"\n.reg .b32 {name};" for name in sorted(registers))
    return "\n".join(lines)


def _supports(layout: Layout, use: Use, buffer: Buffer) -> bool:
    if use.shift % layout.slot_lanes or 4 * layout.words(buffer) > _MAX_BYTES_PER_THREAD:
        return False
    if use.role != Role.REDUCED:
        return True
    # A reduction must start on a subtree of a slot, so that it adds in the same order as in every other mode.
    length = buffer.length if use.length is None else use.length
    subtree = min(layout.slot_lanes, 1 << max(length - 1, 0).bit_length())
    partials = layout.slots(length) * layout.threads // _WARP
    return use.first is not None and use.first % subtree == 0 and partials <= _MAX_PARTIALS


def _cost(layout: Layout, usage: UbUsage) -> float:
    """The lanes that are worked on, idle ones included, with penalties for a poor fit to the hardware."""
    lanes = 0.0
    for use in usage.uses:
        if use.role == Role.SCALAR or use.length == 0:
            continue
        buffer = usage.buffers[use.base]
        length = buffer.length if use.length is None else use.length
        worked = layout.slots((use.first or 0) % layout.slot_lanes + length) * layout.slot_lanes
        is_odd_width = use.role == Role.COPIED and layout.pack_lanes * use.element_bytes != _VECTOR_BYTES
        lanes += worked + (length / 2 if is_odd_width else 0)
    thread_bytes = 4 * max(map(layout.words, usage.buffers.values()))
    return lanes * max(thread_bytes / _BEST_BYTES_PER_THREAD, _BEST_BYTES_PER_THREAD / thread_bytes) ** 0.25
