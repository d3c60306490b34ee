"""Turns Dynamo's guards into observations. It reads private torch APIs."""

import ast
import math
import types
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from ascendc.backends._cache import fingerprints, guards
from ascendc.backends._cache.fingerprints import UnportableError, portable
from ascendc.backends._cache.guards import CONDITION, Observation, Scope
from ascendc.backends._dynamo import in_words

_IDENTITIES = {
    "ID_MATCH",
    "FUNCTION_MATCH",
    "CLOSURE_MATCH",
    "CLASS_MATCH",
    "MODULE_MATCH",
    "BUILTIN_MATCH",
    "NN_MODULE",
    "FUNCTION_CODE_MATCH",
    "NATIVE_METHOD_MATCH",
}
_CONSTANTS = {"EQUALS_MATCH", "CONSTANT_MATCH", "CONSTANT_SUBCLASS_MATCH", "BOOL_MATCH", "NONE_MATCH"}
_MEMBERSHIPS = {"DICT_CONTAINS", "DICT_NOT_CONTAINS", "SET_CONTAINS", "SET_NOT_CONTAINS"}
# `{0}` is the object. The other fields are the guard's own keywords.
_TEMPLATES = {
    "TYPE_MATCH": "type({0})",
    "NOT_NONE_MATCH": "{0} is None",
    "WEAKREF_ALIVE": "{0} is None",
    "HASATTR": "hasattr({0}, {attr!r})",
    "NOT_PRESENT_IN_GENERIC_DICT": "{attr!r} in {0}.__dict__",
    "SEQUENCE_LENGTH": "(type({0}), len({0}))",
    "EMPTY_NN_MODULE_HOOKS_DICT": "len({0})",
    "DICT_KEYS_MATCH": "(type({0}), list({0}))",
    "MAPPING_KEYS_CHECK": "list({0})",
    "ORDERED_DICT_KEYS_MATCH": "list({0})",
    "ORDERED_DICT_ORDER_MATCH": "list({0})",
    "DICT_VERSION": "list({0}.items())",
    "NO_TANGENT_MATCH": "___has_no_tangent({0})",
    "FAKE_TENSOR_MATCH": "type({0})",
    "COUNT_ITERATOR_MATCH": "repr({0})",
    "TUPLE_ITERATOR_LEN": "___tuple_iterator_len({0})",
    "RANGE_ITERATOR_MATCH": "___normalize_range_iter({0})",
    "DISPATCH_KEY_SET_MATCH": "repr({0})",
}
FUNCTION_MODES = "torch.overrides._get_current_function_mode_stack()"
_SETTINGS = {
    "autocast": "autocast()",
    "the default dtype": "torch.get_default_dtype()",
    "the default device": "torch.utils._device.CURRENT_DEVICE",
    "the use of deterministic algorithms": "torch.are_deterministic_algorithms_enabled()",
    "the choice of attention kernels": "[is_on() for is_on in attention_switches]",
    "the stack of torch function modes": f"list(map(type, {FUNCTION_MODES}))",
}
# The settings stand for these, or a cached function always runs with the same.
_AMBIENT = {
    "AUTOGRAD_SAVED_TENSORS_HOOKS", "DEFAULT_DEVICE", "DETERMINISTIC_ALGORITHMS", "DUAL_LEVEL", "FSDP_TRAINING_STATE",
    "FUNCTORCH_STACK_MATCH", "FX_ANNOTATION", "GLOBAL_STATE", "GRAD_MODE", "SHAPE_ENV", "TORCH_FUNCTION_STATE",
}  # fmt: skip


def names_of_dynamo() -> Scope:
    from torch._dynamo.guards import _get_closure_vars

    return {"torch": torch, "math": math, **_get_closure_vars()}


