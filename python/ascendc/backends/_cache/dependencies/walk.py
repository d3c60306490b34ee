"""The breadth-first walk over Python objects that both kinds of snapshot share."""

import abc
import argparse
import enum
import hashlib
import itertools
import logging
import types
from collections.abc import Iterable
from typing import Any

import torch

from ascendc._user_code import is_user_module
from ascendc.backends._cache import fingerprints, references
from ascendc.backends._cache.fingerprints import UnportableError, digest, fingerprint
from ascendc.backends._cache.references import NUMBERS, SEQUENCES, VALUES, WRAPPERS, is_user_object, wrapped_in

Snapshot = list[tuple[str, str]]  # For each object that was reached, a description for messages and a fingerprint.
Visit = tuple[str, Iterable[tuple[str, Any]]]  # An object's fingerprint, and the parts of it to visit next.

MISSING = "nothing"
# Attributes that Python and torch derive from a class's definition, or fill in as a cache.
_BOOKKEEPING = {"_abc_impl", "_member_map_", "_value2member_map_", "_backward_cls", "_sort_order_", "_inverted_"}
# Library classes that keep all of their state in their attributes.
_RECORDS = (torch.nn.Module, types.SimpleNamespace, argparse.Namespace, torch.no_grad, torch.autocast)
_WITHOUT_EFFECT = (logging.Logger, torch.autograd.function.FunctionCtx)


