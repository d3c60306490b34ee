"""Traces one call with Dynamo, and keeps the bytecode that Dynamo generates. This reads private torch APIs."""

import collections
import contextlib
import dataclasses
import dis
import inspect
import itertools
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo import convert_frame, exc, symbolic_convert, utils
from torch._dynamo.eval_frame import make_set_enable_dynamic
from torch._dynamo.variables.torch_function import torch_function_mode_stack_state_mgr
from torch.fx import GraphModule

from ascendc.backends._cache import constants
from ascendc.backends._cache.fingerprints import UnportableError, nested_codes
from ascendc.backends._cache.guards import FUNCTION

GraphBreak = (exc.Unsupported, exc.UserError)
function_modes_off = torch_function_mode_stack_state_mgr

# Torch function modes must be off during a trace. Some versions of Dynamo do that, and doing it twice loses the modes.
_MUST_DISABLE_MODES = any(
    "torch_function_mode_stack_state_mgr" in code.co_names
    for code in nested_codes(convert_frame.compile_frame.__code__)
)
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


@dataclasses.dataclass(frozen=True)
class Trace:
    frame: Frame
    module: GraphModule | None
    example_inputs: Sequence[Any]
    tensor_sources: Sequence[Any]  # Dynamo's source of each tensor among the inputs.
    output: Any  # Dynamo's record of guards and shapes.
    traced_code: Sequence[types.CodeType]
    constant_calls: Sequence[constants.Call]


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
            constants.record_calls() as constant_calls,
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
