"""A model of the masks and strides with which the repeat form of a vector call addresses UB."""

from typing import NamedTuple

import numpy as np

from language.harness.memory import BLOCK, DST
from language.harness.sampling import between, pick


class Operand(NamedTuple):
    """An operand's address, and its block and repeat strides. Strides count blocks, from start to start."""

    start: int
    block: int = 1
    repeat: int = 8

    @classmethod
    def draw(cls, rng, start):
        return cls(start + BLOCK * between(rng, 0, 8), pick(rng, 1, 1, 1, 0, 2, 3), pick(rng, 8, 8, 0, 1, 4, 9, 24))

    def at(self, repeat, lanes, dtype):
        """The addresses of these lanes in one repeat."""
        size = np.dtype(dtype).itemsize
        block, within = np.divmod(lanes, BLOCK // size)
        return self.start + BLOCK * (repeat * self.repeat + block * self.block) + within * size


def draw_target(rng, source):
    """A random target that is apart from the source, exactly on top of it, or a few blocks to either side."""
    nearby = Operand.draw(rng, source.start - 4 * BLOCK)
    return pick(rng, Operand.draw(rng, DST), Operand.draw(rng, DST), source, nearby)


AS_NUMBER, AS_WORDS, IN_REGISTER = range(3)
# How the mask is given, and whether the core is in counter mode.
FORMS = [(AS_NUMBER, False), (AS_WORDS, False), (AS_NUMBER, True), (IN_REGISTER, False), (IN_REGISTER, True)]


class Lanes(NamedTuple):
    """The lanes that are on in each repeat, and the arguments with which a `masked` statement asks for them."""

    on: list
    arguments: dict

    @classmethod
    def draw(cls, rng, width, has_register_form=True):
        form, counting = pick(rng, *FORMS[: 5 if has_register_form else 3])
        repeats = pick(rng, 0, 1, 1, 2, 2, 3, 4, 5, 6)
        if counting:
            mask = pick(rng, between(rng, 0, 6 * width), width * between(rng, 1, 5))
            on = [np.arange(min(width, mask - first)) for first in range(0, mask, width)]
        elif form == AS_NUMBER:
            mask = between(rng, 1, width)
            on = [np.arange(mask)] * repeats
        else:
            run = pick(rng, 1, 1, 8, 16)
            lanes = np.flatnonzero(np.repeat(rng.random(width // run) < pick(rng, 0.05, 0.5, 0.5, 0.95, 1), run))
            mask, on = sum(1 << int(lane) for lane in lanes), [lanes] * repeats
        return cls(on, {"form": form, "counting": counting, "low": mask, "high": mask >> 64, "repeats": repeats})


def masked(statement):
    """Expands a statement into code that passes its mask in whichever form `Lanes.draw` has picked.

    Write MASK for the mask argument. Write SETS after the last template argument to also test `isSetMask = false`.
    """
    given = statement.replace(" SETS", "")
    text = (
        "uint64_t words[2] = {uint64_t(p.low), uint64_t(p.high)}; if (p.counting) SetMaskCount(); "
        f"if (p.form == {AS_NUMBER}) {given.replace(' MASK,', ' words[0],')}; "
        f"if (p.form == {AS_WORDS}) {given.replace(' MASK,', ' words,')}; "
    )
    if " SETS" in statement:
        from_register = statement.replace(" SETS", ", false").replace(" MASK,", " MASK_PLACEHOLDER,")
        text += f"if (p.form == {IN_REGISTER}) {{ SetVectorMask<T>(p.high, p.low); {from_register}; }}"
    return text


# The strides of the operands dst, a and b, as a UnaryRepeatParams and as a BinaryRepeatParams.
UNARY = "{p.dst_block, p.a_block, p.dst_repeat, p.a_repeat}"
BINARY = "{p.dst_block, p.a_block, p.b_block, p.dst_repeat, p.a_repeat, p.b_repeat}"
