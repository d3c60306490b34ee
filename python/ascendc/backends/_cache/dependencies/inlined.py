"""Takes a snapshot of what code that Dynamo has inlined can read without a guard."""

import enum
import inspect
import types
from typing import Any

import torch

from ascendc._user_code import is_user_module
from ascendc.backends._cache.dependencies import executed
from ascendc.backends._cache.dependencies.walk import MISSING, Visit, Walk, is_dunder
from ascendc.backends._cache.fingerprints import digest, fingerprint, functions_of
from ascendc.backends._cache.references import is_user_object, state_of, wrapped_in

_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__init_subclass__"}


class InlinedWalk(Walk):
    """Follows only the code that was traced, and the attributes which that code names."""

    def __init__(self, guarded: list[Any], names: list[str], strings: list[str], codes: list[str]) -> None:
        self._guarded = set(map(id, guarded))  # Objects whose contents Dynamo has guarded.
        self._strings = set(strings)  # Strings that the traced code may pass to `getattr`.
        # Attributes that the traced code may read. Dynamo itself reads the last two, to build a named tuple.
        self._names = {*names, *strings, "_fields", "_field_defaults"}
        self._codes = set(codes)  # Fingerprints of the traced code.

    def _visit_class(self, owner: type) -> Visit:
        if not issubclass(owner, enum.Enum):
            return super()._visit_class(owner)
        # Dynamo may run the methods of an enum, where it would inline those of other classes.
        methods = (
            function
            for base in filter(is_user_object, owner.__mro__)
            for name, attribute in vars(base).items()
            for function in functions_of(attribute)
            if (name in self._names or _is_implicit(name)) and fingerprint(function) not in self._codes
        )
        methods_digest = executed.digest_of(*methods)
        text, parts = super()._visit_class(owner)
        return f"{text} {methods_digest}", parts

    def _visit_object(self, description: str, value: Any) -> Visit:
        if isinstance(value, types.ModuleType):
            named = self._strings.intersection(vars(value) if type(value) is types.ModuleType else ())
            present = sorted(name for name in named if not isinstance(vars(value)[name], types.ModuleType))
            return f"one with {present} #{digest(value.__name__)}", ()
        if id(value) in self._guarded:
            # Dynamo traces an AttributeError with no guard that the attribute stays missing.
            present = sorted(self._names.intersection(state_of(value)))
            return f"an object with {present}", [(description, type(value)), *wrapped_in(description, value)]
        return super()._visit_object(description, value)

    def _follows_function(self, function: types.FunctionType) -> bool:
        return super()._follows_function(function) and fingerprint(function) in self._codes

    def _follows_attribute(self, name: str) -> bool:
        return name in self._names and (name == "__doc__" or super()._follows_attribute(name))

    def _follows_method(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool:
        # Dynamo may have run a special method or a descriptor without listing it among the traced code.
        if _is_implicit(name) or (name in self._names and not inspect.isfunction(attribute)):
            self._codes.update(map(fingerprint, filter(is_user_object, functions)))
        return name in self._names or any(map(self._follows_function, functions))

    def _module_attribute(self, module: types.ModuleType, name: str) -> Any:
        # Skip a library's attributes: Dynamo guards them, and a lazily loaded one may not exist yet.
        is_users = type(module) is types.ModuleType and is_user_module(module.__name__)
        return vars(module).get(name, MISSING) if is_users else MISSING

    def _fingerprint_tensor(self, description: str, tensor: torch.Tensor) -> str:
        return "a tensor"  # Its values do not matter, because a tensor that the trace reads is an input of the graph.

    def _visit_opaque(self, description: str, value: Any) -> Visit:
        is_stateful = type(value).__module__.startswith(("os", "_io", "_thread", "_contextvars"))
        return f"#{digest(type(value) if is_stateful else fingerprint(value))}", wrapped_in(description, value)


def _is_implicit(name: str) -> bool:
    """Whether Python calls a method of this name without any code naming it."""
    return name == "_missing_" or (is_dunder(name) and name not in _CONSTRUCTORS)
