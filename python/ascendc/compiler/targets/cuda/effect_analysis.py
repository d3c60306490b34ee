"""Reads what a kernel needs from the PTX of its probe, a build in which the language's primitives do nothing."""

import re
from typing import NamedTuple

from ascendc.compiler.targets.cuda.ptx import Listing

# The cells that hold the last sum and the live TPipe, as the engine numbers them.
ACCUMULATOR, PIPE, ALL_CELLS = 1 << 5, 1 << 10, 0xFFFF

_INSTRUCTION = r"^\s*(?:@\S+\s+)?"
# With no state space, an access may be to anything.
_SIDE_EFFECT = re.compile(
    _INSTRUCTION + r"(?:st\.(?!local|param|shared)|trap|atom\.|red\.|ld\.volatile)(?!.*// ascendc:)|^\.extern \.func",
    re.M,
)
_LOAD = re.compile(_INSTRUCTION + r"ld\.(?!local|param|const)", re.M)
_DATA, _FOOTPRINT = "// ascendc: data", "// ascendc: footprint"


class Needs(NamedTuple):
    scalar_thread: bool  # Its scalar code has side effects, so only one thread may run it.
    resident_blocks: bool
    is_measurable: bool  # Its use of UB follows from its arguments, so running the probe finds it.
    cells: int  # One bit for each piece of the core's state that it changes.


def read(ptx: str) -> Needs:
    polls = "// ascendc: refreshes" in ptx and bool(_LOAD.search(ptx))
    has_effects = polls or "// ascendc: exposes" in ptx or bool(_SIDE_EFFECT.search(ptx))
    cells = sum(1 << number for number in set(map(int, re.findall(r"// ascendc: sets (\d+)", ptx))))
    if "st.shared" in ptx:  # That is where the stand-in for GetTPipePtr() lies.
        cells |= PIPE
    is_measurable = not (has_effects or cells & PIPE or _LOAD.search(ptx) or _reserves_after_reading(ptx))
    return Needs(has_effects, "// ascendc: waits" in ptx, is_measurable, cells)


def _reserves_after_reading(ptx: str) -> bool:
    """A run of the probe ends where it would read data, so it would miss such a buffer."""
    listing = Listing(ptx)
    is_opaque = _DATA in listing.called or _FOOTPRINT in listing.called or listing.has_computed_jumps
    if _DATA in ptx and is_opaque:
        return _FOOTPRINT in ptx
    return not listing.reachable(listing.find(_DATA)).isdisjoint(listing.find(_FOOTPRINT))
