"""A stand-in for a shape, or for any list or tuple of integers, whose length may be unknown."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.paths import Untranslatable
from ascendc.export.tracing.scalars import MAX_RANK, Number, Symbolic, expression_of, number

_LENGTHS = (0, 2**31)


class Shape(Symbolic):
    __hash__ = Symbolic.__hash__

    def __init__(self, expression: Expression, python_type: type = tuple) -> None:
        super().__init__(expression)
        self.python_type = python_type

    def length(self) -> Any:
        if self.expression.op == "{}":
            return len(self.expression.operands)
        return Number(ex.node("Rank", "int", self.expression, bounds=_LENGTHS))

    def numel(self) -> Any:
        if self.expression.op == "{}":
            return math.prod(map(number, self.expression.operands))
        is_of_a_tensor = self.expression.op == "symbol" or self.expression.op == "Slice"
        bounds = ex.SIZES if is_of_a_tensor and self.expression.bounds == ex.SIZES else ex.INT64
        return Number(ex.node("Product", "int", self.expression, bounds=bounds))

    def __len__(self) -> int:
        if self.length() > MAX_RANK:
            raise ValueError(f"A shape may have at most {MAX_RANK} dimensions, but got {self}.")
        return self.length().__index__()

    def __bool__(self) -> bool:
        return bool(self.length() != 0)

    def __iter__(self) -> Iterator[Any]:
        return iter([self[index] for index in range(len(self))])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            if index.step is not None:
                return self.python_type(self)[index]
            if self.expression.op == "{}" and not any(isinstance(end, Number) for end in (index.start, index.stop)):
                return Shape(_listed(self.expression.operands[index]), self.python_type)
            ends = [0 if index.start is None else index.start, *([] if index.stop is None else [index.stop])]
            operands = (expression_of(end, "int") for end in ends)
            return Shape(
                ex.node("Slice", "shape", self.expression, *operands, bounds=self.expression.bounds), self.python_type
            )
        self.check_index(index)
        if self.expression.op == "{}" and isinstance(index, int):
            return number(self.expression.operands[index])
        return Number(
            ex.node("Dim", "int", self.expression, expression_of(index, "int"), bounds=self.expression.bounds)
        )

    def check_index(self, index: Any) -> None:
        length = self.length()
        if isinstance(index, int):
            is_outside = length < (index + 1 if index >= 0 else -index)
        else:
            is_outside = (index >= length) | (index < -length)
        if is_outside:
            raise IndexError(f"The shape {self} has no dimension {index}.")

    def after(self, index: Any) -> "Shape":
        """The sizes behind that one. A slice would start again from the front if the index is -1."""
        self.check_index(index)
        if isinstance(index, int):
            return shape_of(()) if index == -1 else self[index + 1 :]
        return self[index:][1:]

    def __eq__(self, other: object) -> Any:
        kind = other.python_type if isinstance(other, Shape) else type(other)
        if not issubclass(kind, self.python_type):
            return False
        return number(ex.compare("==", self.expression, shape_of(other).expression))

    def __ne__(self, other: object) -> Any:
        return number(ex.negation(expression_of(self == other)))

    def __add__(self, other: Any) -> "Shape":
        return joined([self, other], self.python_type)

    def __radd__(self, other: Any) -> "Shape":
        return joined([other, self], self.python_type)

    # These change a list in place.

    def __iadd__(self, other: Any) -> "Shape":
        if self.python_type is not list:
            return self + other
        self.extend(other)
        return self

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            raise Untranslatable("it assigns to a slice of a shape")
        self._become(self[:index], [value], self.after(index))

    def __delitem__(self, index: Any) -> None:
        self._become(self[:index], self.after(index))

    def pop(self, index: Any = -1) -> Any:
        value = self[index]
        del self[index]
        return value

    def insert(self, index: Any, value: Any) -> None:
        self._become(self[:index], [value], self[index:])

    def append(self, value: Any) -> None:
        self._become(self, [value])

    def extend(self, values: Any) -> None:
        self._become(self, values)

    def _become(self, *parts: Any) -> None:
        if self.python_type is not list:
            raise TypeError("a tuple cannot be changed")
        self.expression = joined(parts, list).expression


def _listed(items: Sequence[Expression]) -> Expression:
    return ex.node("{}", "shape", *items, bounds=ex.hull(*items))


def shape_of(sizes: Any) -> Shape:
    return Shape(
        sizes.expression if isinstance(sizes, Shape) else _listed([expression_of(size, "int") for size in sizes])
    )


def joined(parts: Sequence[Any], python_type: type = tuple) -> Shape:
    result = _listed([])
    for part in (shape_of(part).expression for part in parts):
        if result.op == part.op == "{}":
            result = _listed([*result.operands, *part.operands])
        elif result is _listed([]):
            result = part
        elif part is not _listed([]):
            result = ex.node("Concat", "shape", result, part, bounds=ex.hull(result, part))
    return Shape(result, python_type)


def repeated(sizes: Sequence[Any], count: Number) -> Shape:
    items = shape_of(sizes).expression
    return Shape(ex.node("Repeat", "shape", items, expression_of(count, "int"), bounds=items.bounds), type(sizes))
