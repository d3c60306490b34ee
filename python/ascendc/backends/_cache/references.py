"""What an object holds and what code names, found without running either."""

import collections
import contextlib
import dis
import functools
import re
import types
from collections.abc import Iterator
from typing import Any

import torch

from ascendc._user_code import is_user_module
from ascendc.backends._cache import fingerprints
from ascendc.backends._cache.fingerprints import portable

Parts = Iterator[tuple[str, Any]]  # Each with the subject that a message calls it.

NUMBERS = (bool, int, float, complex, type(None))
SEQUENCES = (list, tuple, collections.deque)
WRAPPERS = (
    types.MethodType,
    functools.partial,
    functools.partialmethod,
    functools.cached_property,
    property,
    types.DynamicClassAttribute,
)
VALUES = (
    *NUMBERS, str, bytes, range, slice, types.EllipsisType, re.Pattern,
    torch.dtype, torch.device, torch.layout, torch.memory_format, torch.finfo, torch.iinfo,
)  # fmt: skip


def users_parts(value: Any) -> list[Any]:
    """The value if it is the user's, or else what torch has wrapped in it."""
    found, queue = dict[int, Any](), [value]
    for item in queue:
        if id(item) not in found:
            found[id(item)] = item
            queue += [] if belongs_to_the_user(item) else [part for _, part in wrapped_in("", item)]
    return list(filter(belongs_to_the_user, found.values()))


def _module_of(value: Any) -> str:
    if type(value) is types.FunctionType:  # A wrapper takes the `__module__` of what it wraps.
        return str(value.__globals__.get("__name__"))
    if isinstance(value, types.BuiltinFunctionType):
        owner = value.__self__
        return value.__module__ or (owner if isinstance(owner, type) else type(owner)).__module__
    return str((value if isinstance(value, type) else type(value)).__module__)


def package_of(value: Any) -> str:
    return _module_of(value).partition(".")[0].lstrip("_")


def belongs_to_the_user(value: Any) -> bool:
    return is_user_module(_module_of(value)) and not isinstance(value, types.BuiltinFunctionType)


def is_plain_module_of_the_users(module: types.ModuleType) -> bool:
    return type(module) is types.ModuleType and is_user_module(module.__name__)


def state_of(value: Any) -> dict[str, Any]:
    """Its own attributes, read without running any of its code."""
    state: dict[str, Any] = {}
    with contextlib.suppress(AttributeError, TypeError):
        state |= object.__getattribute__(value, "__dict__")
    for base in (each for each in type(value).__mro__ if vars(each).get("__slots__")):
        for name, slot in vars(base).items():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    state[name] = slot.__get__(value)
    return state


def cells_of(function: types.FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is bound later.
            cells[name] = cell.cell_contents
    return cells


def wrapped_in(subject: str, value: Any) -> Parts:
    """What a decorator or a binding holds."""
    inner: list[Any] = []
    if isinstance(value, types.MethodType):
        inner = [value.__func__, value.__self__]
    elif isinstance(value, functools.partial | functools.partialmethod):
        inner = [value.func, *value.args, value.keywords]
    elif isinstance(
        value, property | types.DynamicClassAttribute | functools.cached_property | staticmethod | classmethod
    ):
        inner = [getattr(value, name, None) for name in ("fget", "func", "__func__")]
    elif isinstance(value, types.BuiltinFunctionType):
        is_bound = value.__module__ is None and not isinstance(value.__self__, types.ModuleType | None)
        inner = [value.__self__] if is_bound else []
    elif isinstance(value, types.FunctionType):
        held = [vars(value).get("__wrapped__"), *cells_of(value).values()]
        if belongs_to_the_user(value):
            held = held[:1]
        # A library's own tables and locks are settled by its version.
        kinds = (*VALUES, *WRAPPERS, types.FunctionType)
        inner = [item for item in held if item is not None and (isinstance(item, kinds) or belongs_to_the_user(item))]
    elif hasattr(type(value), "cache_info"):
        inner = [value.__wrapped__]
    return ((subject, item) for item in inner)


def items_of(subject: str, value: Any) -> Parts:
    if isinstance(value, dict | types.MappingProxyType):
        for key, item in list(dict.items(value) if isinstance(value, dict) else value.items()):
            yield f"a key of {subject}", key
            yield f"{subject}[{portable(key):.40}]", item
        if isinstance(value, collections.defaultdict):
            yield subject, value.default_factory
    elif isinstance(value, (*SEQUENCES, set, frozenset)):
        items = value if isinstance(value, SEQUENCES) else sorted(value, key=portable)
        yield from ((f"{subject}[{index}]", item) for index, item in enumerate(items))


def chains_in(outer: types.CodeType) -> list[tuple[str, ...]]:
    """Each global or enclosing variable that the code loads, with the attributes that it takes straight from that."""
    chains: list[list[str]] = []
    for code in fingerprints.nested_codes(outer):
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
    steps = (step for code in fingerprints.nested_codes(outer) for step in dis.get_instructions(code))
    return [step.argval for step in steps if step.opname == "IMPORT_NAME"]
