"""Finds and guards the Python values that a callable can read, since a capture freezes whichever of them it uses."""

import argparse
import collections
import dis
import functools
import operator
import types
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

from ascendc._user_code import is_user_module, nested_codes
from ascendc.npu._graphed_callables import internals

CONSTANTS = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device)

_MAX_DEPTH = 4  # How many references the search follows from a function or a module.
_MAX_ITEMS = 1024  # The search skips longer containers.
_MISSING = object()
_LOAD_OPCODES = {"LOAD_ATTR", "LOAD_CONST", "LOAD_DEREF", "LOAD_GLOBAL"}


class Variable(NamedTuple):
    """A place that holds a value: a global, a closure's cell, an attribute, an item or a container's length."""

    name: str  # For messages.
    read: Callable[[], Any]
    value: Any  # When it was found.
    write: Callable[[Any], object] | None = None
    key: object = None  # The identifier or key by which code reads it.


class Variables:
    """The attributes of modules, and the variables, containers and attributes that functions name.

    The search stays out of frameworks' globals and classes, whose state, such as a cache, changes no result.
    """

    def __init__(self, owner: torch.nn.Module | None, roots: Iterable[Any], skipped_ids: Iterable[int] = ()) -> None:
        """`owner` is the module that is being graphed, if any."""
        self.owner = owner
        self.roots: list[Any] = []
        self.found: dict[Hashable, Variable] = {}
        self.tensors: list[torch.Tensor] = []
        self.hooks: list[dict[int, Any]] = []  # Without the owner's hooks, which run outside its `forward`.
        self.dicts: list[dict[Any, Any]] = []
        self.lists: list[tuple[list[Any], int]] = []  # Each with its length when it was found.
        self.names = {"__call__", "forward"}  # The identifiers and strings in the code that was searched.
        self._seen: dict[int, Any] = dict.fromkeys(skipped_ids)
        self._namespaces: list[tuple[Any, int]] = []  # Objects, classes and Python modules, each with its depth.
        self._codes: set[types.CodeType] = set()
        for root in roots:
            self.add_root(root)

    def add_root(self, root: Any) -> None:
        if id(root) not in self._seen:
            self.roots.append(root)
            self._search(root, _MAX_DEPTH)
            searched = 0
            while searched < len(self._seen):  # A method that one pass finds may name further attributes.
                searched = len(self._seen)
                for namespace, depth in self._namespaces:
                    self._search_named_attributes(namespace, depth)

    def read_all(self) -> list[Any]:
        return [variable.read() for variable in self.found.values()]

    def find_counter(self, before: list[Any]) -> str | None:
        """Names a constant that has changed since `read_all`, and that the code loads for more than updating it."""
        for variable, old in zip(self.found.values(), before, strict=False):
            if isinstance(variable.key, str) and isinstance(old, CONSTANTS) and not _is_same(old, variable.read()):
                loads = [operand for code in self._codes for _, operand in _loads_in(code)]
                if loads.count(variable.key) > 1:
                    return variable.name
        return None

    def restore(self) -> None:
        for variable in self.found.values():
            if variable.write and variable.value is not _MISSING and variable.read() is not variable.value:
                variable.write(variable.value)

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
        elif isinstance(value, set) and len(value) <= _MAX_ITEMS:
            self._add(id(value), "a set", lambda: hash(frozenset(value)))
        elif isinstance(value, np.ndarray) and value.size <= _MAX_ITEMS:
            self._add(id(value), "a NumPy array", value.tobytes)
        elif is_user_module(type(value).__module__) or isinstance(value, types.SimpleNamespace | argparse.Namespace):
            self._namespaces.append((value, depth - 1))
            self._search_container(getattr(value, "__dict__", {}), depth // 2)

    def _search_module(self, module: torch.nn.Module) -> None:
        kind, attributes = type(module).__name__, vars(module)
        if module is not self.owner:
            self.hooks += internals.hooks_of(module)
        for name in attributes.keys() - internals.MODULE_BOOKKEEPING:
            if not (module is self.owner and name == "forward"):
                self._add_item(f"{kind}.{name}", attributes, name, _MAX_DEPTH - 1)
        for members in internals.members_of(module):
            for name in list(members):
                self._add_item(f"{kind}.{name}", members, name, 0)
        if isinstance(module, torch.nn.Sequential | torch.nn.ModuleList | torch.nn.ModuleDict):
            self._add((id(module), len), f"the length of a {kind}", module.__len__)
        self._search(type(module).forward, _MAX_DEPTH - 1)
        self._namespaces.append((module, _MAX_DEPTH - 1))
        self.dicts.append(attributes)

    def _search_named_attributes(self, namespace: Any, depth: int) -> None:
        """Classes and Python modules hold much that the callable never reads, so only what its code names counts."""
        if isinstance(namespace, types.ModuleType):
            holders: list[Any] = [namespace] if is_user_module(vars(namespace).get("__name__")) else []
        else:
            kind = namespace if isinstance(namespace, type) else type(namespace)
            holders = [base for base in kind.__mro__ if is_user_module(base.__module__)]
        for holder in holders:
            for name in self.names.intersection(attributes := vars(holder)):
                place, read = (id(holder), name), functools.partial(attributes.get, name, _MISSING)
                if isinstance(attributes[name], types.MemberDescriptorType):  # A slot's value is in the instance.
                    place, read = (id(namespace), name), functools.partial(getattr, namespace, name, _MISSING)
                self._add(place, f"{holder.__name__}.{name}", read, depth, key=name)

    def _search_function(self, function: types.FunctionType, depth: int) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            write = functools.partial(setattr, cell, "cell_contents")
            self._add(id(cell), name, functools.partial(_read_cell, cell), depth, write, name)
        self._search(function.__defaults__, depth)
        if is_user_module(function.__globals__.get("__name__")):
            self._codes.add(code)
            words = (word for inner in nested_codes(code) for word in (*inner.co_names, *inner.co_consts))
            # Special names are left out, since a constructor or a `__dict__` leads to everything.
            self.names.update(word for word in words if isinstance(word, str) and not word.startswith("__"))
            for opcode, name in _loads_in(code):
                if opcode == "LOAD_GLOBAL" and name in function.__globals__:
                    self._add_item(name, function.__globals__, name, depth)

    def _search_container(self, container: Any, depth: int) -> None:
        if len(container) > _MAX_ITEMS:
            return
        if isinstance(container, tuple):
            for item in container:
                self._search(item, depth)
        elif isinstance(container, dict):
            self.dicts.append(container)
            for key in list(container):
                self._add_item(f"the item {key!r}", container, key, depth)
        else:
            self.lists.append((container, len(container)))
            self._add((id(container), len), "the length of a list", container.__len__)
            for index in range(len(container)):
                read = functools.partial(_read_item, container, index)
                self._add((id(container), index), f"item {index} of a list", read, depth)

    def _add_item(self, name: str, table: dict[Any, Any], key: Any, depth: int) -> None:
        read = functools.partial(dict.get, table, key, _MISSING)  # Not `table.get`, which a subclass may redefine.
        self._add((id(table), key), name, read, depth, functools.partial(table.__setitem__, key), key)

    def _add(
        self, place: Hashable, name: str, read: Callable[[], Any], depth: int = 0, write: Any = None, key: object = None
    ) -> None:
        if place not in self.found:
            self.found[place] = variable = Variable(name, read, read(), write, key)
            self._search(variable.value, depth)


class Guards:
    """Checks before each replay that the values which a capture froze have not changed."""

    def __init__(self, before: Variables) -> None:
        """Repeats a search that was made before the warm-up, and guards the values that the variables have afterwards.

        Constants and lists that the callable changed itself, as when it counts its calls, get no guard.
        """
        changed = {place for place, variable in before.found.items() if not _is_same(variable.value, variable.read())}
        resized = [id(items) for items, length in before.lists if len(items) != length]
        after = Variables(before.owner, before.roots, resized)
        self.hooks = after.hooks
        self._variables = [
            variable
            for place, variable in after.found.items()
            if place not in changed or not isinstance(variable.value, CONSTANTS)
        ]
        # These guards notice a new attribute or key that the code names. Graphing itself sets the owner's `forward`.
        for table in after.dicts:
            is_owner = after.owner is not None and table is vars(after.owner)
            read = functools.partial(_count_keys, table, after.names - {"forward"} if is_owner else after.names)
            self._variables.append(Variable("the set of an object's attributes or keys", read, read()))
        # Plain lists keep the check of each call fast.
        self._readers = [variable.read for variable in self._variables]
        self._values = [variable.value for variable in self._variables]

    def first_changed(self) -> Variable | None:
        values = [read() for read in self._readers]
        if all(map(operator.is_, values, self._values)):
            return None
        pairs = zip(self._variables, values, strict=True)
        return next((variable for variable, value in pairs if not _is_same(variable.value, value)), None)


def _count_keys(table: dict[Any, Any], names: set[str]) -> int:
    return len(names.intersection(dict.keys(table)))


def _is_same(old: Any, new: Any) -> bool:
    """Constants are compared by `repr`, which tells 0.0 from -0.0 and equates NaNs. Other values must be identical."""
    return old is new or (isinstance(old, CONSTANTS) and type(old) is type(new) and repr(old) == repr(new))


def _read_cell(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _MISSING


def _read_item(items: list[Any], index: int) -> Any:
    return items[index] if index < len(items) else _MISSING


@functools.lru_cache(1024)
def _loads_in(code: types.CodeType) -> list[tuple[str, Any]]:
    """Returns the opcode and the operand of each load, including those in nested functions."""
    instructions = (instruction for inner in nested_codes(code) for instruction in dis.get_instructions(inner))
    return [(each.opname, each.argval) for each in instructions if each.opname in _LOAD_OPCODES]
