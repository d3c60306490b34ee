"""Finds the side effects of a kernel's scalar code, which decide whether every thread may run that code.

The input is the PTX of the kEffectAnalysis build, in which the language's primitives do nothing. Any store or atomic
that the optimiser has left there comes from the kernel's own C++. The engine's annotations report the rest.
"""

import re
from typing import NamedTuple

from ascendc.compiler.targets.cuda.ptx import Listing

# The bits of the state fields that hold the last sum and the live TPipe. The engine's core.h numbers them.
ACCUMULATOR, PIPE, ALL_FIELDS = 1 << 5, 1 << 10, 0xFFFF

_INSTRUCTION = r"^\s*(?:@\S+\s+)?"
# An access that names no state space may reach any memory, so it counts.
_SIDE_EFFECT = re.compile(
    _INSTRUCTION + r"(?:st\.(?!local|param|shared)|trap|atom\.|red\.|ld\.volatile)(?!.*// ascendc:)|^\.extern \.func",
    re.M,
)
_LOAD = re.compile(_INSTRUCTION + r"ld\.(?!local|param|const)", re.M)
_DATA, _FOOTPRINT = "// ascendc: data", "// ascendc: footprint"


class Effects(NamedTuple):
    scalar_thread: bool  # Its scalar code has side effects, so only one thread may run it.
    resident_blocks: bool  # Its blocks wait for each other, so all must be on the GPU at once.
    is_measurable: bool  # Its arguments alone decide how much UB it reserves, so running this build measures that.
    fields: int  # One bit for each field of the core's state that it changes.
    products: int  # At how many places it multiplies matrices.
    borrows_memories: bool  # It uses L1 or another of the cube unit's memories.
    works: bool  # For a cube half: it has an effect other than a fault.
    may_fault: bool  # For a cube half.


def read(ptx: str) -> Effects:
    polls = "// ascendc: refreshes" in ptx and bool(_LOAD.search(ptx))
    has_effects = polls or "// ascendc: exposes" in ptx or bool(_SIDE_EFFECT.search(ptx))
    fields = sum(1 << number for number in set(map(int, re.findall(r"// ascendc: sets (\d+)", ptx))))
    if "st.shared" in ptx:  # In this build GetTPipePtr() points into shared memory, so the kernel writes through it.
        fields |= PIPE
    is_measurable = not (has_effects or fields & PIPE or _LOAD.search(ptx) or _reserves_after_reading(ptx))
    notes = set(re.findall(r"// ascendc: (\w+)", ptx))
    return Effects(
        scalar_thread=has_effects,
        resident_blocks="waits" in notes,
        is_measurable=is_measurable,
        fields=fields,
        products=ptx.count("// ascendc: multiplies"),
        borrows_memories="borrows" in notes,
        works=has_effects or not notes.isdisjoint({"works", "waits"}),
        may_fault="faults" in notes,
    )


def _reserves_after_reading(ptx: str) -> bool:
    """A measuring run exits at its first read of data, so it would miss a buffer that is reserved later."""
    listing = Listing(ptx)
    is_opaque = _DATA in listing.called or _FOOTPRINT in listing.called or listing.has_computed_jumps
    if _DATA in ptx and is_opaque:
        return _FOOTPRINT in ptx
    return not listing.reachable(listing.find(_DATA)).isdisjoint(listing.find(_FOOTPRINT))
