"""What a rewritten function calls in place of Python's own syntax and built-in functions."""

import functools
import math
import numbers
import sys
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any, NoReturn

import torch

import ascendc
from ascendc.export.tracing import launches, paths, rewriting, scalars, shapes, tensors
from ascendc.export.tracing.paths import NotOneLaunch, Untranslatable
from ascendc.export.tracing.scalars import Number, Symbolic, Text, expression_of, number
from ascendc.export.tracing.shapes import Shape
from ascendc.export.tracing.tensors import Tensor
from ascendc.launch.entry import Entry
from ascendc.launch.launcher import Launcher
from ascendc.launch.values import StructType
from ascendc.library._declaration import Op
from ascendc.library._project_op import ProjectOp

_FILLING = (torch.zeros, torch.ones, torch.full, torch.arange, torch.tensor, torch.rand, torch.randn)
_CACHED = type(functools.cache(len))


def call(function: Any, /, *parts: Any, **keywords: Any) -> Any:
    """Each of the parts is a sequence of positional arguments."""
    owner = getattr(function, "__self__", None)
    takes_sizes = function is torch.empty or (isinstance(owner, Tensor) and function.__name__ == "new_empty")
    if takes_sizes and any(isinstance(part, Shape) for part in parts):
        parts = ((shapes.joined(parts),),)
    arguments = [argument for part in parts for argument in part]
    if isinstance(owner, Entry) and function.__name__ == "of":
        return launches.Kernel(owner, *arguments, **keywords)
    if function is ascendc.platform or function is ascendc.workspace:
        return getattr(launches.recorder.get(), function.__name__)(*arguments, **keywords)
    if function is ascendc.matmul_tiling:
        raise paths.TilesAMatmul("it calls ascendc.matmul_tiling(), which is not translated to C++")
    if isinstance(function, StructType):
        return launches.StructValue(function, keywords)
    if launches.recorder.get().is_symbolic:
        if isinstance(function, Op | ProjectOp) or any(function is each for each in _FILLING):
            raise NotOneLaunch(f"it calls {getattr(function, '__name__', 'another op')}()")
        if function is torch.empty:
            return tensors.empty(*arguments, **keywords)
        if isinstance(owner, Mapping) and function.__name__ == "get" and isinstance(arguments[0], Symbolic):
            return next((owner[key] for key in owner if arguments[0] == key), *arguments[1:] or [None])
        if (replacement := _REPLACEMENTS.get(id(function))) and _holds_stand_in(arguments):
            return replacement(*arguments, **keywords)
    return _followed(function)(*arguments, **keywords)


