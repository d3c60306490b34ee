"""Describes Python objects in words that mean the same in another process. Stored entries hold these words."""

import enum
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch

_NOT_THE_USERS = {"torch", "ascendc", "numpy", *sys.stdlib_module_names}


def portable(value: Any) -> str:
    if isinstance(value, types.CodeType):
        return f"code {getattr(value, 'co_qualname', value.co_name)} #{digest(_parts_of(value))}"
    if isinstance(value, types.FunctionType | types.MethodType) and hasattr(value, "__code__"):
        return portable(value.__code__)
    if isinstance(value, types.ModuleType):
        return f"module {value.__name__}"
    if isinstance(value, type):
        return f"class {value.__module__}.{value.__qualname__}"
    if isinstance(value, types.BuiltinFunctionType):
        return f"function {value.__qualname__}"
    if isinstance(value, functools.partial):
        return f"partial {portable((value.func, value.args, value.keywords))}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{portable(key)}: {portable(item)}" for key, item in value.items()) + "}"
    if isinstance(value, set | frozenset):  # Their order depends on the process.
        return "{" + ", ".join(sorted(map(portable, value))) + "}"
    if isinstance(value, list | tuple):
        brackets = "[{}]" if isinstance(value, list) else "({},)" if len(value) == 1 else "({})"
        return brackets.format(", ".join(map(portable, value)))
    if isinstance(value, enum.Enum):
        return f"{type(value).__qualname__}.{value.name}"
    if isinstance(value, torch.Tensor | torch.nn.Module):
        return f"a {type(value).__qualname__}"
    text = repr(value)
    return f"a {type(value).__qualname__}" if " at 0x" in text and not isinstance(value, str) else text


def _parts_of(code: types.CodeType) -> list[Any]:
    """All but its place in its file."""
    signature = code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_freevars
    handlers = getattr(code, "co_exceptiontable", b"")
    return [code.co_code, handlers, code.co_names, signature, portable(code.co_consts)]


def digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:12]


def with_helpers(*functions: Any) -> str:
    """Covers the user's functions and plain values that these name, for code that Dynamo does not look into."""
    found, queue = dict[int, str](), list(functions)
    for value in queue:
        if id(value) not in found:
            found[id(value)] = portable(value)
            queue += _named_by(value)
    return f"#{digest(list(found.values()))}"


def _named_by(value: Any) -> Iterator[Any]:
    if isinstance(value, functools.partial):
        yield value.func
    elif isinstance(value, types.MethodType):
        yield value.__func__
    elif not isinstance(value, types.FunctionType):
        if callable(value) and isinstance(
            call := inspect.getattr_static(type(value), "__call__", None), types.FunctionType
        ):
            yield call
    elif is_the_users(value.__module__):
        names = sorted({name for code in nested_codes(value.__code__) for name in code.co_names})
        cells = inspect.getclosurevars(value).nonlocals.values() if value.__closure__ else ()
        direct = [*cells, *(value.__globals__[name] for name in names if name in value.__globals__)]
        modules = [it for it in direct if isinstance(it, types.ModuleType) and is_the_users(it.__name__)]
        named = [*direct, *(vars(module)[name] for module in modules for name in names if name in vars(module))]
        yield from (it for it in named if isinstance(it, types.FunctionType | int | float | str | tuple | torch.dtype))
        yield value.__defaults__, value.__kwdefaults__


def is_the_users(module_name: str | None) -> bool:
    return str(module_name).partition(".")[0] not in _NOT_THE_USERS


def nested_codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_codes(constant)


def functions_of(attribute: Any) -> Iterator[types.FunctionType]:
    """Of a class's attribute, through its decorators."""
    if isinstance(attribute, types.FunctionType):
        yield attribute
        inner: Iterable[Any] = [vars(attribute).get("__wrapped__")]
    elif isinstance(attribute, property):
        inner = attribute.fget, attribute.fset
    elif isinstance(attribute, functools.cached_property | functools.partialmethod):
        inner = [attribute.func]
    else:
        inner = [attribute.__func__] if isinstance(attribute, staticmethod | classmethod) else []
    for function in filter(None, inner):
        yield from functions_of(function)


def codes_of(attribute: Any) -> Iterator[types.CodeType]:
    return (function.__code__ for function in functions_of(attribute))


def lineage_of(owner: type) -> str:
    """Its bases, and the special methods of each, which Python calls without any code naming them."""

    def describe(base: type) -> str:
        methods = [name for name, it in vars(base).items() if name.startswith("__") and any(functions_of(it))]
        return f"{base.__qualname__}({', '.join(sorted(methods))})" if is_the_users(base.__module__) else base.__name__

    return ", ".join(map(describe, owner.__mro__))


def identity_of(value: Any) -> str:
    """Which function or class a global is. Dynamo follows the other kinds of value itself."""
    if isinstance(value, type):
        return lineage_of(value)
    if isinstance(value, types.FunctionType) and (value.__defaults__ or value.__kwdefaults__):
        return f"{value.__name__} with {portable((value.__defaults__, value.__kwdefaults__))}"
    return str(getattr(value, "__name__", "")) if inspect.isroutine(value) else ""
