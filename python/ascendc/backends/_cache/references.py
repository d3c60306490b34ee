"""Finds what an object holds and what a piece of code names, without running any of the user's code."""

import collections
import contextlib
import dis
import functools
import re
import types
from collections.abc import Iterator
from typing import Any

import torch

from ascendc._user_code import is_user_module, nested_codes
from ascendc.backends._cache.fingerprints import DECORATORS, fingerprint

Parts = Iterator[tuple[str, Any]]  # Objects, each with a description for messages.

NUMBERS = (bool, int, float, complex, type(None))
SEQUENCES = (list, tuple, collections.deque)
WRAPPERS = (types.MethodType, functools.partial, functools.partialmethod, *DECORATORS)
VALUES = (
    *NUMBERS, str, bytes, range, slice, types.EllipsisType, re.Pattern,
    torch.dtype, torch.device, torch.layout, torch.memory_format, torch.finfo, torch.iinfo,
)  # fmt: skip


def user_parts(value: Any) -> list[Any]:
    """Returns the value if it is the user's, or else the user's objects that a library has wrapped in it."""
    found, queue = dict[int, Any](), [value]
    for item in queue:
        if id(item) not in found:
            found[id(item)] = item
            queue += [] if is_user_object(item) else [part for _, part in wrapped_in("", item)]
    return list(filter(is_user_object, found.values()))


def _module_of(value: Any) -> str:
    if type(value) is types.FunctionType:  # A wrapper takes the `__module__` of what it wraps.
        return str(value.__globals__.get("__name__"))
    if isinstance(value, types.BuiltinFunctionType):
        owner = value.__self__
        return value.__module__ or (owner if isinstance(owner, type) else type(owner)).__module__
    return str((value if isinstance(value, type) else type(value)).__module__)


def package_of(value: Any) -> str:
    return _module_of(value).partition(".")[0].lstrip("_")


def is_user_object(value: Any) -> bool:
    return is_user_module(_module_of(value)) and not isinstance(value, types.BuiltinFunctionType)


def state_of(value: Any) -> dict[str, Any]:
    """Returns the object's own attributes and slots, bypassing any `__getattribute__` that its class defines."""
    state: dict[str, Any] = {}
    with contextlib.suppress(AttributeError, TypeError):
        state |= object.__getattribute__(value, "__dict__")
    for base in (owner for owner in type(value).__mro__ if vars(owner).get("__slots__")):
        for name, slot in vars(base).items():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    state[name] = slot.__get__(value)
    return state


def cells_of(function: types.FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            cells[name] = cell.cell_contents
    return cells


def wrapped_in(description: str, value: Any) -> Parts:
    """Yields what a decorator, a bound method or a partial holds."""
    inner: list[Any] = []
    if isinstance(value, types.MethodType):
        inner = [value.__func__, value.__self__]
    elif isinstance(value, functools.partial | functools.partialmethod):
        inner = [value.func, *value.args, value.keywords]
    elif isinstance(value, DECORATORS):
        inner = [getattr(value, name, None) for name in ("fget", "func", "__func__")]
    elif isinstance(value, types.BuiltinFunctionType):
        is_bound = value.__module__ is None and not isinstance(value.__self__, types.ModuleType | None)
        inner = [value.__self__] if is_bound else []
    elif isinstance(value, types.FunctionType):
        held = [vars(value).get("__wrapped__"), *cells_of(value).values()]
        if is_user_object(value):
            held = held[:1]
        # Skip a library's own tables and locks, which the check of its version covers.
        kinds = (*VALUES, *WRAPPERS, types.FunctionType)
        inner = [item for item in held if item is not None and (isinstance(item, kinds) or is_user_object(item))]
    elif hasattr(type(value), "cache_info"):
        inner = [value.__wrapped__]
    return ((description, item) for item in inner)


def items_of(description: str, value: Any) -> Parts:
    if isinstance(value, dict | types.MappingProxyType):
        for key, item in list(dict.items(value) if isinstance(value, dict) else value.items()):
            yield f"a key of {description}", key
            yield f"{description}[{fingerprint(key):.40}]", item
        if isinstance(value, collections.defaultdict):
            yield description, value.default_factory
    elif isinstance(value, (*SEQUENCES, set, frozenset)):
        items = value if isinstance(value, SEQUENCES) else sorted(value, key=fingerprint)
        yield from ((f"{description}[{index}]", item) for index, item in enumerate(items))


def attribute_chains(outer: types.CodeType) -> list[tuple[str, ...]]:
    """Returns each global or enclosing variable that the code loads, with its attributes: `a.b` gives ("a", "b")."""
    chains: list[list[str]] = []
    for code in nested_codes(outer):
        chain: list[str] = []
        for step in dis.get_instructions(code):
            is_free = step.opname.endswith(("DEREF", "CLOSURE")) and step.argval in outer.co_freevars
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") or (is_free and step.opname.startswith("LOAD")):
                chains.append(chain := [step.argval])
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                chain = []
    return sorted(set(map(tuple, chains)))


def imports_in(outer: types.CodeType) -> list[str]:
    steps = (step for code in nested_codes(outer) for step in dis.get_instructions(code))
    return [step.argval for step in steps if step.opname == "IMPORT_NAME"]
