"""Has Dynamo trace one call, and keeps its bytecode. It reads private torch APIs."""

import collections
import contextlib
import dataclasses
import dis
import importlib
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

# Where Dynamo does that itself, doing it twice would lose the modes.
_CALLER_SETS_MODES_ASIDE = any(
    "torch_function_mode_stack_state_mgr" in code.co_names
    for code in nested_codes(convert_frame.compile_frame.__code__)
)
_suffixes = itertools.count()


@dataclasses.dataclass(frozen=True)
class Frame:
    """What Dynamo turns a function into: code that gathers the graph's inputs, calls it, and builds the result.

    The cache stores these fields by name.
    """

    code: types.CodeType
    graph_name: str | None  # The global that it calls, unless there was nothing to compute.
    imports: dict[str, str]  # Modules, by the globals that stand for them.
    objects: dict[str, Any]  # Dynamo's other additions to the globals.
    scopes: dict[str, str]  # Those that are the globals of a module.

    def private_globals(self) -> dict[str, Any]:
        modules = {name: importlib.import_module(module) for name, module in self.imports.items()}
        scopes = {name: vars(importlib.import_module(module)) for name, module in self.scopes.items()}
        return {**modules, **scopes, **self.objects}

    def globals_of(self, original: types.FunctionType) -> Mapping[str, Any]:
        return collections.ChainMap({**self.private_globals(), FUNCTION: original}, original.__globals__)

    def bind(self, original: types.FunctionType, graph: Callable[..., Any] | None) -> Callable[..., Any]:
        """The code reads and writes the function's real globals, so its own go there too, under unique names."""
        used = {name: it for name, it in self.private_globals().items() if name in self.code.co_names}
        added = {**used, **({self.graph_name: graph} if self.graph_name else {})}
        suffix = next(_suffixes)
        renamed = {name: f"__ascendc_{suffix}_{name}" for name in added}
        code = self.code.replace(co_names=tuple(renamed.get(name, name) for name in self.code.co_names))
        function = types.FunctionType(code, original.__globals__, None, original.__defaults__, original.__closure__)
        function.__kwdefaults__ = original.__kwdefaults__
        for name, value in added.items():
            original.__globals__[renamed[name]] = value
            weakref.finalize(function, original.__globals__.pop, renamed[name], None).atexit = False
        return function


@dataclasses.dataclass(frozen=True)
class Trace:
    frame: Frame
    module: GraphModule | None
    example_inputs: Sequence[Any]
    tensor_sources: Sequence[Any]  # Where the tensors among those come from.
    output: Any  # Dynamo's record of guards and shapes.
    traced_code: Sequence[types.CodeType]
    constant_calls: Sequence[constants.Call]


@contextlib.contextmanager
def trace(
    function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic: bool | None
) -> Iterator[Trace]:
    """The graph can be compiled inside the block."""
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
            _collecting_additions(function.__globals__) as added,
            constants.watching() as constant_calls,
            function_modes_off if _CALLER_SETS_MODES_ASIDE else contextlib.nullcontext(),
        ):
            captured = convert_frame.fullgraph_capture(function, tuple(args), dict(kwargs))
        result, graph = captured.graph_capture_output, captured.backend_input
        frame = _frame_of(result, added, graph.backend_id if graph else None)
        evidence = result.output_graph, result.traced_code, constant_calls
        if graph is None:
            yield Trace(frame, None, [], [], *evidence)
            return
        context = torch._guards.TracingContext(graph.fake_mode)
        context.tensor_to_context = graph.tensor_to_context
        stack.enter_context(torch._guards.tracing(context))
        inputs = zip(graph.graph_module.graph.find_nodes(op="placeholder"), graph.example_inputs, strict=True)
        sources = [node._dynamo_source for node, value in inputs if isinstance(value, torch.Tensor)]
        yield Trace(frame, graph.graph_module, graph.example_inputs, sources, *evidence)


def _forget_replaced_modules(scope: dict[str, Any]) -> None:
    """Or a module that was imported anew is traced with its old globals."""
    symbolic_convert._import_module.cache_clear()
    for name, module in list(scope.items()):
        if name.startswith("__import_") and isinstance(module, types.ModuleType):
            scope[name] = sys.modules.get(module.__name__, module)


@contextlib.contextmanager
def _collecting_additions(scope: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives the globals that Dynamo adds in the block. Those that no other trace shares are taken out again."""
    before, added = set(scope), dict[str, Any]()
    try:
        yield added
    finally:
        for name in list(scope):
            if name.startswith("__import_"):
                added[name] = scope[name]
            elif name not in before and re.fullmatch(r"__\w*_\d+\w*|\w*_\d+_c\w+", name):  # Not another thread's.
                added[name] = scope.pop(name)


def _frame_of(result: Any, added: Mapping[str, Any], graph_name: str | None) -> Frame:
    loaded = {it.argval for it in dis.get_instructions(result.bytecode) if it.opname == "LOAD_GLOBAL"}
    guarded = {name for guard in result.output_graph.guards for name in re.findall(r"G\['(\w+)'\]", guard.name)}
    imports, objects, scopes = {}, {}, {}
    for name in sorted((loaded | guarded).intersection(added) - {graph_name}):
        value = added[name]
        own_name = value.get("__name__") if isinstance(value, dict) else getattr(value, "__name__", None)
        module = sys.modules.get(own_name) if isinstance(own_name, str) else None
        if module is not None and value is module:
            imports[name] = module.__name__
        elif module is not None and value is vars(module):
            scopes[name] = module.__name__
        elif name not in guarded or callable(value) or str(own_name).startswith("namedtuple_"):
            objects[name] = value
        else:  # Its guards would check a copy.
            raise UnportableError(f"it reads a {type(value).__name__} that belongs to no module")
    return Frame(result.bytecode, graph_name, imports, objects, scopes)


def compile_privately(function: types.FunctionType, backend: Any, dynamic: bool | None) -> Callable[..., Any]:
    """`torch.compile` on a copy of the code, since Dynamo limits the recompiles of each code object."""
    copy = types.FunctionType(
        function.__code__.replace(), function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return torch.compile(copy, backend=backend, dynamic=dynamic)


def backend_failure(backend: Callable[..., Any], error: Exception) -> Exception:
    """As `torch.compile` reports it."""
    return exc.BackendCompilerFailed(backend, error, inspect.currentframe())


def mark_dynamic(tensor: torch.Tensor, dim: int) -> None:
    torch._dynamo.maybe_mark_dynamic(tensor, dim)
