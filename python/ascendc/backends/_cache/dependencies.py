"""Lists what Python code can read, in words that another process can compare.

Dynamo guards most of what it inlines, and nothing of the code that simply runs while it traces: a function under
`allow_in_graph`, a Meta kernel, a decomposition or a pass. Both kinds are followed here, from each function to the
globals, variables and attributes that it names.
"""

import abc
import argparse
import collections
import ctypes
import enum
import hashlib
import inspect
import itertools
import logging
import re
import types
from collections.abc import Iterable
from typing import Any

import torch

from ascendc._user_code import OUR_PACKAGES, is_user_module
from ascendc.backends._cache import fingerprints
from ascendc.backends._cache.fingerprints import UnportableError, digest, portable
from ascendc.backends._cache.references import (
    NUMBERS,
    SEQUENCES,
    VALUES,
    WRAPPERS,
    Parts,
    belongs_to_the_user,
    cells_of,
    chains_in,
    imports_in,
    is_plain_module_of_the_users,
    items_of,
    package_of,
    state_of,
    wrapped_in,
)

Facts = list[tuple[str, str]]  # Subjects, as a message names them, and what each is.
_Description = tuple[str, Iterable[tuple[str, Any]]]  # What an object is, and its parts, which are described next.

_MISSING = "nothing"
# Their state is all in their attributes.
_RECORDS = (torch.nn.Module, types.SimpleNamespace, argparse.Namespace, torch.no_grad, torch.autocast)
_WITHOUT_EFFECT = (logging.Logger, torch.autograd.function.FunctionCtx)
_DESCRIPTORS = (
    types.MethodDescriptorType, types.WrapperDescriptorType, types.MemberDescriptorType, types.GetSetDescriptorType,
    type(collections.namedtuple("Record", "field").field),  # type: ignore[attr-defined]
)  # fmt: skip
# What these compute depends only on what they are given, but for the functions below.
_PURE_MODULES = {
    "abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses", "enum",
    "functools", "itertools", "logging", "math", "numbers", "numpy", "operator", "re", "torch", "types", "typing",
    "warnings", *OUR_PACKAGES,
}  # fmt: skip
_READS_OUTSIDE = re.compile(
    r"open|input|eval|exec|globals|vars|id|hash|__import__|load(txt)?|from_?file|genfromtxt|memmap|default_rng"
    r"|initial_seed|device_count|(get|current|are)_\w+|is_(\w+_)?(available|enabled|initialized|supported)"
)
# Every call is checked for these, but for the last, which gives a Meta kernel its context.
_SETTLED = {
    "get_default_dtype",
    "get_default_device",
    "get_autocast_dtype",
    "is_autocast_enabled",
    "is_grad_enabled",
    "get_ctx",
}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__init_subclass__"}
_BOOKKEEPING = {"_abc_impl", "_member_map_", "_value2member_map_", "_backward_cls", "_sort_order_", "_inverted_"}


def of_executed(*roots: Any) -> Facts:
    """All that these can reach. Raises `UnportableError` if that includes a file, the clock or anything unknown."""
    return _Executed().walk(roots)


def of_inlined(
    roots: Iterable[Any], guarded: Iterable[Any], names: Iterable[str], strings: Iterable[str], codes: Iterable[str]
) -> Facts:
    """What traced code can read without a guard.

    Args:
        roots: Where to begin.
        guarded: Data that Dynamo has followed itself.
        names: The attributes that any traced code names.
        strings: Those that it may give to `getattr`.
        codes: The descriptions of that code.
    """
    return _Inlined(guarded, names, strings, codes).walk(roots)


def difference(stored: Facts, present: Facts) -> str | None:
    for (subject, was), (other, now) in zip(stored, present, strict=False):
        if (subject, was) != (other, now):
            if subject != other or "#" in was + now:
                return f"{subject} has changed"
            return f"{subject} has changed from {was:.200} to {now:.200}"
    return None if len(stored) == len(present) else "what its code names has changed"