def _followed(function: Any) -> Any:
    if isinstance(function, _CACHED):
        return _followed(function.__wrapped__) if _is_users(function.__wrapped__) else function
    if isinstance(function, MethodType) and _is_users(function.__func__):
        return MethodType(_followed(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return lambda *more, **named: call(function.func, function.args, more, **function.keywords | named)
    return rewriting.rewritten(function, sys.modules[__name__]) if _is_users(function) else function


def _is_users(function: Any) -> bool:
    return isinstance(function, FunctionType) and paths.is_users(function.__code__.co_filename)


def _holds_stand_in(value: Any) -> bool:
    return any(map(_holds_stand_in, value)) if isinstance(value, list | tuple) else isinstance(value, Symbolic | Tensor)


def display(is_list: bool, *parts: Any) -> Any:
    """A list or a tuple with a starred item."""
    kind = list if is_list else tuple
    sequences = [part if isinstance(part, Shape) else list(part) for part in parts]
    items = [item for part in sequences if isinstance(part, list) for item in part]
    if any(isinstance(part, Shape) for part in sequences) and all(_type(item) is int for item in items):
        return shapes.joined(sequences, kind)
    return kind(item for part in sequences for item in part)


def multiply(left: Any, right: Any) -> Any:
    if isinstance(left, list | tuple) and isinstance(right, Number) and all(_type(item) is int for item in left):
        return shapes.repeated(left, right)
    return left * right


def item(container: Any, key: Any) -> Any:
    if isinstance(container, Entry):
        return launches.Kernel(container)[key]
    if isinstance(container, Launcher):
        return launches.Kernel.like(container)[key]
    if isinstance(container, Mapping) and _holds_stand_in(key):
        for candidate in container:
            if key == candidate:
                return container[candidate]
        raise ValueError(f"Expected one of {', '.join(map(repr, container))}, but got {key}.")
    return container[compared(key)]


def compared(value: Any) -> Any:
    if paths.holds_placeholder(value):
        raise Untranslatable("it depends on text that is made from a size or an attribute")
    return value


def searched(container: Any) -> Any:
    """A stand-in has no hash, so it is compared with each key."""
    return list(container) if isinstance(container, set | frozenset | Mapping) else compared(container)


def identity(value: Any) -> Any:
    return bool(value) if _type(value) is bool else value


def assigned(value: Any, pattern: Any) -> Any:
    """Notes the variables' names, for the C++. It also unpacks a shape with one check of its rank."""
    if isinstance(pattern, tuple) and isinstance(value, Shape) and "*" not in pattern:
        if value.length() != len(pattern):
            raise ValueError(f"Expected {len(pattern)} dimensions, but got the shape {value}.")
        value = tuple(value[index] for index in range(len(pattern)))
    if isinstance(pattern, str) and isinstance(value, Symbolic):
        paths.current.get().session.names.setdefault(value.expression, pattern)
    elif isinstance(pattern, tuple) and type(value) is tuple and len(value) == len(pattern) and "*" not in pattern:
        return tuple(map(assigned, value, pattern))
    return value


class _Match:
    @property
    def refuse(self) -> NoReturn:
        raise Untranslatable("it matches a class or a sequence pattern")


MATCH = _Match()


def _type(value: Any) -> type:
    return value.python_type if isinstance(value, Symbolic | Tensor) else type(value)


def _extreme(function: Callable[..., Any], *values: Any, **options: Any) -> Any:
    listed = list(values[0] if len(values) == 1 else values)
    if options or not _holds_stand_in(listed) or not all(issubclass(_type(each), numbers.Real) for each in listed):
        return function(listed, **options)
    return scalars.extreme(function.__name__, listed)


def _sequence(kind: type, values: Any) -> Any:
    return Shape(values.expression, kind) if isinstance(values, Shape) else kind(values)


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) else value.length() if isinstance(value, Shape) else len(value)


def _check(condition: Any, message: Callable[[], str] | None = None) -> None:
    if not condition:
        raise ValueError(message() if message else "")


_REPLACEMENTS: dict[int, Any] = {
    id(function): replacement
    for function, replacement in {
        min: functools.partial(_extreme, min),
        max: functools.partial(_extreme, max),
        torch.sym_min: functools.partial(_extreme, min),
        torch.sym_max: functools.partial(_extreme, max),
        len: _length,
        int: lambda value: math.trunc(value) if isinstance(value, Number) else int(value),
        float: lambda value: number(expression_of(value, "float")) if isinstance(value, Number) else float(value),
        str: lambda value: value if isinstance(value, Text) else str(value),
        list: functools.partial(_sequence, list),
        tuple: functools.partial(_sequence, tuple),
        type: _type,
        isinstance: lambda value, kinds: issubclass(_type(value), kinds),
        math.prod: lambda values, start=1: start * (values.numel() if isinstance(values, Shape) else math.prod(values)),
        torch.Size: shapes.shape_of,
        torch.is_tensor: lambda value: isinstance(value, Tensor),
        torch.numel: lambda tensor: tensor.numel(),
        torch.empty_like: tensors.empty_like,
        **{getattr(torch, name): _check for name in ("_check", "_check_value", "_check_index", "_check_type")},
        **{
            getattr(math, name): functools.partial(scalars.real_function, name)
            for name in ("sqrt", "log", "log2", "log10", "exp", "sin", "cos", "tanh")
        },
    }.items()
}
