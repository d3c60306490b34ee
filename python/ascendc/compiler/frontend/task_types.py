"""Reads which cores each entry asks for, from the markers that the KERNEL_TASK_TYPE macros expand to."""

from typing import NamedTuple

from ascendc._errors import BuildError
from ascendc.compiler.frontend.outline import entry_bodies
from ascendc.compiler.frontend.tiling import markers
from ascendc.compiler.frontend.tokens import Tokens, matching, split


class Cores(NamedTuple):
    """The cores of one block, in the order of the runtime's AscendcCoreKind."""

    vector: int
    cube: int


VECTOR_ONLY, CUBE_ONLY, MIXED = Cores(1, 0), Cores(0, 1), Cores(2, 1)
_BY_NAME = {
    "KERNEL_TYPE_AIV_ONLY": VECTOR_ONLY,
    "KERNEL_TYPE_MIX_AIV_1_0": VECTOR_ONLY,
    "KERNEL_TYPE_AIC_ONLY": CUBE_ONLY,
    "KERNEL_TYPE_MIX_AIC_1_0": CUBE_ONLY,
    "KERNEL_TYPE_MIX_AIC_1_1": Cores(1, 1),
    "KERNEL_TYPE_MIX_AIC_1_2": MIXED,
}
MARKER = "ascendc_task_type"


class _Declaration(NamedTuple):
    at: int
    cores: Cores
    is_for_key: bool


def declared(tokens: Tokens, tiling_key: int | None) -> dict[str, Cores | None]:
    """Maps each entry's unqualified name to its cores, or to None if they are to be deduced."""
    entries = entry_bodies(tokens)
    found = [declaration for at in tokens.positions(MARKER) if (declaration := _read(tokens, at, tiling_key or 0))]
    shared = [each for each in found if not any(each.at in entry.body for entry in entries)]
    chosen: dict[str, Cores | None] = {}
    for entry in entries:
        # A key's type overrides the default, and the entry's own overrides one from outside the entries.
        own = [each for each in found if each.at in entry.body]
        best = max([*own, *shared], key=lambda each: each.is_for_key, default=None)
        if best and chosen.get(entry.name) not in (None, best.cores):
            raise BuildError(
                f"{tokens.location(best.at)}: another entry is named {entry.name} too, and has a different task type. "
                "Rename one of them."
            )
        chosen[entry.name] = best.cores if best else chosen.get(entry.name)
    return chosen


def _read(tokens: Tokens, at: int, tiling_key: int) -> _Declaration | None:
    """Returns None for another key's declaration, and for a mistake that the compiler reports."""
    name, *keys = split(tokens.words[at + 2 : matching(tokens.words, at + 1)], ",") or [[]]
    if not name or (cores := _BY_NAME.get(name[-1])) is None:
        return None
    key = markers.key_value(keys[0]) if keys else tiling_key
    if isinstance(key, str) and cores.cube:
        raise BuildError(f"{tokens.location(at)}: KERNEL_TASK_TYPE takes a number as its key, not {key}. Write it out.")
    return _Declaration(at, cores, bool(keys)) if key == tiling_key else None
