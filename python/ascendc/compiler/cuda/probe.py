"""Reads what a kernel needs from the PTX of its probe, a build in which the language's primitives do nothing."""

import re
from typing import NamedTuple

PIPE = 1 << 10  # The cell that holds the live TPipe.

_INSTRUCTION = r"^\s*(?:@\S+\s+)?"
# With no state space, an access may be to anything.
_SIDE_EFFECT = re.compile(
    _INSTRUCTION + r"(?:st\.(?!local|param|shared)|trap|atom\.|red\.|ld\.volatile)(?!.*// ascendc:)|^\.extern \.func",
    re.M,
)
_LOAD = re.compile(_INSTRUCTION + r"ld\.(?!local|param|const)", re.M)
_LABEL = re.compile(r"(\$\w+):")
_JUMP = re.compile(r"\s*(@\S+\s+)?(?:bra(?:\.uni)?\s+(\$\w+)|ret);")
_FUNCTION = re.compile(r"^(?:\.\w+ )?\.func[^;{]*^\{.*?^\}", re.M | re.S)
_DATA, _FOOTPRINT = "// ascendc: data", "// ascendc: footprint"


class Needs(NamedTuple):
    scalar_thread: bool  # Its scalar code has side effects, so only one thread may run it.
    resident_blocks: bool
    is_measurable: bool  # Its use of UB follows from its arguments, so running the probe finds it.
    cells: int  # One bit for each piece of the core's state that it changes.


def read(ptx: str) -> Needs:
    has_effects = "// ascendc: exposes" in ptx or bool(_SIDE_EFFECT.search(ptx))
    cells = sum(1 << number for number in set(map(int, re.findall(r"// ascendc: sets (\d+)", ptx))))
    if "st.shared" in ptx:  # That is where the stand-in for GetTPipePtr() lies.
        cells |= PIPE
    is_measurable = not (has_effects or cells & PIPE or _LOAD.search(ptx) or _reserves_after_reading(ptx))
    return Needs(has_effects, "// ascendc: waits" in ptx, is_measurable, cells)


def _reserves_after_reading(ptx: str) -> bool:
    """A run of the probe ends where it would read data, so it would miss such a buffer."""
    lines = ptx.splitlines()
    labels = {found[1]: at for at, line in enumerate(lines) if (found := _LABEL.match(line))}
    starts, seen = [at for at, line in enumerate(lines) if _DATA in line], set[int]()
    called = "".join(_FUNCTION.findall(ptx))
    if starts and (_DATA in called or _FOOTPRINT in called or "brx." in ptx):  # The walk below follows neither.
        return _FOOTPRINT in ptx
    while starts:
        at = starts.pop()
        while at < len(lines) and at not in seen:
            seen.add(at)
            if jump := _JUMP.match(lines[at]):
                starts += [labels[jump[2]]] if jump[2] else []
                if not jump[1]:
                    break
            at += 1
    return any(_FOOTPRINT in lines[at] for at in seen)