class _Walk(abc.ABC):
    """Describes each object once, breadth first. A subclass says how far to go."""

    def walk(self, roots: Iterable[Any]) -> Facts:
        facts: Facts = []
        queue = [(_name_of(root), root) for root in roots]
        first_met: dict[int, int] = {}
        for subject, value in queue:  # The queue keeps each value alive, so no id is reused.
            if id(value) in first_met:
                facts.append((subject, f"#{first_met[id(value)]}"))
                continue
            # Whether equal constants are one object depends on how their module was loaded.
            if not isinstance(value, (*VALUES, tuple, frozenset)):
                first_met[id(value)] = len(facts)
            try:
                words, parts = self._describe(subject, value)
                queue += parts
            except UnportableError:
                raise
            except Exception as error:  # Any object can be met, and some refuse to be looked at.
                raise UnportableError(f"another process cannot check {subject} ({error!r})") from error
            facts.append((subject, words))
        return facts + _virtual_subclasses([queue[index][1] for index in first_met.values()])

    def _describe(self, subject: str, value: Any) -> _Description:
        kind = type(value)
        if issubclass(kind, enum.Enum):
            return portable(value), [(subject, kind), *self._attributes(portable(value), value, also="_value_")]
        if kind in NUMBERS or value is _MISSING:
            return str(value), ()
        if kind in VALUES:
            return f"#{digest(value)}", ()  # A string may be a secret.
        if kind is types.FunctionType:
            return self._function(value)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, (*WRAPPERS, staticmethod, classmethod)):
            return type(value).__name__, wrapped_in(subject, value)
        if issubclass(kind, _WITHOUT_EFFECT):
            return "an object", ()
        return self._object(subject, value)

    def _object(self, subject: str, value: Any) -> _Description:
        kind, parts = type(value), list(items_of(subject, value))
        if is_user_module(kind.__module__) or isinstance(value, _RECORDS):
            parts += [(subject, kind), *self._attributes(subject, value)]
        if isinstance(value, (*SEQUENCES, dict, types.MappingProxyType, set, frozenset)):
            return f"a {kind.__name__} of {len(parts)}", parts
        if isinstance(value, VALUES):
            plain: Any = next(base for base in VALUES if isinstance(value, base))
            return f"#{digest(plain.__repr__(value))}", parts
        if hasattr(kind, "__array_interface__") and kind.__module__ == "numpy":
            if value.dtype.hasobject:
                return str(value.shape), [(subject, value.tolist())]
            return f"{value.dtype} {value.shape} #{hashlib.sha256(value.tobytes()).hexdigest()}", parts
        if isinstance(value, torch.Tensor):
            return self._tensor(subject, value), ()
        return (f"a {kind.__qualname__}", parts) if parts else self._foreign(subject, value)

    def _attributes(self, subject: str, value: Any, also: str = "") -> Parts:
        for name, item in state_of(value).items():
            is_part = isinstance(value, torch.nn.Module) and name in ("_modules", "_parameters", "_buffers")
            if name == also or is_part or self._reads(name):
                yield f"{subject}.{name}", item

    def _class(self, owner: type) -> _Description:
        parts: list[tuple[str, Any]] = []
        if belongs_to_the_user(type(owner)):
            parts.append((f"the metaclass of {owner.__qualname__}", type(owner)))
        for base in owner.__mro__:
            is_own = belongs_to_the_user(base)
            for name, attribute in list(vars(base).items()):
                functions = list(fingerprints.functions_of(attribute))
                is_wanted = self._uses(name, attribute, functions) if functions else self._reads(name)
                if is_wanted and (
                    any(map(belongs_to_the_user, functions)) if functions else is_own
                ):  # Or torch is patched.
                    parts.append((f"{base.__qualname__}.{name}", attribute))
        if issubclass(owner, enum.Enum) and belongs_to_the_user(owner):
            parts += [(portable(member), member) for member in owner.__members__.values()]
        return f"class {fingerprints.lineage_of(owner)}", parts

    def _function(self, function: types.FunctionType) -> _Description:
        name = function.__qualname__
        if not belongs_to_the_user(function):
            return f"function {name}", wrapped_in(name, function)
        parts = [(f"a default of {name}", function.__defaults__), (f"a default of {name}", function.__kwdefaults__)]
        cells = cells_of(function)
        for root, *attributes in chains_in(function.__code__):
            scope = cells if root in function.__code__.co_freevars else function.__globals__
            subject, value = root, scope.get(root, function.__builtins__.get(root, _MISSING))
            while attributes and isinstance(value, types.ModuleType):
                subject, value = f"{subject}.{attributes[0]}", self._in_module(value, attributes.pop(0))
            parts.append((f"{subject} in {name}", value))
        parts += self._attributes(name, function)
        return f"{portable(function)}", parts

    @abc.abstractmethod
    def _reads(self, name: str) -> bool: ...

    @abc.abstractmethod
    def _uses(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool: ...

    @abc.abstractmethod
    def _in_module(self, module: types.ModuleType, name: str) -> Any: ...

    @abc.abstractmethod
    def _tensor(self, subject: str, tensor: torch.Tensor) -> str: ...

    @abc.abstractmethod
    def _foreign(self, subject: str, value: Any) -> _Description:
        """An object of a library's, whose state cannot be listed."""


class _Inlined(_Walk):
    """Follows only the code that was traced, and the attributes that it names."""

    def __init__(
        self, guarded: Iterable[Any], names: Iterable[str], strings: Iterable[str], codes: Iterable[str]
    ) -> None:
        self._guarded, self._strings, self._codes = set(map(id, guarded)), set(strings), set(codes)
        self._names = {*names, *self._strings, "_fields", "_field_defaults"}  # Dynamo builds named tuples by these.

    def _class(self, owner: type) -> _Description:
        if not issubclass(owner, enum.Enum):
            return super()._class(owner)
        # Dynamo may run the methods of an enum, where it would inline those of other classes.
        wanted = (
            function
            for base in filter(belongs_to_the_user, owner.__mro__)
            for name, attribute in vars(base).items()
            for function in fingerprints.functions_of(attribute)
            if (name in self._names or _is_implicit(name)) and portable(function) not in self._codes
        )
        executed = digest(of_executed(*wanted))
        words, parts = super()._class(owner)
        return f"{words} #{executed}", parts

    def _object(self, subject: str, value: Any) -> _Description:
        if isinstance(value, types.ModuleType):
            asked_for = self._strings.intersection(vars(value) if type(value) is types.ModuleType else ())
            present = sorted(name for name in asked_for if not isinstance(vars(value)[name], types.ModuleType))
            return f"one with {present} #{digest(value.__name__)}", ()
        if id(value) in self._guarded:
            # Dynamo traces an AttributeError with no guard that the attribute stays missing.
            present = sorted(self._names.intersection(state_of(value)))
            return f"an object with {present}", [(subject, type(value)), *wrapped_in(subject, value)]
        return super()._object(subject, value)

    def _function(self, function: types.FunctionType) -> _Description:
        if belongs_to_the_user(function) and portable(function) not in self._codes:
            return f"function {function.__qualname__}", wrapped_in(function.__qualname__, function)
        return super()._function(function)

    def _reads(self, name: str) -> bool:
        return name in self._names and (name == "__doc__" or not _is_special(name)) and name not in _BOOKKEEPING

    def _uses(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool:
        if _is_implicit(name) or (name in self._names and not inspect.isfunction(attribute)):  # Dynamo may have run it.
            self._codes.update(portable(function) for function in functions if belongs_to_the_user(function))
        return name in self._names or any(
            belongs_to_the_user(each) and portable(each) in self._codes for each in functions
        )

    def _in_module(self, module: types.ModuleType, name: str) -> Any:
        # Dynamo guards a library's attributes, and one that is loaded lazily may be missing yet.
        return vars(module).get(name, _MISSING) if is_plain_module_of_the_users(module) else _MISSING

    def _tensor(self, subject: str, tensor: torch.Tensor) -> str:
        return "a tensor"  # Those that a trace reads are its inputs.

    def _foreign(self, subject: str, value: Any) -> _Description:
        is_stateful = type(value).__module__.startswith(("os", "_io", "_thread", "_contextvars"))
        return f"#{digest(type(value) if is_stateful else portable(value))}", wrapped_in(subject, value)


class _Executed(_Walk):
    """Follows everything, and refuses what it cannot describe."""

    def _describe(self, subject: str, value: Any) -> _Description:
        if callable(value) and not isinstance(value, WRAPPERS) and not belongs_to_the_user(value):
            package, name = package_of(value), str(getattr(value, "__name__", ""))
            if package == "ascendc" and name == "platform":
                return repr(value()), ()
            is_impure = _READS_OUTSIDE.fullmatch(name) and name not in _SETTLED
            is_of_the_process = re.search(r"\b(random|distributed)\b", str(getattr(value, "__module__", "")))
            if package not in _PURE_MODULES or is_impure or is_of_the_process:
                raise _unprovable(subject)
        return super()._describe(subject, value)

    def _function(self, function: types.FunctionType) -> _Description:
        if belongs_to_the_user(function):
            for module in imports_in(function.__code__):
                raise _unprovable(f"the import of {module} in {function.__qualname__}")
        return super()._function(function)

    def _reads(self, name: str) -> bool:
        return not _is_special(name) and name not in _BOOKKEEPING

    def _uses(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool:
        return name not in ("__repr__", "__init_subclass__")

    def _in_module(self, module: types.ModuleType, name: str) -> Any:
        return getattr(module, name, _MISSING)

    def _tensor(self, subject: str, tensor: torch.Tensor) -> str:
        words = f"{tensor.dtype} {list(tensor.shape)} {tensor.stride()} on {tensor.device}"
        if tensor.is_meta:
            return words
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
            raise _unprovable(subject)
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
        return f"{words} #{hashlib.sha256(ctypes.string_at(dense.data_ptr(), dense.nbytes)).hexdigest()}"

    def _foreign(self, subject: str, value: Any) -> _Description:
        if (op := fingerprints.op_name(value)) is not None:
            if fingerprints.is_users_composite(op):  # It leaves no name in the graph by which to check it.
                raise _unprovable(subject)
            return op, ()
        if hasattr(value, "cache_info"):  # It may remember a result from before its inputs changed.
            raise _unprovable(subject)
        if isinstance(value, types.BuiltinFunctionType):
            return portable(value), wrapped_in(subject, value)
        if type(value) is object or type(value).__module__ in ("typing", "types") or isinstance(value, _DESCRIPTORS):
            return portable(value), ()
        if package_of(value) == "torch" and hasattr(type(value), "__members__"):  # An enum of C++'s.
            return str(value), ()
        if package_of(value) == "numpy" and (callable(value) or type(value).__module__ == "numpy.dtypes"):
            return portable(getattr(value, "__name__", value)), ()
        raise _unprovable(subject)


def _virtual_subclasses(values: list[Any]) -> Facts:
    """`register` makes a subclass without changing its bases."""
    classes = [value for value in values if issubclass(type(value), type)]
    pairs = itertools.product(
        filter(belongs_to_the_user, classes), (each for each in classes if type(each) is abc.ABCMeta)
    )
    return [(f"a base of {each.__qualname__}", base.__qualname__) for each, base in pairs if issubclass(each, base)]


def _unprovable(subject: str) -> UnportableError:
    return UnportableError(
        f"code that runs only while tracing uses {subject}, which another process cannot check. To have it cached, "
        "compute that value beforehand and keep it in a global"
    )


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_implicit(name: str) -> bool:
    """Whether Python calls such a method without any code naming it."""
    return name == "_missing_" or (_is_special(name) and name not in _CONSTRUCTORS)


def _name_of(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return f"the module {value.__name__}"
    return value.__qualname__ if isinstance(value, type | types.FunctionType) else f"a {type(value).__qualname__}"
