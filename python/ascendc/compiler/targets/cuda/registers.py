"""Chooses how a kernel's buffers are spread over its threads' registers, and puts those registers into its PTX.

The engine's registers/layout.h explains slots and packs, and its register_file.h the placeholders.
"""

import itertools
import re
from typing import NamedTuple

from ascendc.compiler.targets.cuda.layout_analysis import Buffer, NeedsSharedMemory, Role, UbUsage, Use, checked_listing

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


def layouts(usage: UbUsage) -> list[Layout]:
    """The layouts that support every use, the cheapest first."""
    every = itertools.starmap(Layout, itertools.product(_THREADS, _PACK_LANES))
    sound = [layout for layout in every if all(_supports(layout, use, usage.buffers[use.base]) for use in usage.uses)]
    if not sound:
        raise NeedsSharedMemory("the elements that a call combines do not fall to one thread, or a buffer is too long")
    return sorted(sound, key=lambda layout: _cost(layout, usage))


def settings(layout: Layout, usage: UbUsage) -> dict[str, object]:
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


def assign(ptx: str) -> str:
    """Replaces each `ascendc_word[n]` placeholder with a PTX register, and declares those registers."""
    listing = checked_listing(ptx, "ascendc_word")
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
