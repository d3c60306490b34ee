"""Turns an optimised graph into Python source, which is both what runs and what the cache stores."""

import dataclasses
import itertools
import linecache
import operator
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ascendc.backends import _aliasing, _analysis, _aot, _nodes, _symbolic
from ascendc.backends._aot import GraphInfo
from ascendc.backends._fusion.fusion_check import with_fusion_checks

_file_numbers = itertools.count()


@dataclasses.dataclass(frozen=True)
class Signature:
    """What a runner must know to capture a graph and replay it for other inputs. Inputs are given by position."""

    input_names: list[str]
    unused_inputs: list[int]
    static_inputs: list[int]
    mutated_inputs: list[int]
    fixed_shape_inputs: list[int]
    addressed_inputs: list[int]  # An op may read any part of their storages.
    reads_storage_offsets: bool
    uncapturable_reason: str | None
    is_inference: bool
    device: int | None = dataclasses.field(default=None, kw_only=True)  # Where to capture if no input is on an npu.


@dataclasses.dataclass(frozen=True)
class Program(Signature):
    """The source of a graph, with the data that it needs. The cache pickles this."""

    # Defines `forward(self, ...)`, which does the device's work, and `kernel(*args)`, which is the entry point.
    # `kernel` runs `forward` through `run(inputs)`, and then rebuilds the outputs that are views of inputs.
    py_code: str
    names: dict[str, Any]  # The source's globals.
    constants: dict[str, Any]  # The attributes of `self`.
    rebuilds_all_views: bool  # Whether `kernel` rebuilds every output that is a view of an input.
    computes_on_npu: bool
    fused: dict[str, int]
    fusion_record: dict[str, Any] | None = None  # For the accuracy check, if anything was fused.

    def define(self, make_runner: Callable[[Callable[..., Any]], _aot.Boxed]) -> Callable[..., Any]:
        """Executes the source, and returns `kernel`. `make_runner` gets `forward`, and supplies `run`."""
        file_name = f"<eval_with_key>.ascendc.{next(_file_numbers)}"
        linecache.cache[file_name] = (len(self.py_code), None, self.py_code.splitlines(keepends=True), file_name)
        scope = dict(self.names)
        exec(compile(self.py_code, file_name, "exec"), scope)
        constants = types.SimpleNamespace(**self.constants)
        run = make_runner(types.MethodType(scope.pop("forward"), constants))
        if self.fusion_record:
            run = with_fusion_checks(run, self.fusion_record, constants)
        # `kernel` gets its own globals, so that no reference cycle delays the release of captured graphs.
        return types.FunctionType(scope.pop("kernel").__code__, {**scope, "run": run})


def generate(module: GraphModule, info: GraphInfo, fused: Mapping[str, int]) -> Program:
    """Generates the program. This edits the graph, to remove the outputs that are views of inputs."""
    graph = module.graph
    wrapper = _Wrapper(module, info.outputs_aliasing_inputs)
    graph.output_node().args = (tuple(wrapper.computed),)
    with _aot.keep_random_ops():
        graph.eliminate_dead_code()
    code = graph.python_code(root_module="self")
    used = {node.target.partition(".")[0] for node in graph.nodes if node.op in ("get_attr", "call_module")}
    if fusion_record := module.meta.get("fusion_record"):
        used.update(name.partition(".")[0] for name in fusion_record["constants"])
    return Program(
        **vars(signature_of(module, info)),
        py_code=f"{code.src.strip()}\n\n\n{wrapper.source}",
        names=dict(code.globals),
        constants={name: getattr(module, name) for name in used},
        rebuilds_all_views=wrapper.rebuilds_all_views,
        computes_on_npu=_analysis.computes_on_npu(module),
        fused=dict(fused),
        fusion_record=fusion_record,
    )


def signature_of(module: GraphModule, info: GraphInfo) -> Signature:
    graph = module.graph
    inputs = graph.find_nodes(op="placeholder")
    return Signature(
        input_names=[info.input_names.get(index, node.name) for index, node in enumerate(inputs)],
        unused_inputs=[index for index, node in enumerate(inputs) if not node.users],
        static_inputs=sorted(info.static_inputs),
        mutated_inputs=_aliasing.mutated_inputs(graph),
        fixed_shape_inputs=[
            index for index, node in enumerate(inputs) if _symbolic.is_static_tensor(node.meta.get("val"))
        ],
        addressed_inputs=_aliasing.addressed_inputs(graph),
        reads_storage_offsets=any(map(_aliasing.takes_storage_offsets, graph.nodes)),
        uncapturable_reason=_analysis.uncapturable_reason(module),
        is_inference=info.stage == "inference",
        device=min(_analysis.npu_indices(module), default=None),
    )


class _Wrapper:
    """Writes `kernel`, in which an output that views an input aliases the caller's tensor and not a capture's copy."""

    def __init__(self, module: GraphModule, aliasing_outputs: Collection[int]) -> None:
        self._positions = {node: index for index, node in enumerate(module.graph.find_nodes(op="placeholder"))}
        self.computed: list[Node] = []
        # A view of a mutated input was traced as a view of the input's new value, which is then copied back.
        write_backs: Any = filter(_aliasing.is_write_back, module.graph.nodes)
        copied_back = {node.args[1]: self._positions[node.args[0]] for node in write_backs}
        outputs = [
            self._format(output, {**self._positions, **copied_back} if index in aliasing_outputs else self._positions)
            for index, output in enumerate(_nodes.outputs_of(module))
        ]
        self.rebuilds_all_views = not any(outputs[index].startswith("graph_outputs") for index in aliasing_outputs)
        lines = [  # torchair's tests read the `fx_outputs` lines.
            "graph_outputs = run(args)",
            f"fx_outputs = [None] * {len(outputs)}",
            *(f"fx_outputs[{index}] = {output}" for index, output in enumerate(outputs)),
            "return tuple(fx_outputs)",
        ]
        self.source = "def kernel(*args):\n" + "".join(f"    {line}\n" for line in lines)

    def _format(self, value: Any, inputs: Mapping[Any, int]) -> str:
        """Returns an expression for the value. `inputs` maps the nodes that are the caller's tensors to positions."""
        if isinstance(value, list | tuple):
            return f"[{', '.join(self._format(item, inputs) for item in value)}]"
        if not isinstance(value, Node):
            return repr(value)
        if value in inputs:
            return f"args[{inputs[value]}]"
        if not any(source in inputs for source in _aliasing.sources_of(value)):
            if value not in self.computed:
                self.computed.append(value)
            return f"graph_outputs[{self.computed.index(value)}]"
        if not _aliasing.is_view(value):  # An in-place op, which returns its argument.
            return self._format(_aliasing.source_of(value), inputs)
        keywords = (f"{name}={self._format(item, inputs)}" for name, item in value.kwargs.items())
        return self._format_call(value.target, [*(self._format(item, inputs) for item in value.args), *keywords])

    def _format_call(self, target: Any, arguments: Sequence[str]) -> str:
        if target is operator.getitem:
            return f"{arguments[0]}[{arguments[1]}]"
        # A function such as `torch.real` is several times as quick to call as its `torch.ops` form.
        name = str(target).split(".")[1]
        is_function = len(arguments) == 1 and str(target) == f"aten.{name}.default" and hasattr(torch, name)
        return f"torch.{name}({arguments[0]})" if is_function else f"torch.ops.{target}({', '.join(arguments)})"
