"""Expressions over sizes and attributes. Equal ones are one object, and each integer knows its range.

Every expression has a value for all inputs: a division by zero, or a size past the rank, is 0. Tracing records a check
before each such case, so C++ may compute an expression outside the branch that needs it.
"""

import functools
import itertools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

Bounds = tuple[int, int]
INT64: Bounds = (-(2**63), 2**63 - 1)
SIZES: Bounds = (0, 2**48)  # No memory holds a larger tensor.
_KINDS = {bool: "bool", int: "int", float: "float", str: "text", torch.dtype: "dtype"}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@dataclass(frozen=True, eq=False)
class Expression:
    op: str  # "constant", "symbol", or a C++ operator or function.
    kind: str  # "shape", or one of _KINDS.
    operands: tuple["Expression", ...] = ()
    value: Any = None  # A constant's value, or a symbol's name.
    bounds: Bounds = INT64  # Of an integer, or of a shape's items.

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"


_interned = functools.lru_cache(maxsize=None, typed=True)(Expression)


def node(op: str, kind: str, *operands: Expression, bounds: Bounds = INT64) -> Expression:
    clamped = (0, 1) if kind == "bool" else (max(bounds[0], INT64[0]), min(bounds[1], INT64[1]))
    return _interned(op, kind, operands, None, clamped)


def constant(value: Any) -> Expression:
    return _constant(value, repr(value))


@functools.cache
def _constant(value: Any, _: str) -> Expression:
    """The text tells 1 from True, and 0.0 from -0.0."""
    bounds = (int(value), int(value)) if isinstance(value, int) else INT64
    return Expression("constant", _KINDS[type(value)], (), value, bounds)


def symbol(name: str, kind: str, bounds: Bounds = INT64) -> Expression:
    return _interned("symbol", kind, (), name, (0, 1) if kind == "bool" else bounds)


TRUE, FALSE, ZERO, ONE = map(constant, (True, False, 0, 1))


def walk(*roots: Expression) -> Iterator[Expression]:
    """Yields each expression under the roots once."""
    pending, seen = list(roots), set(roots)
    for expression in pending:
        yield expression
        new = [operand for operand in dict.fromkeys(expression.operands) if operand not in seen]
        seen.update(new)
        pending += new


def hull(*expressions: Expression) -> Bounds:
    bounds = [each.bounds for each in expressions] or [(0, 0)]
    return min(low for low, _ in bounds), max(high for _, high in bounds)


def exact_bounds(op: str, left: Expression, right: Expression) -> Bounds:
    """The range of a sum, difference or product in Python, where it cannot overflow."""
    corners = list(itertools.starmap(_ARITHMETIC[op], itertools.product(left.bounds, right.bounds)))
    return min(corners), max(corners)


def arithmetic(op: str, left: Expression, right: Expression) -> Expression:
    """Adds, subtracts or multiplies integers."""
    neutral = ONE if op == "*" else ZERO
    if right is neutral:
        return left
    if left is neutral and op != "-":
        return right
    if left.is_constant and right.is_constant:
        return constant(_ARITHMETIC[op](left.value, right.value))
    if left is ZERO and op == "-":
        return _negative(right)
    return node(op, "int", left, right, bounds=exact_bounds(op, left, right))


def _negative(value: Expression) -> Expression:
    bounds = (-value.bounds[1], -value.bounds[0])
    match value.op, value.operands:
        case "negative", (inner,):
            return inner
        case "*", (factor, other) if factor.is_constant:
            return arithmetic("*", constant(-factor.value), other)
        case "FloorDiv", (top, bottom) if top.bounds[0] > INT64[0]:  # As in -(-a // b).
            return node("CeilDiv", "int", arithmetic("-", ZERO, top), bottom, bounds=bounds)
    return node("negative", "int", value, bounds=bounds)


def floor_divide(top: Expression, bottom: Expression) -> Expression:
    if bottom is ONE:
        return top
    if bottom.bounds[0] > 0:
        corners = [a // b for a in top.bounds for b in bottom.bounds]
        return node("/" if top.bounds[0] >= 0 else "FloorDiv", "int", top, bottom, bounds=(min(corners), max(corners)))
    largest = max(map(abs, top.bounds))
    return node("FloorDiv", "int", top, bottom, bounds=(0 if hull(top, bottom)[0] >= 0 else -largest, largest))


def remainder(top: Expression, bottom: Expression) -> Expression:
    is_plain = top.bounds[0] >= 0 and bottom.bounds[0] > 0
    bounds = min(0, bottom.bounds[0] + 1), max(0, bottom.bounds[1] - 1)
    return node("%" if is_plain else "FloorMod", "int", top, bottom, bounds=bounds)


def compare(op: str, left: Expression, right: Expression) -> Expression:
    if left.kind == "int" and (known := compare_bounds(op, left.bounds, right.bounds)) is not None:
        return constant(known)
    if left is right and left.kind != "float":
        return constant(op in ("==", "<=", ">="))
    return node(op, "bool", left, right)


def compare_bounds(op: str, left: Bounds, right: Bounds) -> bool | None:
    """The result of comparing any two integers in these ranges, if it is always the same."""
    if op in ("==", "!="):
        if left[1] < right[0] or right[1] < left[0]:
            return op == "!="
        return op == "==" if len({*left, *right}) == 1 else None
    test = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}[op]
    results = {test(a, b) for a in left for b in right}
    return results.pop() if len(results) == 1 else None


def negation(condition: Expression) -> Expression:
    if condition.is_constant:
        return constant(not condition.value)
    if condition.op == "!":
        return condition.operands[0]
    # A comparison with a NaN is false both ways.
    if condition.op in ("==", "!=") or (condition.op in _OPPOSITES and condition.operands[0].kind != "float"):
        return node(_OPPOSITES[condition.op], "bool", *condition.operands)
    return node("!", "bool", condition)


def both(left: Expression, right: Expression) -> Expression:
    if left is TRUE or right is FALSE:
        return right
    return left if right is TRUE or left is FALSE else node("&&", "bool", left, right)


def either(left: Expression, right: Expression) -> Expression:
    if left is FALSE or right is TRUE:
        return right
    return left if right is FALSE or left is TRUE else node("||", "bool", left, right)


def select(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    if if_true is if_false:
        return if_true
    if {if_true, if_false} == {TRUE, FALSE}:
        return condition if if_true is TRUE else negation(condition)
    if if_false.op == "?" and if_false.operands[1] is if_true:
        return select(either(condition, if_false.operands[0]), if_true, if_false.operands[2])
    return node("?", if_true.kind, condition, if_true, if_false, bounds=hull(if_true, if_false))
