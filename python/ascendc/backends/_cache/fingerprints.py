"""Describes Python objects in words that mean the same in another process. Stored entries hold these words."""

import contextlib
import enum
import functools
import hashlib
import inspect
import operator
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ascendc._user_code import is_user_module

TORCHS_NAMESPACES = ("aten", "prims", "higher_order", "streams")


class UnportableError(Exception):
    """Part of a trace cannot be carried to another process, or checked there."""


class Same:
    """Equal only for one and the same object."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value


def portable(value: Any) -> str:
    if isinstance(value, Same):
        return portable(value.value)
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
    if torch.distributed.is_available() and isinstance(value, torch.distributed.ProcessGroup):
        return f"rank {value.rank()} of {value.size()} in the process group {value.group_name}"
    text = repr(value)
    return f"a {type(value).__qualname__}" if " at 0x" in text and not isinstance(value, str) else text


def _parts_of(code: types.CodeType) -> list[Any]:
    """All but its place in its file."""
    variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    signature = code.co_argcount, code.co_kwonlyargcount, variadic, code.co_varnames, code.co_freevars
    handlers = getattr(code, "co_exceptiontable", b"")
    return [code.co_code, handlers, code.co_names, signature, portable(code.co_consts)]


def digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:12]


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
    elif isinstance(attribute, property | types.DynamicClassAttribute):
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
        return (
            f"{base.__qualname__}({', '.join(sorted(methods))})" if is_user_module(base.__module__) else base.__name__
        )

    return ", ".join(map(describe, owner.__mro__))


def import_expression(value: Any) -> str | None:
    """Fetches it by its own name, and from under its decorators."""
    module = str(getattr(value, "__module__", None))
    for name in (getattr(value, "__qualname__", ""), getattr(value, "__name__", "")):
        with contextlib.suppress(KeyError, AttributeError):
            expression, found = f"import_module({module!r}).{name}", operator.attrgetter(name)(sys.modules[module])
            while found is not value:
                expression, found = f"{expression}.__wrapped__", found.__wrapped__
            return expression
    return None


def op_name(value: Any) -> str | None:
    """As in `aten.add.Tensor`, for any object that stands for an op."""
    if isinstance(value, torch.library.CustomOpDef):
        value = value._opoverload
    elif type(value).__module__ == "ascendc.library._declaration":
        value = value._overload
    return str(value) if isinstance(value, torch._ops.OperatorBase | torch._ops.OpOverloadPacket) else None


def is_users_composite(name: str) -> bool:
    """Whether tracing replaces the op with what its kernel calls."""
    namespace, short_name = [*name.split("."), ""][:2]
    if namespace in (*TORCHS_NAMESPACES, "npu") or not short_name:
        return False
    packet = getattr(getattr(torch.ops, namespace), short_name)
    return any(getattr(packet, overload)._can_decompose() for overload in packet.overloads())
