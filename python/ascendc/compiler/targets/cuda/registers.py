"""Spreads a kernel's buffers over the registers of a block's threads, as the engine's registers/held.h describes."""

import itertools
import re
from typing import NamedTuple

from ascendc.compiler.targets.cuda.layout_analysis import Buffer, Role, Survey, Unfit, Use, require_no_objection
from ascendc.compiler.targets.cuda.ptx import Listing

_WORD = re.compile(r"ascendc_word\[(.*)\]")
_MOST_PARTIALS = 128  # Totals of a warp, in one reduction.
_WARP, _VECTOR_BYTES = 32, 16
_THREADS, _PACK_LANES = (32, 64, 128, 256, 512), (4, 8, 16)
# Of the longest buffer. With fewer the scalar code, which every thread runs, weighs more; with more, fewer blocks fit.
_BEST_BYTES_PER_THREAD, _MOST_BYTES_PER_THREAD = 64, 256


class Layout(NamedTuple):
    threads: int
    pack_lanes: int

    @property
    def slot_lanes(self) -> int:
        return self.threads * self.pack_lanes

    def slots(self, length: int) -> int:
        return -(-length // self.slot_lanes)

    def words(self, buffer: Buffer) -> int:
        """That each thread holds of it."""
        return self.slots(buffer.length) * self.pack_lanes * buffer.element_bytes // 4


def layouts(survey: Survey) -> list[Layout]:
    """Those that are sound, the most promising first."""
    every = itertools.starmap(Layout, itertools.product(_THREADS, _PACK_LANES))
    sound = [it for it in every if all(_suits(it, use, survey.buffers[use.home]) for use in survey.uses)]
    if not sound:
        raise Unfit("the elements that a call combines do not fall to one thread, or a buffer is too long")
    return sorted(sound, key=lambda it: _cost(it, survey))


def settings(layout: Layout, survey: Survey) -> dict[str, object]:
    buffers = survey.buffers.values()
    return {
        "THREADS": layout.threads,
        "BOUNDS": layout.threads,
        "PACK_LANES": layout.pack_lanes,
        "BUFFERS": ", ".join(f"Buffer{{{home}, {length * size}, {size}}}" for home, size, length in buffers),
        "MOST_SLOTS": max(layout.slots(it.length) for it in buffers),
        "MAY_POLL": int(survey.may_poll),
        "MOST_PARTIALS": _MOST_PARTIALS,
    }


def assign(ptx: str) -> str:
    """Gives each word of the engine's register file a register."""
    listing = Listing(ptx)
    require_no_objection(ptx)
    if "ascendc_word" in listing.called or listing.has_computed_jumps:
        raise Unfit("a function that uses UB was not inlined, or it has a jump table")
    lines, registers = list(listing.lines), set[str]()
    for at in listing.find("ascendc_word["):
        before, operand, after = _WORD.split(lines[at])
        if (number := listing.constant(operand, at)) is None:
            raise Unfit("which register a call works on varies")
        registers.add(register := f"%word{number % 2**32}")
        lines[at] = before + register + after
    opening = lines.index("{", listing.find(".entry")[0])
    lines[opening] += "".join(f"\n.reg .b32 {it};" for it in sorted(registers))
    return "\n".join(lines)


def _suits(layout: Layout, use: Use, buffer: Buffer) -> bool:
    if use.shift % layout.slot_lanes or 4 * layout.words(buffer) > _MOST_BYTES_PER_THREAD:
        return False
    if use.role != Role.REDUCED:
        return True
    length = buffer.length if use.length is None else use.length
    branch = min(layout.slot_lanes, 1 << max(length - 1, 0).bit_length())
    partials = layout.slots(length) * layout.threads // _WARP
    return use.first is not None and use.first % branch == 0 and partials <= _MOST_PARTIALS


def _cost(layout: Layout, survey: Survey) -> float:
    """The lanes that are worked on, idle ones included, with penalties for a poor fit to the hardware."""
    lanes = 0.0
    for use in survey.uses:
        if use.role == Role.SCALAR or use.length == 0:
            continue
        buffer = survey.buffers[use.home]
        length = buffer.length if use.length is None else use.length
        worked = layout.slots((use.first or 0) % layout.slot_lanes + length) * layout.slot_lanes
        is_odd_width = use.role == Role.COPIED and layout.pack_lanes * use.element_bytes != _VECTOR_BYTES
        lanes += worked + (length / 2 if is_odd_width else 0)
    held = 4 * max(map(layout.words, survey.buffers.values()))
    return lanes * max(held / _BEST_BYTES_PER_THREAD, _BEST_BYTES_PER_THREAD / held) ** 0.25
