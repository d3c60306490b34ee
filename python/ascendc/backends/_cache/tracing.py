"""Traces one call with Dynamo, and keeps the bytecode that Dynamo generates. This patches private torch APIs."""

import collections
import contextlib
import dataclasses
import dis
import functools
import inspect
import itertools
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch._dynamo import convert_frame, exc, guards, symbolic_convert, utils
from torch._dynamo.eval_frame import make_set_enable_dynamic
from torch._dynamo.variables import ConstDictVariable, TorchInGraphFunctionVariable, functions, nn_module
from torch._dynamo.variables.torch_function import torch_function_mode_stack_state_mgr
from torch.fx import GraphModule

from ascendc._user_code import nested_codes
from ascendc.backends._cache.fingerprints import UnportableError

FUNCTION = "<function>"  # The key in the guards' `G` of the function that was traced.
GraphBreak = (exc.Unsupported, exc.UserError)
function_modes_off = torch_function_mode_stack_state_mgr

# Torch function modes must be off during a trace. Some versions of Dynamo do that, and doing it twice loses the modes.
_MUST_DISABLE_MODES = any(
    "torch_function_mode_stack_state_mgr" in code.co_names
    for code in nested_codes(convert_frame.compile_frame.__code__)
)
_LOOK_UP = "getitem_const_raise_exception_if_absent"
_suffixes = itertools.count()


@dataclasses.dataclass(frozen=True)
class Frame:
    """The code that Dynamo turns a function into. It gathers the graph's inputs, calls it, and builds the result."""

    code: types.CodeType
    graph_name: str | None  # The global by which the code calls the graph. None if there is nothing to compute.
    objects: dict[str, Any]  # The other globals that Dynamo added.
    scopes: dict[str, types.ModuleType]  # Added globals that refer to the `__dict__` of a module.

    def added_globals(self) -> dict[str, Any]:
        return {**{name: vars(module) for name, module in self.scopes.items()}, **self.objects}

    def globals_of(self, original: types.FunctionType) -> Mapping[str, Any]:
        return collections.ChainMap({**self.added_globals(), FUNCTION: original}, original.__globals__)

    def bind(self, original: types.FunctionType, graph: Callable[..., Any] | None) -> Callable[..., Any]:
        """Returns the code as a function. It must use the real globals, so Dynamo's join them under unique names."""
        used = {name: value for name, value in self.added_globals().items() if name in self.code.co_names}
        added = {**used, **({self.graph_name: graph} if self.graph_name else {})}
        suffix = next(_suffixes)
        renamed = {name: f"__ascendc_{suffix}_{name}" for name in added}
        code = self.code.replace(co_names=tuple(renamed.get(name, name) for name in self.code.co_names))
        function = _with_code(original, code)
        for name, value in added.items():
            original.__globals__[renamed[name]] = value
            weakref.finalize(function, original.__globals__.pop, renamed[name], None).atexit = False
        return function


class ConstantCall(NamedTuple):
    """A call whose result Dynamo treats as a constant, with no guard."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    result: Any
    has_run: bool  # True under `assume_constant_result`. Otherwise Dynamo may have supplied the result itself.


@dataclasses.dataclass(frozen=True)
class Trace:
    frame: Frame
    module: GraphModule | None
    example_inputs: Sequence[Any]
    tensor_sources: Sequence[Any]  # Dynamo's source of each tensor among the inputs.
    output: Any  # Dynamo's record of guards and shapes.
    traced_code: Sequence[types.CodeType]
    constant_calls: Sequence[ConstantCall]


@contextlib.contextmanager
def trace(
    function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic: bool | None
) -> Iterator[Trace]:
    """Traces the call. The graph can be compiled only inside the block, which keeps Dynamo's context alive."""
    _forget_replaced_modules(function.__globals__)
    with contextlib.ExitStack() as stack:
        stack.enter_context(convert_frame.compile_lock)
        stack.enter_context(utils.get_metrics_context())
        stack.enter_context(utils.dynamo_timed("cache_compile"))
        # A symbolic float makes the backend ask for another trace, and each of its values needs a capture anyway.
        stack.enter_context(torch._dynamo.config.patch(specialize_float=True))
        if dynamic is not None:
            stack.callback(make_set_enable_dynamic(dynamic)())
        with (
            _collect_added_globals(function.__globals__) as added,
            _record_constant_calls() as constant_calls,
            function_modes_off if _MUST_DISABLE_MODES else contextlib.nullcontext(),
        ):
            captured = convert_frame.fullgraph_capture(function, tuple(args), dict(kwargs))
        result, graph = captured.graph_capture_output, captured.backend_input
        frame = _frame_of(result, added, graph.backend_id if graph else None)
        records = result.output_graph, result.traced_code, constant_calls
        if graph is None:
            yield Trace(frame, None, [], [], *records)
            return
        context = torch._guards.TracingContext(graph.fake_mode)
        context.tensor_to_context = graph.tensor_to_context
        stack.enter_context(torch._guards.tracing(context))
        inputs = zip(graph.graph_module.graph.find_nodes(op="placeholder"), graph.example_inputs, strict=True)
        sources = [node._dynamo_source for node, value in inputs if isinstance(value, torch.Tensor)]
        yield Trace(frame, graph.graph_module, graph.example_inputs, sources, *records)


def _forget_replaced_modules(scope: dict[str, Any]) -> None:
    """Otherwise a module that has been imported again would be traced with its old globals."""
    symbolic_convert._import_module.cache_clear()
    for name, module in list(scope.items()):
        if name.startswith("__import_") and isinstance(module, types.ModuleType):
            scope[name] = sys.modules.get(module.__name__, module)


