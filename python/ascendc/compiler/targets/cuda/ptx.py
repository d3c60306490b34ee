"""A minimal control-flow and data-flow analysis of PTX text, with one graph node for each line."""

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
    """A PTX module. The methods analyse only its entry, and `called` is the text of its other functions."""

    def __init__(self, ptx: str) -> None:
        self.called, self.lines = "".join(_FUNCTION.findall(ptx)), ptx.splitlines()
        self._entry_lines = _FUNCTION.sub(lambda match: "\n" * match[0].count("\n"), ptx).splitlines()
        self.has_computed_jumps = "brx." in ptx  # The graph has no edges for these.
        labels = {found[1]: index for index, line in enumerate(self._entry_lines) if (found := _LABEL.match(line))}
        self._following: _Edges = collections.defaultdict(list)
        self._preceding: _Edges = collections.defaultdict(list)
        self._assignments = collections.defaultdict[str, dict[int, Assignment]](dict)
        for index, line in enumerate(self._entry_lines):
            jump = _JUMP.match(line)
            onward = [index + 1] if not jump or jump[1] else []
            for target in [*onward, labels[jump[2]]] if jump and jump[2] else onward:
                self._following[index].append(target)
                self._preceding[target].append(index)
            if found := _ASSIGNMENT.match(line):
                for register in _REGISTER.findall(found[3]):
                    self._assignments[register][index] = Assignment(index, "" if found[1] else found[2], found[4])

    def find(self, text: str) -> list[int]:
        return [index for index, line in enumerate(self._entry_lines) if text in line]

    def reachable(self, starts: Iterable[int], stops: Container[int] = ()) -> set[int]:
        """The lines that can run from any of `starts` on. A path ends at a line in `stops`."""
        return _walk(self._following, starts, stops)

    def origin(self, register: str, line: int) -> Assignment | None:
        """The assignment whose value the register has on that line, or None unless there is exactly one."""
        assignments = self._assignments[register]
        reaching = set(assignments)
        if len(reaching) > 1:
            reaching &= _walk(self._preceding, self._preceding[line], assignments)
        return assignments[reaching.pop()] if len(reaching) == 1 else None

    def branches_on(self, source: re.Pattern[str]) -> bool:
        """Whether a jump can depend on the result of an instruction that matches `source`."""
        definitions = {
            register: [self.lines[index] for index in lines] for register, lines in self._assignments.items()
        }
        affected = {register for register, lines in definitions.items() if any(map(source.search, lines))}
        read = {register: set(_REGISTER.findall(" ".join(lines))) for register, lines in definitions.items()}
        while more := {register for register in read.keys() - affected if read[register] & affected}:
            affected |= more
        return any(affected.intersection(_REGISTER.findall(line)) for line in self._entry_lines if _JUMP.match(line))

    def constant(self, operand: str, line: int) -> int | None:
        if (origin := self.origin(operand, line)) and origin.instruction.startswith("mov."):
            return self.constant(origin.operands, origin.line)
        return int(operand) if re.fullmatch(r"-?\d+", operand) else None


def _walk(edges: _Edges, starts: Iterable[int], stops: Container[int]) -> set[int]:
    pending, seen = list(starts), set[int]()
    while pending:
        if (index := pending.pop()) not in seen:
            seen.add(index)
            pending += [] if index in stops else edges[index]
    return seen
