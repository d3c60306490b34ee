"""Fingerprints Python objects: describes them as text that means the same in another process."""

import contextlib
import enum
import functools
import hashlib
import inspect
import operator
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

TORCH_NAMESPACES = ("aten", "prims", "higher_order", "streams")
DECORATORS = (property, types.DynamicClassAttribute, functools.cached_property, staticmethod, classmethod)


class UnportableError(Exception):
    """Part of a trace cannot be carried to another process, or checked there."""


class Identity:
    """Wraps a value so that `==` compares identities."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value


def fingerprint(value: Any) -> str:
    """Returns readable text where it can. A "#" in the text introduces a hash."""
    if isinstance(value, Identity):
        return fingerprint(value.value)
    if isinstance(value, types.CodeType):
        return f"code {getattr(value, 'co_qualname', value.co_name)} #{digest(_parts_of(value))}"
    if isinstance(value, types.FunctionType | types.MethodType) and hasattr(value, "__code__"):
        return fingerprint(value.__code__)
    if isinstance(value, types.ModuleType):
        return f"module {value.__name__}"
    if isinstance(value, type):
        return f"class {value.__module__}.{value.__qualname__}"
    if isinstance(value, types.BuiltinFunctionType):
        return f"function {value.__qualname__}"
    if isinstance(value, functools.partial):
        return f"partial {fingerprint((value.func, value.args, value.keywords))}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{fingerprint(key)}: {fingerprint(item)}" for key, item in value.items()) + "}"
    if isinstance(value, set | frozenset):  # Their order depends on the process.
        return "{" + ", ".join(sorted(map(fingerprint, value))) + "}"
    if isinstance(value, list | tuple):
        brackets = "[{}]" if isinstance(value, list) else "({},)" if len(value) == 1 else "({})"
        return brackets.format(", ".join(map(fingerprint, value)))
    if isinstance(value, enum.Enum):
        return f"{type(value).__qualname__}.{value.name}"
    if isinstance(value, torch.Tensor | torch.nn.Module):
        return f"a {type(value).__qualname__}"
    if torch.distributed.is_available() and isinstance(value, torch.distributed.ProcessGroup):
        return f"rank {value.rank()} of {value.size()} in the process group {value.group_name}"
    text = repr(value)
    return f"a {type(value).__qualname__}" if " at 0x" in text and not isinstance(value, str) else text


def _parts_of(code: types.CodeType) -> list[Any]:
    """Leaves out the file name and line numbers, so that moving code does not count as changing it."""
    variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    signature = code.co_argcount, code.co_kwonlyargcount, variadic, code.co_varnames, code.co_freevars
    handlers = getattr(code, "co_exceptiontable", b"")
    return [code.co_code, handlers, code.co_names, signature, fingerprint(code.co_consts)]


def digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:12]


def describe_change(description: str, old: str | None, new: str) -> str:
    """Quotes the two fingerprints only if they mean something to a reader."""
    return f"{description} has changed" + ("" if old is None or "#" in old + new else f" from {old:.200} to {new:.200}")


def functions_of(attribute: Any) -> Iterator[types.FunctionType]:
    """Yields the functions behind a class's attribute, looking through its decorators."""
    if isinstance(attribute, types.FunctionType):
        yield attribute
        inner: Iterable[Any] = [vars(attribute).get("__wrapped__")]
    elif isinstance(attribute, (*DECORATORS, functools.partialmethod)):
        inner = [getattr(attribute, name, None) for name in ("fget", "fset", "func", "__func__")]
    else:
        return
    for function in filter(None, inner):
        yield from functions_of(function)


def codes_of(attribute: Any) -> Iterator[types.CodeType]:
    return (function.__code__ for function in functions_of(attribute))


def expression_for(value: Any, known: Mapping[int, str]) -> str:
    """Returns an expression for the value's counterpart in another process. `known` has some such expressions by id."""
    if type(value) in (bool, int, str, bytes, type(None), torch.dtype, torch.device, torch.Size):
        return repr(value)
    if type(value) is float:
        return f"float({str(value)!r})"
    if type(value) in (list, tuple, dict):
        items = value.items() if type(value) is dict else value
        return f"{type(value).__name__}([{', '.join(expression_for(item, known) for item in items)}])"
    if id(value) in known:
        return known[id(value)]
    if isinstance(value, types.MethodType):
        return f"{expression_for(value.__self__, known)}.{value.__name__}"
    # Anything else must be imported by its name, and taken out of its decorators.
    module = str(getattr(value, "__module__", None))
    for name in (getattr(value, "__qualname__", ""), getattr(value, "__name__", "")):
        with contextlib.suppress(KeyError, AttributeError):
            expression, found = f"import_module({module!r}).{name}", operator.attrgetter(name)(sys.modules[module])
            while found is not value:
                expression, found = f"{expression}.__wrapped__", found.__wrapped__
            return expression
    raise UnportableError(f"another process cannot find {name_of(value)} to check it")


def name_of(value: Any) -> str:
    return str(getattr(value, "__qualname__", type(value).__qualname__))
