"""The little that is needed to follow values and jumps through PTX."""

import collections
import re
from collections.abc import Container, Iterable
from typing import NamedTuple

_Edges = dict[int, list[int]]

_LABEL = re.compile(r"(\$\w+):")
_JUMP = re.compile(r"\s*(@\S+\s+)?(?:bra(?:\.uni)?\s+(\$\w+)|ret);")
_ASSIGNMENT = re.compile(r"\s*(@\S+\s+)?([\w.]+)\s+(%[\w|%]+|\{[^}]*\}),\s*([^;]*);")
_REGISTER = re.compile(r"%\w+")
_FUNCTION = re.compile(r"^(?:\.\w+ )?\.func[^;{]*^\{.*?^\}", re.M | re.S)


class Assignment(NamedTuple):
    line: int
    instruction: str
    operands: str


class Listing:
    """A module's lines. `called` is the text of every function but the entry, which nothing else here reads."""

    def __init__(self, ptx: str) -> None:
        self.called, self.lines = "".join(_FUNCTION.findall(ptx)), ptx.splitlines()
        self._own = _FUNCTION.sub(lambda it: "\n" * it[0].count("\n"), ptx).splitlines()
        self.has_computed_jumps = "brx." in ptx  # Nor does anything follow those.
        labels = {found[1]: at for at, line in enumerate(self._own) if (found := _LABEL.match(line))}
        self._following: _Edges = collections.defaultdict(list)
        self._preceding: _Edges = collections.defaultdict(list)
        self._assignments = collections.defaultdict[str, dict[int, Assignment]](dict)
        for at, line in enumerate(self._own):
            jump = _JUMP.match(line)
            onward = [at + 1] if not jump or jump[1] else []
            for target in [*onward, labels[jump[2]]] if jump and jump[2] else onward:
                self._following[at].append(target)
                self._preceding[target].append(at)
            if found := _ASSIGNMENT.match(line):
                for register in _REGISTER.findall(found[3]):
                    self._assignments[register][at] = Assignment(at, "" if found[1] else found[2], found[4])

    def find(self, text: str) -> list[int]:
        return [at for at, line in enumerate(self._own) if text in line]

    def reachable(self, starts: Iterable[int], last: Container[int] = ()) -> set[int]:
        """A path ends at a line in `last`."""
        return _walk(self._following, starts, last)

    def origin(self, register: str, line: int) -> Assignment | None:
        """What gave the register the value that it has on that line, if it is always the same."""
        assignments = self._assignments[register]
        reaching = set(assignments)
        if len(reaching) > 1:
            reaching &= _walk(self._preceding, self._preceding[line], assignments)
        return assignments[reaching.pop()] if len(reaching) == 1 else None

    def branches_on(self, source: re.Pattern[str]) -> bool:
        """Whether the result of a line that matches can decide a jump."""
        inputs = {
            register: [self.lines[at] for at in assignments] for register, assignments in self._assignments.items()
        }
        affected = {register for register, lines in inputs.items() if any(map(source.search, lines))}
        read = {register: set(_REGISTER.findall(" ".join(lines))) for register, lines in inputs.items()}
        while more := {register for register in read.keys() - affected if read[register] & affected}:
            affected |= more
        return any(affected.intersection(_REGISTER.findall(line)) for line in self._own if _JUMP.match(line))

    def constant(self, operand: str, line: int) -> int | None:
        if (origin := self.origin(operand, line)) and origin.instruction.startswith("mov."):
            return self.constant(origin.operands, origin.line)
        return int(operand) if re.fullmatch(r"-?\d+", operand) else None


def _walk(edges: _Edges, starts: Iterable[int], last: Container[int]) -> set[int]:
    waiting, seen = list(starts), set[int]()
    while waiting:
        if (at := waiting.pop()) not in seen:
            seen.add(at)
            waiting += [] if at in last else edges[at]
    return seen