class Observer:
    def __init__(self, arguments: Scope, global_names: Scope) -> None:
        self.steps: list[str] = []
        self._observations: dict[str, Observation] = {}
        self._scope = {**names_of_dynamo(), **guards.HELPERS, "L": arguments, "G": global_names}
        self._variables: dict[str, str] = {}
        self._classes: dict[type, str] = {}
        self.taken_whole: dict[str, None] = {}  # Objects whose contents Dynamo takes for constants.
        self._distinct: dict[str, None] = {}  # Objects whose identity matters only among themselves.

    @property
    def observations(self) -> list[tuple[Any, ...]]:
        return [tuple(it) for it in self._observations.values()]

    @property
    def variables(self) -> dict[str, Any]:
        """All the objects that Dynamo reached."""
        return {name: self._scope[name] for name in self._variables.values()}

    def observe_trace(self, output: Any, traced_code: Iterable[types.CodeType]) -> None:
        """`output` is Dynamo's output graph, after the backend has added its own conditions on shapes."""
        tracked = output.shape_env.tracked_fakes or []
        fakes = {it.source.name: it.fake for it in tracked}
        # The arguments first, since they are what usually differs.
        for guard in sorted(output.guards, key=lambda it: (not it.name.startswith("L["), len(it.name), it.name)):
            self._observe_guard(guard, fakes)
        for source in sorted(output.guard_on_key_order, key=lambda it: it.name):
            self._add(f"the keys of {in_words(source.name)}", f"list({self._variable(source)})")
        self._add("the number of different tensors and objects", f"len(set(map(id, [{', '.join(self._distinct)}])))")
        for subject, expression in _SETTINGS.items():
            self._add(subject, expression)
        self._observe_methods(set(traced_code))
        conditions = output.shape_env.produce_guards(
            [it.fake for it in tracked],
            [it.source for it in tracked],
            input_contexts=[it.symbolic_context for it in tracked],
            source_ref=lambda source: source.name,
            ignore_static=True,
        )
        for condition in conditions:
            self._add(CONDITION + in_words(condition), condition)

    def observe_overlaps(self, sources: Sequence[Any]) -> None:
        self._add("how the inputs overlap in memory", f"overlaps([{', '.join(map(self._variable, sources))}])")

    def observe_current_device(self) -> None:
        self._add("the current npu", "torch.npu.current_device()")

    def watch(self, subject: str, name: str) -> None:
        """Has the deep checks run again if a call brings another object than the last did."""
        self._add(subject, f"Same({name})")

    def _observe_guard(self, guard: Any, fakes: Scope) -> None:
        kind = guard.create_fn_name()
        if kind in _AMBIENT:
            return
        if not guard.name:  # It is on some state of the process.
            raise UnportableError(f"Dynamo's {kind} guard has no stored form")
        source, keywords = guard.originating_source, getattr(guard.create_fn, "keywords", {})
        if kind == "HASATTR" and not keywords:  # Before torch 2.12 the source is the attribute, which may not exist.
            while not hasattr(source, "member") and source.base.name == source.name:
                source = source.base
            source, keywords = source.base, {"attr": getattr(source, "member", "__code__")}
        name, subject = self._variable(source), in_words(source.name)
        value = self._scope[name]
        if kind == "TENSOR_MATCH":
            self._observe_tensor(subject, name, fakes.get(guard.name, value))
        elif kind == "DUPLICATE_INPUT":
            other = keywords["source_b"]
            self._add(f"whether {subject} is {in_words(other.name)}", f"{name} is {self._variable(other)}")
        elif kind in _CONSTANTS or kind in _IDENTITIES:
            self._observe_object(subject, name, is_identity=kind in _IDENTITIES)
        elif kind in _MEMBERSHIPS and "key" in keywords:
            key = keywords["key"]
            if spelling := repr(key) if _is_literal(key) else fingerprints.import_expression(key):
                self._add(f"whether {subject} has {portable(key)}", f"{spelling} in {name}")
            else:
                self._add(f"the keys of {subject}", f"set({name})")
        elif kind in _TEMPLATES and all(map(_is_literal, keywords.values())):
            expression = _TEMPLATES[kind].format(name, **keywords)
            self._add(expression.replace(name, subject), expression)
            self._classes.setdefault(type(value), f"type({name})")
        else:
            raise UnportableError(f"Dynamo's {kind} guard on {subject} has no stored form")

    def _observe_tensor(self, subject: str, name: str, traced: torch.Tensor) -> None:
        if type(self._scope[name]) not in (torch.Tensor, torch.nn.Parameter) or traced.layout != torch.strided:
            raise UnportableError(f"{subject} is not a plain strided tensor")
        free = [
            [dim for dim, size in enumerate(sizes) if isinstance(size, torch.SymInt) and not size.node.expr.is_number]
            for sizes in (traced.shape, traced.stride())
        ]
        self._add(f"the type, dtype, device or requires_grad of {subject}", f"kind({name})")
        self._add(subject, f"layout({name}, {free[0]}, {free[1]})", is_shape=True)
        self._distinct[name] = None

    def _observe_object(self, subject: str, name: str, is_identity: bool) -> None:
        value = self._scope[name]
        if isinstance(value, bool | int | float | str | None):
            self._add(subject, f"repr({name})")  # Which tells 1 from True, and 0.0 from -0.0.
        elif isinstance(value, types.FunctionType | types.MethodType) and hasattr(value, "__code__"):
            # Torch makes several functions from one code, so that alone does not tell them apart.
            self._add(subject, f"({name}.__name__, {name}.__code__, {name}.__defaults__, {name}.__kwdefaults__)")
        elif isinstance(value, type | types.ModuleType | types.CodeType | types.BuiltinFunctionType | torch.dtype):
            self._add(subject, name)
            if isinstance(value, type):
                self._classes.setdefault(value, name)
        else:
            self._add(subject, f"portable({name})")
            self._classes.setdefault(type(value), f"type({name})")
            self.taken_whole[name] = None
            if is_identity:
                self._distinct[name] = None
                self.watch(subject, name)

    def _observe_methods(self, traced: set[types.CodeType]) -> None:
        """Dynamo trusts classes not to change, but they are patched between calls too."""
        for owner, expression in self._classes.items():
            attributes = ((name, it) for base in owner.__mro__ for name, it in vars(base).items())
            for name in sorted({name for name, it in attributes if traced.intersection(fingerprints.codes_of(it))}):
                self._add(f"{owner.__qualname__}.{name}", f"method({expression}, {name!r})")

    def _variable(self, source: Any) -> str:
        """Sources are long chains of attributes, and most links are shared."""
        if source.name not in self._variables:
            expression, base = source.name, getattr(source, "base", None)
            if base is not None and base.name == expression:  # A mere tag on its base.
                return self._variable(base)
            if base is not None and base.name and base.name in expression:
                expression = expression.replace(base.name, self._variable(base))
            name = f"v{len(self.steps)}_"
            self._scope[name] = self.evaluate(expression, source.name)
            self._variables[source.name] = name
            self.steps.append(f"{name} = {expression}")
        return self._variables[source.name]

    def _add(self, subject: str, expression: str, is_shape: bool = False) -> Any:
        found = self.evaluate(expression, subject)
        self._observations.setdefault(expression, Observation(subject, expression, portable(found), is_shape))
        return found

    def evaluate(self, expression: str, subject: str) -> Any:
        try:
            return eval(expression, self._scope)
        except UnportableError:
            raise
        except Exception as error:
            raise UnportableError(f"{subject} cannot be read outside Dynamo ({error!r})") from error


def _is_literal(value: Any) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
