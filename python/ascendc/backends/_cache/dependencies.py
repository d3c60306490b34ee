"""Lists what Python code can read, in words that another process can compare.

Dynamo guards most of what it inlines, and nothing of the code that simply runs while it traces: a function under
`allow_in_graph`, a Meta kernel, a decomposition or a pass. Both kinds are followed here, from each function to the
globals, variables and attributes that it names.
"""

import abc
import argparse
import collections
import contextlib
import ctypes
import dis
import enum
import functools
import hashlib
import inspect
import itertools
import logging
import re
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ascendc.backends._cache import fingerprints
from ascendc.backends._cache.fingerprints import UnportableError, digest, is_the_users, portable

Facts = list[tuple[str, str]]  # Subjects, as a message names them, and what each is.
_Parts = Iterator[tuple[str, Any]]

_MISSING = "nothing"
_NUMBERS = (bool, int, float, complex, type(None))
_SEQUENCES = (list, tuple, collections.deque)
_WRAPPERS = (
    types.MethodType,
    functools.partial,
    functools.partialmethod,
    functools.cached_property,
    property,
    types.DynamicClassAttribute,
)
_VALUES = (
    *_NUMBERS, str, bytes, range, slice, types.EllipsisType, re.Pattern,
    torch.dtype, torch.device, torch.layout, torch.memory_format, torch.finfo, torch.iinfo,
)  # fmt: skip
# Their state is all in their attributes.
_RECORDS = (torch.nn.Module, types.SimpleNamespace, argparse.Namespace, torch.no_grad, torch.autocast)
_WITHOUT_EFFECT = (logging.Logger, torch.autograd.function.FunctionCtx)
# What these compute depends only on what they are given, but for the functions below.
_PURE_MODULES = {
    "abc", "ascendc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses", "enum",
    "functools", "itertools", "logging", "math", "numbers", "numpy", "operator", "re", "torch", "types", "typing",
    "warnings",
}  # fmt: skip
_READS_OUTSIDE = re.compile(
    r"open|input|eval|exec|globals|vars|id|hash|__import__|load(txt)?|from_?file|genfromtxt|memmap|default_rng"
    r"|initial_seed|device_count|(get|current|are)_\w+|is_(\w+_)?(available|enabled|initialized|supported)"
)
_SETTLED = {"get_default_dtype", "get_default_device", "get_autocast_dtype", "is_autocast_enabled", "is_grad_enabled"}
_SETTLED |= {"get_ctx"}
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


def users_parts(value: Any) -> list[Any]:
    """The value if it is the user's, or else what torch has wrapped in it."""
    found, queue = dict[int, Any](), [value]
    for item in queue:
        if id(item) not in found:
            found[id(item)] = item
            queue += [] if _is_the_users(item) else [part for _, part in _wrapped_in("", item)]
    return list(filter(_is_the_users, found.values()))


def difference(stored: Facts, present: Facts) -> str | None:
    for (subject, was), (other, now) in zip(stored, present, strict=False):
        if (subject, was) != (other, now):
            if subject != other or "#" in was + now:
                return f"{subject} has changed"
            return f"{subject} has changed from {was:.200} to {now:.200}"
    return None if len(stored) == len(present) else "what its code names has changed"


