"""Stand-ins for Python's numbers and strings. Arithmetic on one builds an expression, and testing one is a branch."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing import paths
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.paths import Untranslatable, decide

MAX_RANK = 8  # Of a shape whose sizes Python goes through one by one.
_MAX_CHOICES = 64
_LINEAR = ("constant", "+", "-", "negative")


class Symbolic:
    python_type: Any  # That of the value which it stands for.

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    def __format__(self, _: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return paths.placeholder(self.expression)

    def __hash__(self) -> NoReturn:
        raise Untranslatable("it uses a size or an attribute as a key")


class Text(Symbolic):
    python_type = str
    __hash__ = Symbolic.__hash__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str | Text):
            return False
        return decide(
            ex.compare("==", self.expression, other.expression if isinstance(other, Text) else ex.constant(other))
        )

    def __bool__(self) -> bool:
        return self != ""


def expression_of(value: Any, kind: str | None = None) -> Expression:
    """Converts as Python would, if `kind` is wider than the value's."""
    if isinstance(value, Number):
        found = value.expression
    elif isinstance(value, int) and not ex.INT64[0] <= value <= ex.INT64[1] and kind != "float":
        raise Untranslatable(f"it computes with {value}, which does not fit in 64 bits")
    elif isinstance(value, int | float):
        found = ex.constant(value if type(value) is bool else int(value) if isinstance(value, int) else float(value))
    else:
        raise TypeError(f"expected a number, but got {type(value).__name__}")
    if kind in (None, found.kind):
        return found
    if found.kind == "float":
        raise TypeError("expected an integer, but got a float")
    if found.is_constant:
        return ex.constant(float(found.value) if kind == "float" else int(found.value))
    cast = "static_cast<double>" if kind == "float" else "static_cast<int64_t>"
    return ex.node(cast, kind or "", found, bounds=found.bounds)


def number(expression: Expression) -> Any:
    return expression.value if expression.is_constant else Number(expression)


def _alike(*values: Any) -> list[Expression]:
    is_real = any(isinstance(each, float) or getattr(each, "python_type", None) is float for each in values)
    return [expression_of(value, "float" if is_real else "int") for value in values]


def _arithmetic(op: str, a: Any, b: Any) -> Any:
    left, right = _alike(a, b)
    if left.kind == "float":
        return Number(ex.node(op, "float", left, right))
    low, high = ex.exact_bounds(op, left, right)
    overflows = ex.node(
        {"+": "SumOverflows", "-": "DifferenceOverflows", "*": "ProductOverflows"}[op], "bool", left, right
    )
    if (low < ex.INT64[0] or high > ex.INT64[1]) and decide(overflows):
        raise OverflowError("An integer does not fit in 64 bits.")
    return number(ex.arithmetic(op, left, right))


