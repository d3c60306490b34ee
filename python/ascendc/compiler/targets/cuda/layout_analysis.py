"""Reads how a kernel uses UB from the PTX of its survey, a build in which each primitive only leaves a note."""

import enum
import functools
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from ascendc.compiler.targets.cuda.ptx import Listing

_DATA = re.compile(r"%clock64|\bld\.(?!param\.\w+.*ascendc_kernel_)")  # The first stands for a value from UB.
_MOST_USES = 1024  # A loop that was unrolled beyond this would take too long to build.


class Unfit(Exception):
    """Says why the kernel's UB cannot be in registers."""


class TooLarge(Unfit):
    """With less unrolling it might not be."""


class Role(enum.IntEnum):
    """As in the engine's registers/survey.h."""

    TARGET, SOURCE, REDUCED, COPIED, SCALAR = range(5)


class Use(NamedTuple):
    """One operand of one primitive. Positions count elements, and None is a number that varies."""

    role: Role
    home: int
    element_bytes: int
    first: int | None
    length: int | None
    shift: int  # How much further into its buffer a source starts than its target does.


class Buffer(NamedTuple):
    home: int
    element_bytes: int
    length: int


class Survey(NamedTuple):
    buffers: dict[int, Buffer]  # Those in use, by their homes.
    uses: list[Use]
    may_poll: bool  # Data decides a jump, so a loop may be waiting for another block.


def require_no_objection(ptx: str) -> None:
    if reasons := dict.fromkeys(re.findall(r"// ascendc: unfit: (.*)", ptx)):
        raise Unfit("; ".join(reasons))


def read(ptx: str) -> Survey:
    listing = Listing(ptx)
    require_no_objection(ptx)
    if "// ascendc: " in listing.called or listing.has_computed_jumps:
        raise Unfit("a function that uses UB was not inlined, or it has a jump table")
    uses = {at: _use(*numbers[:-1]) for at, numbers in _notes(listing, "uses").items()}
    if not uses:
        raise Unfit("it uses no UB, or faults before it does")
    if len(uses) > _MOST_USES:
        raise TooLarge("it makes too many calls")
    buffers = _buffers(uses.values(), _sizes(listing))
    _require_current_tensors(listing, uses)
    return Survey(buffers, list(uses.values()), listing.branches_on(_DATA))


def _notes(listing: Listing, kind: str) -> dict[int, list[int | None]]:
    """The numbers of each, by its line."""
    mark = f"// ascendc: {kind} "
    return {
        at: [listing.constant(it, at) for it in listing.lines[at].partition(mark)[2].split()]
        for at in listing.find(mark)
    }


def _require_current_tensors(listing: Listing, uses: dict[int, Use]) -> None:
    """In registers a queue's buffers do not take turns, so a tensor that outlives its turn would see the next one's."""
    allocations, handouts = _notes(listing, "allocates"), set(listing.find("// ascendc: hands out"))

    @functools.cache
    def after_its_turn(handout: int, home: int) -> set[int]:
        later = listing.reachable([handout + 1], last=[handout])
        again = (at for at, (allocated,) in allocations.items() if at in later and allocated in (home, None))
        return listing.reachable(again, last=[handout])

    for at, use in uses.items():
        tag = listing.lines[at].split()[-1]
        if listing.constant(tag, at) == 0:  # A TBuf, or a queue's only buffer.
            continue
        origin = listing.origin(tag, at)
        if origin and origin.instruction == "and.b32":  # The tag was cut to fit above the address.
            origin = listing.origin(origin.operands.partition(",")[0], origin.line)
        if not origin or origin.line not in handouts or at in after_its_turn(origin.line, use.home):
            raise Unfit("a tensor may be used after its buffer was freed and allocated again")


def _use(*numbers: int | None) -> Use:
    role, home, element_bytes, first, length, shift = numbers
    if role is None or home is None or element_bytes is None:
        raise Unfit("which buffer a call works on varies")
    if shift is None:
        raise Unfit("how far apart a call's operands start varies")
    return Use(Role(role), home, element_bytes, first, length, shift)


def _sizes(listing: Listing) -> dict[int, int]:
    """The bytes of each buffer, by its home."""
    buffers = set[tuple[int, int]]()
    for address, count, each in _notes(listing, "reserves").values():
        if address is None or count is None or each is None:
            raise Unfit("the size of a buffer varies")
        buffers |= {(address + number * each, each) for number in range(count) if each}
    if any(home + size > following for (home, size), (following, _) in itertools.pairwise(sorted(buffers))):
        raise Unfit("buffers overlap")
    return dict(buffers)


def _buffers(uses: Iterable[Use], sizes: dict[int, int]) -> dict[int, Buffer]:
    buffers: dict[int, Buffer] = {}
    for use in uses:
        if use.home not in sizes:
            raise Unfit("a tensor is not from a queue or a TBuf")
        length = sizes[use.home] // use.element_bytes
        if buffers.setdefault(use.home, Buffer(use.home, use.element_bytes, length)).length != length:
            raise Unfit("a buffer is viewed as types of two sizes")
        first, taken = use.first or 0, use.length or 0
        if use.length != 0 and (first < 0 or taken < 0 or first + taken > length):
            raise Unfit("a call leaves its buffer")
    return buffers