class Walk(abc.ABC):
    """Visits each object once. It follows all that the user's code names, unless a subclass narrows that."""

    def snapshot(self, roots: Iterable[Any]) -> Snapshot:
        snapshot: Snapshot = []
        queue = [(_describe_root(root), root) for root in roots]
        first_seen: dict[int, int] = {}
        for description, value in queue:  # The queue keeps each value alive, so no id is reused.
            if id(value) in first_seen:
                snapshot.append((description, f"#{first_seen[id(value)]}"))
                continue
            # A constant's identity is ignored, because it depends on how the constant's module was loaded.
            if not isinstance(value, (*VALUES, tuple, frozenset)):
                first_seen[id(value)] = len(snapshot)
            try:
                text, parts = self._visit(description, value)
                queue += parts
            except UnportableError:
                raise
            except Exception as error:  # The walk can reach any object, and some raise when they are inspected.
                raise UnportableError(f"another process cannot check {description} ({error!r})") from error
            snapshot.append((description, text))
        return snapshot + _virtual_subclasses([queue[index][1] for index in first_seen.values()])

    def _visit(self, description: str, value: Any) -> Visit:
        kind = type(value)
        if issubclass(kind, enum.Enum):
            name = fingerprint(value)
            return name, [(description, kind), *self._attributes(name, value, also="_value_")]
        if kind in NUMBERS or value is MISSING:
            return str(value), ()
        if kind in VALUES:
            return f"#{digest(value)}", ()  # A string may be a secret, so only its hash is stored.
        if kind is types.FunctionType:
            return self._visit_function(value)
        if issubclass(kind, type):
            return self._visit_class(value)
        if issubclass(kind, WRAPPERS):
            return type(value).__name__, wrapped_in(description, value)
        if issubclass(kind, _WITHOUT_EFFECT):
            return "an object", ()
        return self._visit_object(description, value)

    def _visit_object(self, description: str, value: Any) -> Visit:
        kind, parts = type(value), list(references.items_of(description, value))
        if is_user_module(kind.__module__) or isinstance(value, _RECORDS):
            parts += [(description, kind), *self._attributes(description, value)]
        if isinstance(value, (*SEQUENCES, dict, types.MappingProxyType, set, frozenset)):
            return f"a {kind.__name__} of {len(parts)}", parts
        if isinstance(value, VALUES):
            plain: Any = next(base for base in VALUES if isinstance(value, base))
            return f"#{digest(plain.__repr__(value))}", parts
        if hasattr(kind, "__array_interface__") and kind.__module__ == "numpy":
            if value.dtype.hasobject:
                return str(value.shape), [(description, value.tolist())]
            return f"{value.dtype} {value.shape} #{hashlib.sha256(value.tobytes()).hexdigest()}", parts
        if isinstance(value, torch.Tensor):
            return self._fingerprint_tensor(description, value), ()
        return (f"a {kind.__qualname__}", parts) if parts else self._visit_opaque(description, value)

    def _attributes(self, description: str, value: Any, also: str = "") -> references.Parts:
        for name, item in references.state_of(value).items():
            is_member = isinstance(value, torch.nn.Module) and name in ("_modules", "_parameters", "_buffers")
            if name == also or is_member or self._follows_attribute(name):
                yield f"{description}.{name}", item

    def _visit_class(self, owner: type) -> Visit:
        parts: list[tuple[str, Any]] = []
        if is_user_object(type(owner)):
            parts.append((f"the metaclass of {owner.__qualname__}", type(owner)))
        for base in owner.__mro__:
            for name, attribute in list(vars(base).items()):
                # A method is tested by its own functions, because the user may have patched it into a torch class.
                if functions := list(fingerprints.functions_of(attribute)):
                    is_wanted = self._follows_method(name, attribute, functions) and any(map(is_user_object, functions))
                else:
                    is_wanted = self._follows_attribute(name) and is_user_object(base)
                if is_wanted:
                    parts.append((f"{base.__qualname__}.{name}", attribute))
        if issubclass(owner, enum.Enum) and is_user_object(owner):
            parts += [(fingerprint(member), member) for member in owner.__members__.values()]
        return f"class {_fingerprint_bases(owner)}", parts

    def _visit_function(self, function: Any) -> Visit:
        name = function.__qualname__
        if not self._follows_function(function):
            return f"function {name}", wrapped_in(name, function)
        parts = [(f"a default of {name}", function.__defaults__), (f"a default of {name}", function.__kwdefaults__)]
        cells = references.cells_of(function)
        for root, *attributes in references.attribute_chains(function.__code__):
            scope = cells if root in function.__code__.co_freevars else function.__globals__
            path, value = root, scope.get(root, function.__builtins__.get(root, MISSING))
            while attributes and isinstance(value, types.ModuleType):
                path, value = f"{path}.{attributes[0]}", self._module_attribute(value, attributes.pop(0))
            parts.append((f"{path} in {name}", value))
        return fingerprint(function), [*parts, *self._attributes(name, function)]

    def _follows_function(self, function: types.FunctionType) -> bool:
        return is_user_object(function)

    def _follows_attribute(self, name: str) -> bool:
        return not is_dunder(name) and name not in _BOOKKEEPING

    def _follows_method(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool:
        return name not in ("__repr__", "__init_subclass__")

    def _module_attribute(self, module: types.ModuleType, name: str) -> Any:
        return getattr(module, name, MISSING)

    @abc.abstractmethod
    def _fingerprint_tensor(self, description: str, tensor: torch.Tensor) -> str: ...

    @abc.abstractmethod
    def _visit_opaque(self, description: str, value: Any) -> Visit:
        """Handles a library's object whose state cannot be listed."""


def difference(stored: Snapshot, present: Snapshot) -> str | None:
    for (description, old), (other, new) in zip(stored, present, strict=False):
        if (description, old) != (other, new):
            return fingerprints.describe_change(description, old if description == other else None, new)
    return None if len(stored) == len(present) else "what its code names has changed"


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _fingerprint_bases(owner: type) -> str:
    """Lists the bases with their special methods, since Python calls those without any code naming them."""

    def describe(base: type) -> str:
        methods = (
            name for name, item in vars(base).items() if name.startswith("__") and any(fingerprints.functions_of(item))
        )
        return f"{base.__qualname__}({', '.join(sorted(methods))})"

    return ", ".join(describe(base) if is_user_object(base) else base.__name__ for base in owner.__mro__)


def _virtual_subclasses(values: list[Any]) -> Snapshot:
    """Lists subclass relations to abstract classes, because `ABCMeta.register` adds one without changing any bases."""
    classes = [value for value in values if issubclass(type(value), type)]
    pairs = itertools.product(filter(is_user_object, classes), (base for base in classes if type(base) is abc.ABCMeta))
    return [(f"a base of {child.__qualname__}", base.__qualname__) for child, base in pairs if issubclass(child, base)]


def _describe_root(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return f"the module {value.__name__}"
    return value.__qualname__ if isinstance(value, type | types.FunctionType) else f"a {type(value).__qualname__}"