@contextlib.contextmanager
def _collect_added_globals(scope: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Collects the globals that Dynamo adds in the block, and removes those that no other trace shares."""
    before, added = set(scope), dict[str, Any]()
    try:
        yield added
    finally:
        for name in list(scope):
            if name.startswith("__import_"):
                added[name] = scope[name]
            # Match Dynamo's names, because another thread may have added globals too.
            elif name not in before and re.fullmatch(r"__\w*_\d+\w*|\w*_\d+_c\w+", name):
                added[name] = scope.pop(name)


@contextlib.contextmanager
def _record_constant_calls() -> Iterator[list[ConstantCall]]:
    """Yields a list that receives the constant calls traced in the block. The caller must hold Dynamo's lock."""
    calls: list[ConstantCall] = []
    invoke = functions.invoke_and_store_as_constant

    def invoke_and_record(tx: Any, function: Callable[..., Any], *rest: Any) -> Any:
        def recorded(*args: Any, **kwargs: Any) -> Any:
            calls.append(ConstantCall(function, args, kwargs, function(*args, **kwargs), has_run=True))
            return calls[-1].result

        return invoke(tx, recorded, *rest)

    with contextlib.ExitStack() as stack:
        for module in (functions, nn_module):
            stack.enter_context(mock.patch.object(module, "invoke_and_store_as_constant", invoke_and_record))
        for owner, field in ((TorchInGraphFunctionVariable, "value"), (functions.PolyfilledFunctionVariable, "fn")):
            stack.enter_context(mock.patch.object(owner, "call_function", _record_folds(owner, field, calls)))
        # Keep the guards on what the standard library's code reads, such as the environment. Dynamo would drop them.
        stack.enter_context(mock.patch.object(guards, "is_from_skip_guard_source", lambda source: False))  # noqa: PT008
        stack.enter_context(mock.patch.object(ConstDictVariable, _LOOK_UP, _guard_missing_keys()))
        yield calls


def substitute_for(function: Any) -> Any:
    """Returns the function that `substitute_in_graph` has registered to be traced instead, if there is one."""
    handlers = functions.PolyfilledFunctionVariable._get_polyfill_handlers()
    return getattr(handlers.get(function) if inspect.isroutine(function) else None, "__torch_dynamo_polyfill__", None)


def _guard_missing_keys() -> Callable[..., Any]:
    """Older torch traces a KeyError, as for an unset environment variable, with no guard that the key stays missing."""
    original = getattr(ConstDictVariable, _LOOK_UP)

    def look_up(self: Any, tx: Any, key: Any) -> Any:
        try:
            return original(self, tx, key)
        except exc.ObservedKeyError:
            if self.source is not None:
                guard: Any = guards.GuardBuilder.DICT_KEYS_MATCH
                if key.is_python_constant():
                    guard = functools.partial(guards.GuardBuilder.DICT_CONTAINS, key=key.as_python_constant())
                guards.install_guard(self.make_guard(guard))
            raise

    return look_up


def _record_folds(owner: Any, field: str, calls: list[ConstantCall]) -> Callable[..., Any]:
    original = owner.call_function

    def call_function(self: Any, tx: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        before = len(tx.output.graph.nodes), len(tx.output.traced_code)
        result = original(self, tx, args, kwargs)
        is_folded = before == (len(tx.output.graph.nodes), len(tx.output.traced_code))
        if is_folded and all(item.is_python_constant() for item in (result, *args, *kwargs.values())):
            given = [argument.as_python_constant() for argument in args]
            named = {name: argument.as_python_constant() for name, argument in kwargs.items()}
            if (value := result.as_python_constant()) is not None:  # A call that gives None is made for its effect.
                calls.append(ConstantCall(getattr(self, field), given, named, value, has_run=False))
        return result

    return call_function


def _frame_of(result: Any, added: Mapping[str, Any], graph_name: str | None) -> Frame:
    loaded = {step.argval for step in dis.get_instructions(result.bytecode) if step.opname == "LOAD_GLOBAL"}
    guarded = {name for guard in result.output_graph.guards for name in re.findall(r"G\['(\w+)'\]", guard.name)}
    objects, scopes = {}, {}
    for name in sorted((loaded | guarded).intersection(added) - {graph_name}):
        value = added[name]
        own_name = value.get("__name__") if isinstance(value, dict) else getattr(value, "__name__", None)
        module = sys.modules.get(own_name) if isinstance(own_name, str) else None
        if module is not None and value is vars(module):
            scopes[name] = module
        elif name not in guarded or value is module or callable(value) or str(own_name).startswith("namedtuple_"):
            objects[name] = value
        else:  # The object would be pickled by value, so its guards would only ever check a copy.
            raise UnportableError(f"it reads a {type(value).__name__} that belongs to no module")
    return Frame(result.bytecode, graph_name, objects, scopes)


def compile_uncached(function: types.FunctionType, backend: Any, dynamic: bool | None) -> Callable[..., Any]:
    """Applies `torch.compile` to a copy of the code, since Dynamo limits the recompiles of each code object."""
    return torch.compile(_with_code(function, function.__code__.replace()), backend=backend, dynamic=dynamic)


def _with_code(original: types.FunctionType, code: types.CodeType) -> types.FunctionType:
    function = types.FunctionType(code, original.__globals__, None, original.__defaults__, original.__closure__)
    function.__kwdefaults__ = original.__kwdefaults__
    return function


def backend_failure(backend: Callable[..., Any], error: Exception) -> Exception:
    """Wraps the error as `torch.compile` would."""
    return exc.BackendCompilerFailed(backend, error, inspect.currentframe())
