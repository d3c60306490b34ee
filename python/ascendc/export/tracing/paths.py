"""Runs a function once for each way through its branches, and merges the results into one list of checks and values."""

import contextvars
import dis
import functools
import linecache
import re
import sysconfig
import traceback
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import torch

import ascendc
from ascendc._paths import OPS
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing.expressions import Bounds, Expression

MAX_PATHS, _MAX_BRANCHES = 400, 100
_LIBRARIES = tuple(f"{Path(module.__file__ or '').parent}/" for module in (ascendc, torch))
_PLACEHOLDER = re.compile(r"⟦(\d+)⟧")


class Untranslatable(BaseException):
    """C++ cannot do this. It is no Exception, so that the op's own `except` does not swallow it."""

    remedy = ""  # If the usual ones would not help.


class NotOneLaunch(Untranslatable):
    """The op does more on the device than one launch, which is all that an op of a project can do."""


class TilesAMatmul(Untranslatable):
    remedy = (
        "Write this op as an operator project, starting from `msopgen gen`. Its tiling function gets the same tiling "
        "from MultiCoreMatmulTiling"
    )


class TooManyPaths(Exception):
    pass


class Refusal(NamedTuple):
    """The Python raises an error."""

    message: tuple[str | Expression, ...]


class Gap(NamedTuple):
    """The Python does something that was not translated."""

    reason: str
    place: str = ""
    code: str = ""
    is_extra_work: bool = False
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}" if self.place else self.reason


@dataclass(frozen=True)
class NoLaunch:
    """The Python returns without launching."""


Exit = Refusal | Gap | NoLaunch
Values = Mapping[Hashable, Expression]


class Program(NamedTuple):
    exits: tuple[tuple[Expression, Exit], ...]  # The first whose condition holds ends the call.
    values: Values | None  # The results otherwise. None if every call takes an exit.

    @property
    def gaps(self) -> list[Gap]:
        return [ending for _, ending in self.exits if isinstance(ending, Gap)]


@dataclass
class Session:
    """What the paths of one op share."""

    names: dict[Expression, str] = field(default_factory=dict)  # The Python variable that first held each.
    compared: dict[Expression, dict[Any, None]] = field(default_factory=dict)  # The constants that each was tested for.
    printed: list[Expression] = field(default_factory=list)


class Run:
    """One way through the branches. It follows `forced`, and takes the first side of each branch after those."""

    def __init__(self, session: Session, forced: Sequence[bool]) -> None:
        self.session, self._forced = session, forced
        self.branches: list[tuple[Expression, bool]] = []
        self._known = {ex.TRUE: True, ex.FALSE: False}
        self._bounds: dict[Expression, Bounds] = {}
        self._texts: dict[Expression, Expression] = {}

    def bounds(self, value: Expression) -> Bounds:
        return self._bounds.get(value, value.bounds)

    def decide(self, condition: Expression) -> bool:
        if (known := self._implied(condition)) is not None:
            return known
        if (depth := len(self.branches)) >= _MAX_BRANCHES:
            raise TooManyPaths
        taken = self._forced[depth] if depth < len(self._forced) else True
        self.branches.append((condition, taken))
        self._known[condition], self._known[ex.negation(condition)] = taken, not taken
        self._learn(condition if taken else ex.negation(condition))
        return taken

    def _implied(self, condition: Expression) -> bool | None:
        if condition in self._known or condition.op not in ("==", "!=", "<", "<=", ">", ">="):
            return self._known.get(condition)
        left, right = condition.operands
        if left.kind == "int":
            return ex.compare_bounds(condition.op, self.bounds(left), self.bounds(right))
        return (
            (self._texts[left] is right) == (condition.op == "==")
            if left in self._texts and right.is_constant
            else None
        )

    def _learn(self, fact: Expression) -> None:
        if len(fact.operands) != 2 or not fact.operands[1].is_constant:
            return
        left, value = fact.operands[0], fact.operands[1].value
        if fact.op == "==":
            self.session.compared.setdefault(left, {})[value] = None
        if left.kind == "text" and fact.op == "==":
            self._texts[left] = fact.operands[1]
        elif left.kind == "int":
            low, high = self.bounds(left)
            self._bounds[left] = {
                "==": (value, value),
                "!=": (low + (low == value), high - (high == value)),
                "<": (low, value - 1),
                "<=": (low, value),
                ">": (value + 1, high),
                ">=": (value, high),
            }.get(fact.op, (low, high))


