"""Has Dynamo trace one call, and keeps its bytecode. It reads private torch APIs."""

import contextlib
import dataclasses
import dis
import importlib
import inspect
import itertools
import re
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo import convert_frame, exc, utils
from torch._dynamo.eval_frame import set_enable_dynamic
from torch._dynamo.variables.torch_function import torch_function_mode_stack_state_mgr
from torch.fx import GraphModule

GraphBreak = (exc.Unsupported, exc.UserError)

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
    input_sources: Sequence[Any]
    output: Any  # Dynamo's record of guards and shapes.
    traced_code: Sequence[types.CodeType]


@contextlib.contextmanager
def trace(function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic: bool | None) -> Iterator[Trace]:
    """The graph can be compiled inside the block."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(utils.get_metrics_context())
        stack.enter_context(utils.dynamo_timed("cache_compile"))
        # A symbolic float makes the backend ask for another trace, and each of its values needs a capture anyway.
        stack.enter_context(torch._dynamo.config.patch(specialize_float=True))
        if dynamic is not None:
            stack.enter_context(set_enable_dynamic(dynamic))
        with torch_function_mode_stack_state_mgr:
            captured = convert_frame.fullgraph_capture(function, tuple(args), dict(kwargs))
        result, graph = captured.graph_capture_output, captured.backend_input
        frame = _frame_of(result, function, graph and graph.backend_id)
        if graph is None:
            yield Trace(frame, None, [], [], result.output_graph, result.traced_code)
            return
        context = torch._guards.TracingContext(graph.fake_mode)
        context.tensor_to_context = graph.tensor_to_context
        stack.enter_context(torch._guards.tracing(context))
        sources = [node._dynamo_source for node in graph.graph_module.graph.find_nodes(op="placeholder")]
        yield Trace(frame, graph.graph_module, graph.example_inputs, sources, result.output_graph, result.traced_code)


def _frame_of(result: Any, function: types.FunctionType, graph_name: str | None) -> Frame:
    scope, imports = function.__globals__, dict(result.import_sources)
    loaded = {it.argval for it in dis.get_instructions(result.bytecode) if it.opname == "LOAD_GLOBAL"}
    guarded = {guard.name.split("'")[1] for guard in result.output_graph.guards if "G['" in guard.name}
    objects, scopes = {}, {}
    for name in (loaded | guarded).intersection(scope) - {graph_name, *imports}:
        if not _is_dynamos(name):
            continue
        value = scope[name]
        if isinstance(value, types.ModuleType):
            imports[name] = value.__name__
        elif isinstance(value, dict) and "__name__" in value:
            scopes[name] = value["__name__"]
        else:
            objects[name] = value
    return Frame(result.bytecode, graph_name, imports, objects, scopes)


def _is_dynamos(name: str) -> bool:
    """It numbers the globals that it adds."""
    return name.startswith("__import_") or re.fullmatch(r"_\w*_\d+|\w*_\d+_c\w+", name) is not None


def backend_failure(backend: Callable[..., Any], error: Exception) -> Exception:
    """As `torch.compile` reports it."""
    return exc.BackendCompilerFailed(backend, error, inspect.currentframe())


def mark_dynamic(tensor: torch.Tensor, dim: int) -> None:
    torch._dynamo.maybe_mark_dynamic(tensor, dim)