def _divide(op: str, a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError("Division by zero.")
    if op == "/":
        return Number(ex.node("/", "float", expression_of(a, "float"), expression_of(b, "float")))
    left, right = _alike(a, b)
    if left.kind == "float":
        raise Untranslatable(f"it applies {op} to a float")
    if op == "//" and a == ex.INT64[0] and b == -1:
        raise OverflowError("An integer does not fit in 64 bits.")
    return number((ex.floor_divide if op == "//" else ex.remainder)(left, right))


def _bitwise(op: str, a: Any, b: Any) -> Any:
    left, right = expression_of(a), expression_of(b)
    if left.kind == right.kind == "bool":
        return number(
            ex.node("!=", "bool", left, right) if op == "^" else (ex.both if op == "&" else ex.either)(left, right)
        )
    left, right = expression_of(a, "int"), expression_of(b, "int")
    bits = max(map(abs, ex.hull(left, right))).bit_length()
    natural = [each.bounds[1] for each in (left, right) if each.bounds[0] >= 0]
    bounds = (0, min(natural)) if op == "&" and natural else (0 if len(natural) == 2 else -(2**bits), 2**bits - 1)
    return Number(ex.node(op, "int", left, right, bounds=bounds))


def _power(a: Any, b: Any) -> Any:
    if _alike(a, b)[0].kind == "float" or b < 0:
        if a == 0 and b < 0:
            raise ZeroDivisionError("Zero has no negative power.")
        if a < 0 and not (isinstance(b, int | float) and b == int(b)):
            raise ValueError("A negative number has no fractional power.")
        return Number(ex.node("std::pow", "float", expression_of(a, "float"), expression_of(b, "float")))
    return _shift(1, b) if isinstance(a, int) and a == 2 else math.prod([a] * b.__index__())


def _shift(a: Any, count: Any, *, is_left: bool = True) -> Any:
    if count < 0 or count > 62:
        raise ValueError("A shift must be by 0 to 62 bits.")
    if isinstance(count, Number):
        factor = Number(ex.node("PowerOfTwo", "int", expression_of(count, "int"), bounds=(1, 2**62)))
    else:
        factor = 1 << count
    return a * factor if is_left else a // factor


def _compare(op: str, a: Any, b: Any) -> Any:
    left, right = _alike(a, b)
    if left.op == "symbol" and left.kind == "float" and right.is_constant:
        # The attribute has been rounded to a float, so 0.1 must be rounded too if it is to equal 0.1.
        right = right if right.value.is_integer() else ex.node("static_cast<float>", "float", right)
    return number(ex.compare(op, left, right))


def _operator(function: Callable[..., Any], *first: str, is_reflected: bool = False) -> Any:
    def apply(self: "Number", other: Any) -> Any:
        if not isinstance(other, int | float | Number):
            if type(other).__module__ == "numpy":
                raise Untranslatable("it computes with NumPy")
            return NotImplemented
        return function(*first, *((other, self) if is_reflected else (self, other)))

    return apply


def _pair(function: Callable[..., Any], *first: str) -> tuple[Any, Any]:
    return _operator(function, *first), _operator(function, *first, is_reflected=True)


class Number(Symbolic):
    __hash__ = Symbolic.__hash__
    __add__, __radd__ = _pair(_arithmetic, "+")
    __sub__, __rsub__ = _pair(_arithmetic, "-")
    __mul__, __rmul__ = _pair(_arithmetic, "*")
    __truediv__, __rtruediv__ = _pair(_divide, "/")
    __floordiv__, __rfloordiv__ = _pair(_divide, "//")
    __mod__, __rmod__ = _pair(_divide, "%")
    __divmod__, __rdivmod__ = _pair(lambda a, b: (a // b, a % b))
    __and__, __rand__ = _pair(_bitwise, "&")
    __or__, __ror__ = _pair(_bitwise, "|")
    __xor__, __rxor__ = _pair(_bitwise, "^")
    __pow__, __rpow__ = _pair(_power)
    __lshift__, __rlshift__ = _pair(_shift)
    __rshift__, __rrshift__ = _pair(lambda a, b: _shift(a, b, is_left=False))
    __eq__, __ne__ = _operator(_compare, "=="), _operator(_compare, "!=")
    __lt__, __le__ = _operator(_compare, "<"), _operator(_compare, "<=")
    __gt__, __ge__ = _operator(_compare, ">"), _operator(_compare, ">=")

    def __init__(self, expression: Expression) -> None:
        super().__init__(expression)
        self.python_type = {"bool": bool, "int": int, "float": float}[expression.kind]

    def __bool__(self) -> bool:
        return decide(self.expression) if self.python_type is bool else bool(self != 0)

    def __neg__(self) -> Any:
        return Number(ex.node("negative", "float", self.expression)) if self.python_type is float else 0 - self

    def __pos__(self) -> Any:
        return self * 1

    def __invert__(self) -> Any:
        return -1 - self

    def __abs__(self) -> Any:
        if self.python_type is float:
            return Number(ex.node("std::fabs", "float", self.expression))
        return self if self.expression.bounds[0] >= 0 else extreme("max", [self, -self])

    def __float__(self) -> NoReturn:
        raise Untranslatable("it passes a size or an attribute to a function that has no C++ form")

    def __index__(self) -> int:
        if self.python_type is float:
            raise TypeError("expected an integer, but got a float")
        return self.one_of(())

    def one_of(self, candidates: Iterable[int]) -> int:
        """Makes a branch for each value. If there are too many, only the candidates get one."""
        run = paths.current.get()
        low, high = run.bounds(self.expression)
        likely = dict.fromkeys([*run.session.compared.get(self.expression, ()), *candidates])
        leaves = (each for each in ex.walk(self.expression) if each.kind != "shape" and each.op not in _LINEAR)
        if is_from_ranks := [each.op for each in leaves] == ["Rank"]:  # As in range(x.dim() - 1).
            likely = dict.fromkeys(range(low, low + MAX_RANK + 1) if -low < high else range(high - MAX_RANK, high + 1))
        for value in range(low, high + 1) if high - low < _MAX_CHOICES else likely:
            if self == value:
                return value
        if is_from_ranks:
            raise ValueError(f"A shape may have at most {MAX_RANK} dimensions.")
        raise Untranslatable("it needs the value of a size or an attribute, as a loop or a template argument does")

    def bit_length(self) -> Any:
        return Number(ex.node("BitLength", "int", expression_of(self, "int"), bounds=(0, 64)))

    def _rounded(self, function: str) -> Any:
        if self.python_type is not float:
            return number(expression_of(self, "int"))
        if not abs(self) < 2.0**63:
            raise OverflowError("A float does not fit in an integer of 64 bits.")
        return Number(ex.node("static_cast<int64_t>", "int", ex.node(function, "float", self.expression)))

    def __trunc__(self) -> Any:
        return self._rounded("std::trunc")

    def __floor__(self) -> Any:
        return self._rounded("std::floor")

    def __ceil__(self) -> Any:
        return self._rounded("std::ceil")

    def __round__(self) -> Any:
        return self._rounded("std::nearbyint")


def extreme(which: str, values: list[Any]) -> Any:
    """Python's `min` or `max`. Like it, std::min and std::max return the first of two values that are unordered."""
    pick = min if which == "min" else max
    if len({getattr(value, "python_type", type(value)) for value in values}) > 1:
        return pick(values)  # The result's type depends on which it is, so this has to be a branch.
    result, *others = _alike(*values)
    for other in others:
        bounds = pick(result.bounds[0], other.bounds[0]), pick(result.bounds[1], other.bounds[1])
        result = ex.node(
            f"std::{which}<{'double' if other.kind == 'float' else 'int64_t'}>",
            other.kind,
            result,
            other,
            bounds=bounds,
        )
    return Number(result)


def real_function(name: str, value: Number) -> Number:
    """A function of the `math` module."""
    if (name == "sqrt" and value < 0) or (name.startswith("log") and value <= 0):
        raise ValueError(f"{value} is outside the domain of {name}.")
    return Number(ex.node(f"std::{name}", "float", expression_of(value, "float")))
