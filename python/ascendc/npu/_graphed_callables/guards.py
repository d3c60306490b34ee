"""The Python values that a capture froze, and whether they still hold.

Only the user's code is searched. A framework's own state, such as a cache or a logger's level, changes no result.
"""

import argparse
import collections
import dis
import functools
import operator
import types
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import torch

from ascendc._user_code import is_user_module
from ascendc.npu._graphed_callables import internals

CONSTANTS = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device)

# How far the search goes from a function or a module, and the longest container that it enters.
_DEPTH, _MOST_ITEMS = 4, 1024
_MISSING = object()
_LOADS = {"LOAD_ATTR", "LOAD_CONST", "LOAD_DEREF", "LOAD_GLOBAL"}


class _Guard(NamedTuple):
    name: str
    read: Callable[[], Any]
    write: Callable[[Any], object] | None
    word: object = None  # The name or key by which code reads it.


class Guards:
    """On the attributes of modules, and on the variables, containers and attributes that a function names."""

    def __init__(self, owner: torch.nn.Module | None, skipped: frozenset[int] = frozenset()) -> None:
        self.tensors: list[torch.Tensor] = []
        self.hooks: list[dict[int, Any]] = []  # The owner's run outside its `forward`, so they are not among these.
        self._owner = owner
        self._roots: list[Any] = []
        self._seen: dict[int, Any] = dict.fromkeys(skipped)
        self._lists: dict[int, tuple[list[Any], int]] = {}
        self._names = {"__call__", "forward"}  # The attributes and strings in the code that was searched.
        self._namespaces: list[tuple[Any, int]] = []  # Objects, classes and Python modules, each with its depth.
        self._dicts: list[dict[Any, Any]] = []
        self._codes: set[types.CodeType] = set()
        self._guards: dict[Hashable, _Guard] = {}
        self._reads: list[Callable[[], Any]] = []
        self._values: list[Any] = []

    def add(self, root: Any) -> None:
        if id(root) not in self._seen:
            self._roots.append(root)
            self._search(root, _DEPTH)
            searched = 0
            while searched < len(self._seen):  # A method that is found may name further ones.
                searched = len(self._seen)
                for namespace, depth in self._namespaces:
                    self._search_named_attributes(namespace, depth)

    def change(self) -> tuple[str, Any] | None:
        """The name and the old value of the first that differs."""
        values = self.snapshot()
        if all(map(operator.is_, values, self._values)):
            return None
        rows = zip(self._guards.values(), self._values, values, strict=True)
        return next(((guard.name, old) for guard, old, new in rows if not _is_same(old, new)), None)

    def snapshot(self) -> list[Any]:
        return [read() for read in self._reads]

    def advancing_since(self, snapshot: list[Any]) -> str | None:
        """A constant that has changed, and that the code reads for more than updating it, as a step count is."""
        for guard, old in zip(self._guards.values(), snapshot, strict=False):
            if isinstance(guard.word, str) and isinstance(old, CONSTANTS) and not _is_same(old, guard.read()):
                loads = sum(_loads_in(code).count(guard.word) for code in self._codes)
                if loads > 1:
                    return guard.name
        return None

    def restore(self) -> None:
        for guard, old in zip(self._guards.values(), self._values, strict=True):
            if guard.write is not None and guard.read() is not old:
                guard.write(old)

    def after_warm_up(self) -> "Guards":
        """New guards, but not on the constants and lists that the function changes itself, as to count its calls."""
        rows = zip(self._guards.items(), self._values, strict=True)
        changed = {key for (key, guard), old in rows if not _is_same(old, guard.read())}
        fresh = Guards(self._owner, frozenset(key for key, (items, size) in self._lists.items() if len(items) != size))
        for root in self._roots:
            fresh.add(root)
        fresh._guards = {
            key: guard
            for key, guard in fresh._guards.items()
            if key not in changed or not isinstance(guard.read(), CONSTANTS)
        }
        for table in fresh._dicts:
            is_the_owners = self._owner is not None and table is vars(self._owner)
            names = fresh._names - {"forward"} if is_the_owners else fresh._names  # Graphing sets that one.
            read = functools.partial(_count_among, names, table)
            fresh._guards[id(table), len] = _Guard("the set of an object's attributes or keys", read, None)
        fresh._reads = [guard.read for guard in fresh._guards.values()]
        fresh._values = fresh.snapshot()
        return fresh

    def _search(self, value: Any, depth: int) -> None:
        if isinstance(value, CONSTANTS) or id(value) in self._seen:
            return
        if depth == 0 and not isinstance(value, torch.Tensor | torch.nn.Module):
            return
        self._seen[id(value)] = value
        if isinstance(value, torch.Tensor):
            self.tensors.append(value)
        elif isinstance(value, torch.nn.Module):
            self._search_module(value)
        elif isinstance(value, type | types.ModuleType):
            self._namespaces.append((value, depth - 1))
        elif isinstance(value, staticmethod | classmethod | property):
            self._search(value.fget if isinstance(value, property) else value.__func__, depth)
        elif isinstance(value, types.FunctionType):
            self._search_function(value, depth - 1)
        elif isinstance(value, types.MethodType):
            self._search(value.__self__, depth)
            self._search(value.__func__, depth)
        elif isinstance(value, functools.partial):
            for part in (value.func, value.args, value.keywords):
                self._search(part, depth)
        elif isinstance(value, dict | list | tuple | collections.deque):
            self._search_container(value, depth - 1)
        elif isinstance(value, set) and len(value) <= _MOST_ITEMS:
            self._guard(id(value), _Guard("a set", lambda: hash(frozenset(value)), None), 0)
        elif isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS:
            self._guard(id(value), _Guard("a NumPy array", value.tobytes, None), 0)
        elif is_user_module(type(value).__module__) or isinstance(value, types.SimpleNamespace | argparse.Namespace):
            self._namespaces.append((value, depth - 1))
            self._search_container(getattr(value, "__dict__", {}), depth // 2)

    def _search_module(self, module: torch.nn.Module) -> None:
        kind, attributes = type(module).__name__, vars(module)
        if module is not self._owner:
            self.hooks += internals.hooks_of(module)
        for name in attributes.keys() - internals.MODULE_BOOKKEEPING:
            if not (module is self._owner and name == "forward"):
                self._guard_item(f"{kind}.{name}", attributes, name, _DEPTH - 1)
        for members in internals.members_of(module):
            for name in list(members):
                self._guard_item(f"{kind}.{name}", members, name, 0)
        if isinstance(module, torch.nn.Sequential | torch.nn.ModuleList | torch.nn.ModuleDict):
            self._guard((id(module), len), _Guard(f"the length of a {kind}", module.__len__, None), 0)
        self._search(type(module).forward, _DEPTH - 1)
        self._namespaces.append((module, _DEPTH - 1))
        self._dicts.append(attributes)

    def _search_named_attributes(self, namespace: Any, depth: int) -> None:
        """Classes and Python modules hold much that the callable never reads, so only what its code names counts."""
        if isinstance(namespace, types.ModuleType):
            owners: list[Any] = [namespace] if is_user_module(vars(namespace).get("__name__")) else []
        else:
            kind = namespace if isinstance(namespace, type) else type(namespace)
            owners = [base for base in kind.__mro__ if is_user_module(base.__module__)]
        for owner in owners:
            for name in self._names.intersection(attributes := vars(owner)):
                key, read = (id(owner), name), functools.partial(attributes.get, name, _MISSING)
                if isinstance(attributes[name], types.MemberDescriptorType):  # A slot, whose value the object holds.
                    key, read = (id(namespace), name), functools.partial(getattr, namespace, name, _MISSING)
                self._guard(key, _Guard(f"{owner.__name__}.{name}", read, None, name), depth)

    def _search_function(self, function: types.FunctionType, depth: int) -> None:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            read = functools.partial(_contents, cell)
            self._guard(id(cell), _Guard(name, read, functools.partial(setattr, cell, "cell_contents"), name), depth)
        self._search(function.__defaults__, depth)
        if is_user_module(function.__globals__.get("__name__")):
            self._codes.add(function.__code__)
            self._names |= _words_in(function.__code__)
            for name in _globals_named_by(function.__code__) & function.__globals__.keys():
                self._guard_item(name, function.__globals__, name, depth)

    def _search_container(self, container: Any, depth: int) -> None:
        if len(container) > _MOST_ITEMS:
            return
        if isinstance(container, tuple):
            for item in container:
                self._search(item, depth)
        elif isinstance(container, dict):
            self._dicts.append(container)
            for key in list(container):
                self._guard_item(f"the item {key!r}", container, key, depth)
        else:
            self._lists[id(container)] = container, len(container)
            self._guard((id(container), len), _Guard("the length of a list", container.__len__, None), 0)
            for index in range(len(container)):
                read = functools.partial(_item, container, index)
                self._guard((id(container), index), _Guard(f"item {index} of a list", read, None), depth)

    def _guard_item(self, name: str, table: dict[Any, Any], key: Any, depth: int) -> None:
        # A subclass may give `get` another meaning.
        read, write = functools.partial(dict.get, table, key, _MISSING), functools.partial(table.__setitem__, key)
        self._guard((id(table), key), _Guard(name, read, write, key), depth)

    def _guard(self, key: Hashable, guard: _Guard, depth: int) -> None:
        if key not in self._guards:
            self._guards[key] = guard
            self._reads.append(guard.read)
            self._values.append(value := guard.read())
            self._search(value, depth)


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (isinstance(old, CONSTANTS) and type(old) is type(new) and repr(old) == repr(new))


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _MISSING


def _item(items: list[Any], index: int) -> Any:
    return items[index] if index < len(items) else _MISSING


def _count_among(names: set[str], table: dict[Any, Any]) -> int:
    return len(names.intersection(dict.keys(table)))


@functools.lru_cache(1024)
def _words_in(code: types.CodeType) -> set[str]:
    """Special names are left out, since a constructor or a `__dict__` leads to everything."""
    words = {word for word in (*code.co_names, *code.co_consts) if isinstance(word, str) and not word.startswith("__")}
    return words.union(*(_words_in(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))


def _loads_in(code: types.CodeType) -> list[object]:
    loads = [each.argval for each in dis.get_instructions(code) if each.opname in _LOADS]
    return loads + [word for inner in code.co_consts if isinstance(inner, types.CodeType) for word in _loads_in(inner)]


@functools.lru_cache(1024)
def _globals_named_by(code: types.CodeType) -> set[str]:
    names = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    return names.union(*(_globals_named_by(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))