class _Walk:
    def walk(self, roots: Iterable[Any]) -> Facts:
        facts: Facts = []
        queue = [(_name_of(root), root) for root in roots]
        first_met: dict[int, int] = {}
        for subject, value in queue:  # The queue keeps each value alive, so no id is reused.
            if id(value) in first_met:
                facts.append((subject, f"#{first_met[id(value)]}"))
                continue
            # Whether equal constants are one object depends on how their module was loaded.
            if not isinstance(value, (*_VALUES, tuple, frozenset)):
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

    def _describe(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        kind = type(value)
        if issubclass(kind, enum.Enum):
            return portable(value), [(subject, kind), *self._attributes(portable(value), value, also="_value_")]
        if kind in _NUMBERS or value is _MISSING:
            return str(value), ()
        if kind in _VALUES:
            return f"#{digest(value)}", ()  # A string may be a secret.
        if kind is types.FunctionType:
            return self._function(value)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, (*_WRAPPERS, staticmethod, classmethod)):
            return kind.__name__, _wrapped_in(subject, value)
        if issubclass(kind, _WITHOUT_EFFECT):
            return "an object", ()
        return self._object(subject, value)

    def _object(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        kind, parts = type(value), list(_items_of(subject, value))
        if is_the_users(kind.__module__) or isinstance(value, _RECORDS):
            parts += [(subject, kind), *self._attributes(subject, value)]
        if isinstance(value, (*_SEQUENCES, dict, types.MappingProxyType, set, frozenset)):
            return f"a {kind.__name__} of {len(parts)}", parts
        if isinstance(value, _VALUES):
            return f"#{digest(next(base for base in _VALUES if isinstance(value, base)).__repr__(value))}", parts
        if hasattr(kind, "__array_interface__") and kind.__module__ == "numpy":
            if value.dtype.hasobject:
                return str(value.shape), [(subject, value.tolist())]
            return f"{value.dtype} {value.shape} #{hashlib.sha256(value.tobytes()).hexdigest()}", parts
        if isinstance(value, torch.Tensor):
            return self._tensor(subject, value), ()
        return (f"a {kind.__qualname__}", parts) if parts else self._foreign(subject, value)

    def _attributes(self, subject: str, value: Any, also: str = "") -> _Parts:
        for name, item in _state_of(value).items():
            is_part = isinstance(value, torch.nn.Module) and name in ("_modules", "_parameters", "_buffers")
            if name == also or is_part or self._reads(name):
                yield f"{subject}.{name}", item

    def _class(self, owner: type) -> tuple[str, Iterable[tuple[str, Any]]]:
        parts = [(f"the metaclass of {owner.__qualname__}", type(owner))] if _is_the_users(type(owner)) else []
        for base in owner.__mro__:
            is_own = _is_the_users(base)
            for name, attribute in list(vars(base).items()):
                functions = list(fingerprints.functions_of(attribute))
                is_wanted = self._uses(name, attribute, functions) if functions else self._reads(name)
                if is_wanted and (any(map(_is_the_users, functions)) if functions else is_own):  # Or torch is patched.
                    parts.append((f"{base.__qualname__}.{name}", attribute))
        if issubclass(owner, enum.Enum) and _is_the_users(owner):
            parts += [(portable(member), member) for member in owner.__members__.values()]
        return f"class {fingerprints.lineage_of(owner)}", parts

    def _function(self, function: types.FunctionType) -> tuple[str, Iterable[tuple[str, Any]]]:
        name = function.__qualname__
        if not _is_the_users(function):
            return f"function {name}", _wrapped_in(name, function)
        parts = [(f"a default of {name}", function.__defaults__), (f"a default of {name}", function.__kwdefaults__)]
        cells = _cells_of(function)
        for root, *attributes in _chains_in(function.__code__):
            scope = cells if root in function.__code__.co_freevars else function.__globals__
            subject, value = root, scope.get(root, function.__builtins__.get(root, _MISSING))
            while attributes and isinstance(value, types.ModuleType):
                subject, value = f"{subject}.{attributes[0]}", self._in_module(value, attributes.pop(0))
            parts.append((f"{subject} in {name}", value))
        parts += self._attributes(name, function)
        return f"{portable(function)}", parts

    def _reads(self, name: str) -> bool:
        raise NotImplementedError

    def _uses(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool:
        raise NotImplementedError

    def _in_module(self, module: types.ModuleType, name: str) -> Any:
        raise NotImplementedError

    def _tensor(self, subject: str, tensor: torch.Tensor) -> str:
        raise NotImplementedError

    def _foreign(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        """An object of a library's, whose state cannot be listed."""
        raise NotImplementedError


class _Inlined(_Walk):
    def __init__(
        self, guarded: Iterable[Any], names: Iterable[str], strings: Iterable[str], codes: Iterable[str]
    ) -> None:
        self._guarded, self._strings, self._codes = set(map(id, guarded)), set(strings), set(codes)
        self._names = {*names, *self._strings, "_fields", "_field_defaults"}  # Dynamo builds named tuples by these.

    def _class(self, owner: type) -> tuple[str, Iterable[tuple[str, Any]]]:
        if not issubclass(owner, enum.Enum):
            return super()._class(owner)
        # Dynamo may run the methods of an enum, where it would inline those of other classes.
        wanted = (
            function
            for base in filter(_is_the_users, owner.__mro__)
            for name, attribute in vars(base).items()
            for function in fingerprints.functions_of(attribute)
            if (name in self._names or _is_implicit(name)) and portable(function) not in self._codes
        )
        executed = digest(of_executed(*wanted))
        words, parts = super()._class(owner)
        return f"{words} #{executed}", parts

    def _object(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        if isinstance(value, types.ModuleType):
            asked_for = self._strings.intersection(vars(value) if type(value) is types.ModuleType else ())
            present = sorted(name for name in asked_for if not isinstance(vars(value)[name], types.ModuleType))
            return f"one with {present} #{digest(value.__name__)}", ()
        if id(value) in self._guarded:
            # Dynamo traces an AttributeError with no guard that the attribute stays missing.
            present = sorted(self._names.intersection(_state_of(value)))
            return f"an object with {present}", [(subject, type(value)), *_wrapped_in(subject, value)]
        return super()._object(subject, value)

    def _function(self, function: types.FunctionType) -> tuple[str, Iterable[tuple[str, Any]]]:
        if _is_the_users(function) and portable(function) not in self._codes:
            return f"function {function.__qualname__}", _wrapped_in(function.__qualname__, function)
        return super()._function(function)

    def _reads(self, name: str) -> bool:
        return name in self._names and (name == "__doc__" or not _is_special(name)) and name not in _BOOKKEEPING

    def _uses(self, name: str, attribute: Any, functions: list[types.FunctionType]) -> bool:
        if _is_implicit(name) or (name in self._names and not inspect.isfunction(attribute)):  # Dynamo may have run it.
            self._codes.update(portable(function) for function in functions if _is_the_users(function))
        return name in self._names or any(_is_the_users(each) and portable(each) in self._codes for each in functions)

    def _in_module(self, module: types.ModuleType, name: str) -> Any:
        # Dynamo guards a library's attributes, and one that is loaded lazily may be missing yet.
        return vars(module).get(name, _MISSING) if _is_plain_module_of_the_users(module) else _MISSING

    def _tensor(self, subject: str, tensor: torch.Tensor) -> str:
        return "a tensor"  # Those that a trace reads are its inputs.

    def _foreign(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        is_stateful = type(value).__module__.startswith(("os", "_io", "_thread", "_contextvars"))
        return f"#{digest(type(value) if is_stateful else portable(value))}", _wrapped_in(subject, value)


class _Executed(_Walk):
    def _describe(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        if callable(value) and not isinstance(value, _WRAPPERS) and not _is_the_users(value):
            package, name = _package_of(value), str(getattr(value, "__name__", ""))
            if package == "ascendc" and name == "platform":
                return repr(value()), ()
            is_impure = _READS_OUTSIDE.fullmatch(name) and name not in _SETTLED
            is_impure = is_impure or re.search(r"\b(random|distributed)\b", str(getattr(value, "__module__", "")))
            if package not in _PURE_MODULES or is_impure:
                raise _unprovable(subject)
        return super()._describe(subject, value)

    def _function(self, function: types.FunctionType) -> tuple[str, Iterable[tuple[str, Any]]]:
        if _is_the_users(function):
            for module in _imports_in(function.__code__):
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

    def _foreign(self, subject: str, value: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        if (op := fingerprints.op_name(value)) is not None:
            if fingerprints.is_users_composite(op):  # It leaves no name in the graph by which to check it.
                raise _unprovable(subject)
            return op, ()
        if hasattr(value, "cache_info"):  # It may remember a result from before its inputs changed.
            raise _unprovable(subject)
        if isinstance(value, types.BuiltinFunctionType):
            return portable(value), _wrapped_in(subject, value)
        if type(value) is object or type(value).__module__ in ("typing", "types") or isinstance(value, _DESCRIPTORS):
            return portable(value), ()
        if _package_of(value) == "torch" and hasattr(type(value), "__members__"):  # An enum of C++'s.
            return str(value), ()
        if _package_of(value) == "numpy" and (callable(value) or type(value).__module__ == "numpy.dtypes"):
            return portable(getattr(value, "__name__", value)), ()
        raise _unprovable(subject)


_DESCRIPTORS = (
    types.MethodDescriptorType, types.WrapperDescriptorType, types.MemberDescriptorType, types.GetSetDescriptorType,
    type(collections.namedtuple("Record", "field").field),  # type: ignore[attr-defined]
)  # fmt: skip


def _virtual_subclasses(values: list[Any]) -> Facts:
    """`register` makes a subclass without changing its bases."""
    classes = [value for value in values if issubclass(type(value), type)]
    pairs = itertools.product(filter(_is_the_users, classes), (each for each in classes if type(each) is abc.ABCMeta))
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


def _module_of(value: Any) -> str:
    if type(value) is types.FunctionType:  # A wrapper takes the `__module__` of what it wraps.
        return str(value.__globals__.get("__name__"))
    if isinstance(value, types.BuiltinFunctionType):
        owner = value.__self__
        return value.__module__ or (owner if isinstance(owner, type) else type(owner)).__module__
    return str((value if isinstance(value, type) else type(value)).__module__)


def _package_of(value: Any) -> str:
    return _module_of(value).partition(".")[0].lstrip("_")


def _is_the_users(value: Any) -> bool:
    return is_the_users(_module_of(value)) and not isinstance(value, types.BuiltinFunctionType)


def _is_plain_module_of_the_users(module: types.ModuleType) -> bool:
    return type(module) is types.ModuleType and is_the_users(module.__name__)


def _state_of(value: Any) -> dict[str, Any]:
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


def _cells_of(function: types.FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is bound later.
            cells[name] = cell.cell_contents
    return cells


def _wrapped_in(subject: str, value: Any) -> _Parts:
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
        held = [vars(value).get("__wrapped__"), *_cells_of(value).values()]
        if _is_the_users(value):
            held = held[:1]
        # A library's own tables and locks are settled by its version.
        kinds = (*_VALUES, *_WRAPPERS, types.FunctionType)
        inner = [item for item in held if item is not None and (isinstance(item, kinds) or _is_the_users(item))]
    elif hasattr(type(value), "cache_info"):
        inner = [value.__wrapped__]
    return ((subject, item) for item in inner)


def _items_of(subject: str, value: Any) -> _Parts:
    if isinstance(value, dict | types.MappingProxyType):
        for key, item in list(dict.items(value) if isinstance(value, dict) else value.items()):
            yield f"a key of {subject}", key
            yield f"{subject}[{portable(key):.40}]", item
        if isinstance(value, collections.defaultdict):
            yield subject, value.default_factory
    elif isinstance(value, (*_SEQUENCES, set, frozenset)):
        items = value if isinstance(value, _SEQUENCES) else sorted(value, key=portable)
        yield from ((f"{subject}[{index}]", item) for index, item in enumerate(items))


def _chains_in(outer: types.CodeType) -> list[tuple[str, ...]]:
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


def _imports_in(outer: types.CodeType) -> list[str]:
    steps = (step for code in fingerprints.nested_codes(outer) for step in dis.get_instructions(code))
    return [step.argval for step in steps if step.opname == "IMPORT_NAME"]