current: contextvars.ContextVar[Run] = contextvars.ContextVar("run")


def decide(condition: Expression) -> bool:
    return current.get().decide(condition)


def placeholder(value: Expression) -> str:
    """Stands for a value in an error's text, until C++ prints the real one."""
    printed = current.get().session.printed
    if value not in printed:
        printed.append(value)
    return f"⟦{printed.index(value)}⟧"


def holds_placeholder(text: object) -> bool:
    return isinstance(text, str) and bool(_PLACEHOLDER.search(text))


def explore(session: Session, function: Callable[[], Values | Exit], symbols: Mapping[str, Expression]) -> Program:
    """`symbols` gives the expression that each piece of an error's text, such as a dtype's name, stands for."""
    count = 0

    def follow(forced: list[bool]) -> Program:
        nonlocal count
        if (count := count + 1) > MAX_PATHS:
            raise TooManyPaths
        run = Run(session, forced)
        result = _outcome(run, function, symbols)
        program = Program(((ex.TRUE, result),), None) if isinstance(result, Exit) else Program((), result)
        for depth in reversed(range(len(forced), len(run.branches))):
            other = follow([*(taken for _, taken in run.branches[:depth]), False])
            program = merge(run.branches[depth][0], program, other)
        return program

    return follow([])


def merge(condition: Expression, first: Program, second: Program) -> Program:
    """The program that is `first` if the condition holds, and `second` otherwise."""
    if second.values is None and first.values is not None:
        return merge(ex.negation(condition), second, first)
    start = _shared(first.exits, second.exits)
    end = _shared(first.exits[start:][::-1], second.exits[start:][::-1])
    # No call for which the condition holds gets past the exits of a `first` that has no values.
    otherwise = ex.TRUE if first.values is None and not end else ex.negation(condition)
    exits = (
        *first.exits[:start],
        *((ex.both(condition, test), exit) for test, exit in first.exits[start : len(first.exits) - end]),
        *((ex.both(otherwise, test), exit) for test, exit in second.exits[start : len(second.exits) - end]),
        *first.exits[len(first.exits) - end :],
    )
    if first.values is None or second.values is None:
        return Program(exits, second.values)
    a, b = {**second.values, **first.values}, {**first.values, **second.values}  # A missing value is never read.
    return Program(exits, {key: ex.select(condition, a[key], b[key]) for key in b})


def _shared(first: Sequence[object], second: Sequence[object]) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def _outcome(run: Run, function: Callable[[], Values | Exit], symbols: Mapping[str, Expression]) -> Values | Exit:
    token = current.set(run)
    try:
        return function()
    except TooManyPaths:
        raise
    except Untranslatable as error:
        return _gap(str(error), error)
    except Exception as error:
        if not _is_deliberate(error):
            return _gap(f"tracing it raised {type(error).__name__}: {_PLACEHOLDER.sub('...', str(error))}", error)
        text = str(error) or f"The check `{_gap('', error).code}` failed."
        for word, value in symbols.items():
            text = re.sub(rf"{re.escape(word)}\b", placeholder(value), text)
        pieces = enumerate(_PLACEHOLDER.split(text))
        return Refusal(tuple(run.session.printed[int(piece)] if at % 2 else piece for at, piece in pieces if piece))
    finally:
        current.reset(token)


def _is_deliberate(error: Exception) -> bool:
    """Whether real arguments would raise it too. Any other error may be due to the symbolic ones."""
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    if is_users(frame.f_code.co_filename) and dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS":
        return True
    return isinstance(error, ValueError | IndexError | KeyError | ArithmeticError)


def _gap(reason: str, error: BaseException) -> Gap:
    place, code = place_in(traceback.walk_tb(error.__traceback__))
    return Gap(
        reason, place, code, isinstance(error, NotOneLaunch), error.remedy if isinstance(error, Untranslatable) else ""
    )


def place_in(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, str]:
    """The innermost line of the op's own code, and its text."""
    for frame, line in reversed(list(frames)):
        if is_users(file := frame.f_code.co_filename):
            return f"{Path(file).name}:{line}", linecache.getline(file, line).strip()
    return "", ""


@functools.cache
def is_users(file: str) -> bool:
    if file.startswith(f"{OPS}/"):
        return True
    is_standard = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    return not (is_standard or file.startswith((*_LIBRARIES, "<")))
