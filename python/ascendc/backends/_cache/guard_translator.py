"""Translates Dynamo's guards into portable guards. This reads private torch APIs."""

import types
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from ascendc.backends._cache import fingerprints
from ascendc.backends._cache.fingerprints import UnportableError, expression_for, fingerprint
from ascendc.backends._cache.guards import SIZE_CONDITION, PortableGuard, Scope, helpers
from ascendc.backends._dynamo import readable_name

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
    "the choice of attention kernels": "attention_switches()",
    "the stack of torch function modes": f"list(map(type, {FUNCTION_MODES}))",
}
# Guards on global state. `_SETTINGS` covers each, or else it is the same for every call of a cached function.
_GLOBAL_STATE_GUARDS = {
    "AUTOGRAD_SAVED_TENSORS_HOOKS", "DEFAULT_DEVICE", "DETERMINISTIC_ALGORITHMS", "DUAL_LEVEL", "FSDP_TRAINING_STATE",
    "FUNCTORCH_STACK_MATCH", "FX_ANNOTATION", "GLOBAL_STATE", "GRAD_MODE", "SHAPE_ENV", "TORCH_FUNCTION_STATE",
}  # fmt: skip


class GuardTranslator:
    def __init__(self, frame_locals: Scope, frame_globals: Scope) -> None:
        self.steps: list[str] = []
        self.guards: dict[str, PortableGuard] = {}  # By expression.
        self.opaque: set[str] = set()  # Variables for objects whose contents Dynamo assumes to be constant.
        self._scope = {**helpers(), "L": frame_locals, "G": frame_globals}
        self._variables: dict[str, str] = {}  # By the name of Dynamo's source.
        self._classes: dict[type, str] = {}  # An expression for each class that a guard mentions.
        self._distinct: dict[str, None] = {}  # Variables for objects that must not become aliases of each other.

    @property
    def variables(self) -> dict[str, Any]:
        """All the objects that Dynamo reached, by the variables that the steps assign."""
        return {name: self._scope[name] for name in self._variables.values()}

    def translate(self, output: Any, traced_code: Iterable[types.CodeType]) -> None:
        """`output` is Dynamo's output graph, after the backend has added its own conditions on shapes."""
        tracked = output.shape_env.tracked_fakes or []
        fakes = {item.source.name: item.fake for item in tracked}
        # Guards on arguments come first, so that a miss is explained by the likeliest cause.
        for guard in sorted(output.guards, key=lambda item: (item.name[:2] != "L[", len(item.name), item.name)):
            self._translate_guard(guard, fakes)
        for source in sorted(output.guard_on_key_order, key=lambda source: source.name):
            self.add(f"the keys of {readable_name(source.name)}", f"list({self._variable(source)})")
        self.add("the number of different tensors and objects", f"len(set(map(id, [{', '.join(self._distinct)}])))")
        for description, expression in _SETTINGS.items():
            self.add(description, expression)
        self._guard_methods(set(traced_code))
        conditions = output.shape_env.produce_guards(
            [item.fake for item in tracked],
            [item.source for item in tracked],
            input_contexts=[item.symbolic_context for item in tracked],
            source_ref=lambda source: source.name,
            ignore_static=True,
        )
        for condition in conditions:
            self.add(SIZE_CONDITION + readable_name(condition), condition)

    def guard_overlaps(self, sources: Sequence[Any]) -> None:
        self.add("how the inputs overlap in memory", f"overlaps([{', '.join(map(self._variable, sources))}])")

    def guard_identity(self, description: str, name: str) -> None:
        """Makes the deep checks run again whenever this is a different object than in the previous call."""
        self.add(description, f"Identity({name})")

    def _translate_guard(self, guard: Any, fakes: Scope) -> None:
        kind = guard.create_fn_name()
        if kind in _GLOBAL_STATE_GUARDS:
            return
        if not guard.name:  # A guard with no source is on some global state.
            raise UnportableError(f"Dynamo's {kind} guard has no stored form")
        source, keywords = guard.originating_source, getattr(guard.create_fn, "keywords", {})
        if kind == "HASATTR" and not keywords:  # Before torch 2.12 the source is the attribute, which may not exist.
            while not hasattr(source, "member") and source.base.name == source.name:
                source = source.base
            source, keywords = source.base, {"attr": getattr(source, "member", "__code__")}
        name, description = self._variable(source), readable_name(source.name)
        value = self._scope[name]
        if kind == "TENSOR_MATCH":
            self._guard_tensor(description, name, fakes.get(guard.name, value))
        elif kind == "DUPLICATE_INPUT":
            other = keywords["source_b"]
            self.add(f"whether {description} is {readable_name(other.name)}", f"{name} is {self._variable(other)}")
        elif kind in _CONSTANTS or kind in _IDENTITIES:
            self._guard_object(description, name, is_identity=kind in _IDENTITIES)
        elif kind in _MEMBERSHIPS and "key" in keywords:
            key = keywords["key"]
            try:
                self.add(f"whether {description} has {fingerprint(key)}", f"{expression_for(key, {})} in {name}")
            except UnportableError:
                self.add(f"the keys of {description}", f"set({name})")
        elif kind in _TEMPLATES and all(isinstance(given, str | int | None) for given in keywords.values()):
            expression = _TEMPLATES[kind].format(name, **keywords)
            self.add(expression.replace(name, description), expression)
            self._classes.setdefault(type(value), f"type({name})")
        else:
            raise UnportableError(f"Dynamo's {kind} guard on {description} has no stored form")

    def _guard_tensor(self, description: str, name: str, traced: torch.Tensor) -> None:
        if type(self._scope[name]) not in (torch.Tensor, torch.nn.Parameter) or traced.layout != torch.strided:
            raise UnportableError(f"{description} is not a plain strided tensor")
        free = [
            [dim for dim, size in enumerate(sizes) if isinstance(size, torch.SymInt) and not size.node.expr.is_number]
            for sizes in (traced.shape, traced.stride())
        ]
        self.add(f"the type, dtype, device or requires_grad of {description}", f"kind({name})")
        self.add(description, f"layout({name}, {free[0]}, {free[1]})")
        self._distinct[name] = None

    def _guard_object(self, description: str, name: str, is_identity: bool) -> None:
        value = self._scope[name]
        if isinstance(value, bool | int | float | str | None):
            self.add(description, f"repr({name})")  # As text, 1 differs from True, and 0.0 from -0.0.
        elif isinstance(value, types.FunctionType | types.MethodType) and hasattr(value, "__code__"):
            # The name is needed because torch makes several functions from one code object.
            self.add(description, f"({name}.__name__, {name}.__code__, {name}.__defaults__, {name}.__kwdefaults__)")
        elif isinstance(value, type | types.ModuleType | types.CodeType | types.BuiltinFunctionType | torch.dtype):
            self.add(description, name)
            if isinstance(value, type):
                self._classes.setdefault(value, name)
        else:
            self.add(description, f"fingerprint({name})")
            self._classes.setdefault(type(value), f"type({name})")
            self.opaque.add(name)
            if is_identity:
                self._distinct[name] = None
                self.guard_identity(description, name)

    def _guard_methods(self, traced: set[types.CodeType]) -> None:
        """Guards each traced method. Dynamo assumes that classes never change, but users patch them between calls."""
        for owner, expression in self._classes.items():
            items = (item for base in owner.__mro__ for item in vars(base).items())
            for name in sorted({name for name, value in items if traced.intersection(fingerprints.codes_of(value))}):
                self.add(f"{owner.__qualname__}.{name}", f"method({expression}, {name!r})")

    def _variable(self, source: Any) -> str:
        """Returns the variable that holds a source's value. Sources share long prefixes, so each link gets a step."""
        if source.name not in self._variables:
            expression, base = source.name, getattr(source, "base", None)
            if base is not None and base.name == expression:  # This source only tags its base.
                return self._variable(base)
            if base is not None and base.name and base.name in expression:
                expression = expression.replace(base.name, self._variable(base))
            name = f"v{len(self.steps)}_"
            self._scope[name] = self.evaluate(expression, source.name)
            self._variables[source.name] = name
            self.steps.append(f"{name} = {expression}")
        return self._variables[source.name]

    def add(self, description: str, expression: str) -> None:
        if expression not in self.guards:
            expected = fingerprint(self.evaluate(expression, description))
            self.guards[expression] = PortableGuard(description, expression, expected)

    def evaluate(self, expression: str, description: str) -> Any:
        try:
            return eval(expression, self._scope)
        except UnportableError:
            raise
        except Exception as error:
            raise UnportableError(f"{description} cannot be read outside Dynamo ({error!r})") from error
