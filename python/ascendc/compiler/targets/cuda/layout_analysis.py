"""Finds which elements of which buffers a kernel uses, so that registers.py can lay the buffers out over threads.

The input is the PTX of the kLayoutAnalysis build. There, each InitBuffer and each operand of a primitive leaves an
annotation such as `// ascendc: uses %r1 %r2 ...`, whose registers this module traces back to constants.
"""

import enum
import functools
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from ascendc.compiler.targets.cuda.ptx import Listing

# Instructions that produce data, as opposed to arguments. The engine reads %clock64 in place of a value from UB.
_DATA = re.compile(r"%clock64|\bld\.(?!param\.\w+.*ascendc_kernel_)")
_MAX_USES = 1024  # A loop that was unrolled beyond this would take too long to build.


class NeedsSharedMemory(Exception):
    """Says why the kernel's UB cannot be in registers."""


class TooLarge(NeedsSharedMemory):
    """A build with less loop unrolling may still qualify."""


class Role(enum.IntEnum):
    """Must match Role in the engine's registers/layout_analysis.h."""

    TARGET, SOURCE, REDUCED, COPIED, SCALAR = range(5)


class Use(NamedTuple):
    """One operand of one primitive. Positions count elements, and None is a number that varies."""

    role: Role
    base: int  # The address of its buffer in UB.
    element_bytes: int
    first: int | None
    length: int | None
    shift: int  # How much further into its buffer a source starts than its target does.


class Buffer(NamedTuple):
    base: int
    element_bytes: int
    length: int


class UbUsage(NamedTuple):
    buffers: dict[int, Buffer]  # The buffers in use, by their addresses.
    uses: list[Use]
    may_poll: bool  # Data decides a jump, so a loop may be waiting for another block.


def checked_listing(ptx: str, marker: str) -> Listing:
    """Raises unless the build qualifies for registers, and every line with `marker` can be traced."""
    if reasons := dict.fromkeys(re.findall(r"// ascendc: needs shared memory: (.*)", ptx)):
        raise NeedsSharedMemory("; ".join(reasons))
    listing = Listing(ptx)
    if marker in listing.called or listing.has_computed_jumps:
        raise NeedsSharedMemory("a function that uses UB was not inlined, or it has a jump table")
    return listing


def read(ptx: str) -> UbUsage:
    listing = checked_listing(ptx, "// ascendc: ")
    uses = {index: _use(*numbers[:-1]) for index, numbers in _annotations(listing, "uses").items()}
    if not uses:
        raise NeedsSharedMemory("it uses no UB, or faults before it does")
    if len(uses) > _MAX_USES:
        raise TooLarge("it makes too many calls")
    buffers = _buffers(uses.values(), _sizes(listing))
    _require_no_stale_tensors(listing, uses)
    return UbUsage(buffers, list(uses.values()), listing.branches_on(_DATA))


def _annotations(listing: Listing, kind: str) -> dict[int, list[int | None]]:
    """The numbers in each annotation of this kind, by its line. One that is not a constant is None."""
    prefix = f"// ascendc: {kind} "
    return {
        index: [listing.constant(word, index) for word in listing.lines[index].partition(prefix)[2].split()]
        for index in listing.find(prefix)
    }


def _require_no_stale_tensors(listing: Listing, uses: dict[int, Use]) -> None:
    """Refuses a kernel that may use a tensor after its buffer was allocated again.

    In shared memory a queue rotates its buffers, so such a tensor keeps its data for a while. In registers the queue
    reuses the same buffer, and the tensor would see the new data.
    """
    allocations, handouts = _annotations(listing, "allocates"), set(listing.find("// ascendc: hands out"))

    @functools.cache
    def stale_lines(handout: int, base: int) -> set[int]:
        later = listing.reachable([handout + 1], stops=[handout])
        again = (index for index, (allocated,) in allocations.items() if index in later and allocated in (base, None))
        return listing.reachable(again, stops=[handout])

    for index, use in uses.items():
        tag = listing.lines[index].split()[-1]
        if listing.constant(tag, index) == 0:  # A TBuf, or a queue's only buffer.
            continue
        origin = listing.origin(tag, index)
        if origin and origin.instruction == "and.b32":  # The tag was cut to fit above the address.
            origin = listing.origin(origin.operands.partition(",")[0], origin.line)
        if not origin or origin.line not in handouts or index in stale_lines(origin.line, use.base):
            raise NeedsSharedMemory("a tensor may be used after its buffer was freed and allocated again")


def _use(*numbers: int | None) -> Use:
    role, base, element_bytes, first, length, shift = numbers
    if role is None or base is None or element_bytes is None:
        raise NeedsSharedMemory("which buffer a call works on varies")
    if shift is None:
        raise NeedsSharedMemory("how far apart a call's operands start varies")
    return Use(Role(role), base, element_bytes, first, length, shift)


def _sizes(listing: Listing) -> dict[int, int]:
    """The size in bytes of each reserved buffer, by its address."""
    buffers = set[tuple[int, int]]()
    for address, count, each in _annotations(listing, "reserves").values():
        if address is None or count is None or each is None:
            raise NeedsSharedMemory("the size of a buffer varies")
        buffers |= {(address + number * each, each) for number in range(count) if each}
    if any(base + size > following for (base, size), (following, _) in itertools.pairwise(sorted(buffers))):
        raise NeedsSharedMemory("buffers overlap")
    return dict(buffers)


def _buffers(uses: Iterable[Use], sizes: dict[int, int]) -> dict[int, Buffer]:
    buffers: dict[int, Buffer] = {}
    for use in uses:
        if use.base not in sizes:
            raise NeedsSharedMemory("a tensor is not from a queue or a TBuf")
        length = sizes[use.base] // use.element_bytes
        if buffers.setdefault(use.base, Buffer(use.base, use.element_bytes, length)).length != length:
            raise NeedsSharedMemory("a buffer is viewed as types of two sizes")
        first, taken = use.first or 0, use.length or 0
        if use.length != 0 and (first < 0 or taken < 0 or first + taken > length):
            raise NeedsSharedMemory("a call leaves its buffer")
    return buffers
