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
    """What a runner must know to capture a graph and replay it for other inputs. Inputs are given by position.

    A dumped output_code.py holds these fields by name, so the names must not change.
    """

    input_names: list[str]
    unused_inputs: list[int]
    static_inputs: list[int]
    mutated_inputs: list[int]
    fixed_shape_inputs: list[int]
    addressed_inputs: list[int]  # An op may read any part of their storages.
    reads_storage_offsets: bool
    obstacle_to_capture: str | None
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
    graph, computed = module.graph, list[Node]()
    outputs = _format_outputs(module, info.outputs_aliasing_inputs, computed)
    kernel = [  # torchair's tests read the `fx_outputs` lines.
        "def kernel(*args):",
        "    graph_outputs = run(args)",
        f"    fx_outputs = [None] * {len(outputs)}",
        *(f"    fx_outputs[{index}] = {output}" for index, output in enumerate(outputs)),
        "    return tuple(fx_outputs)",
    ]
    graph.output_node().args = (tuple(computed),)
    with _aot.keep_random_ops():
        graph.eliminate_dead_code()
    code = graph.python_code(root_module="self")
    used = {node.target.partition(".")[0] for node in graph.nodes if node.op in ("get_attr", "call_module")}
    if fusion_record := module.meta.get("fusion_record"):
        used.update(name.partition(".")[0] for name in fusion_record["constants"])
    return Program(
        **vars(signature_of(module, info)),
        py_code="\n".join([code.src.strip(), "", "", *kernel, ""]),
        names=dict(code.globals),
        constants={name: getattr(module, name) for name in used},
        rebuilds_all_views=not any(outputs[index].startswith("graph_") for index in info.outputs_aliasing_inputs),
        computes_on_npu=_analysis.computes_on_npu(module),
        fused=dict(fused),
        fusion_record=fusion_record,
    )


def signature_of(module: GraphModule, info: GraphInfo) -> Signature:
    graph = module.graph
    inputs = dict(enumerate(graph.find_nodes(op="placeholder")))
    written = {_aliasing.root_of(target) for node in graph.nodes for target in _aliasing.written_arguments(node)}
    addressed = {_aliasing.root_of(node.all_input_nodes[0]) for node in graph.nodes if _aliasing.is_as_strided(node)}
    return Signature(
        input_names=[info.input_names.get(index, node.name) for index, node in inputs.items()],
        unused_inputs=[index for index, node in inputs.items() if not node.users],
        static_inputs=sorted(info.static_inputs),
        mutated_inputs=[index for index, node in inputs.items() if node in written],
        fixed_shape_inputs=[index for index, node in inputs.items() if _symbolic.has_static_shape(node)],
        addressed_inputs=[index for index, node in inputs.items() if node in addressed],
        reads_storage_offsets=any(map(_aliasing.takes_storage_offsets, graph.nodes)),
        obstacle_to_capture=_analysis.uncapturable_reason(module),
        is_inference=info.stage == "inference",
        device=min(_analysis.npu_indices(module), default=None),
    )


def _format_outputs(module: GraphModule, aliasing_outputs: Collection[int], computed: list[Node]) -> list[str]:
    """Returns `kernel`'s expression for each output, and adds the nodes that `forward` must return to `computed`.

    An output that views an input is rebuilt, so that it aliases the caller's tensor and not a capture's copy.
    """

    def expression(value: Any, inputs: Mapping[Any, int]) -> str:
        """`inputs` maps the nodes that are the caller's tensors to their positions."""
        if isinstance(value, list | tuple):
            return f"[{', '.join(expression(item, inputs) for item in value)}]"
        if not isinstance(value, Node):
            return repr(value)
        if value in inputs:
            return f"args[{inputs[value]}]"
        if not any(source in inputs for source in _aliasing.sources_of(value)):
            if value not in computed:
                computed.append(value)
            return f"graph_outputs[{computed.index(value)}]"
        if not _aliasing.is_view(value):  # An in-place op, which returns its argument.
            return expression(_aliasing.source_of(value), inputs)
        keywords = (f"{name}={expression(item, inputs)}" for name, item in value.kwargs.items())
        return _format_call(value.target, [*(expression(item, inputs) for item in value.args), *keywords])

    positions = {node: index for index, node in enumerate(module.graph.find_nodes(op="placeholder"))}
    # A view of a mutated input was traced as a view of the input's new value, which is then copied back.
    write_backs: Any = filter(_aliasing.is_write_back, module.graph.nodes)
    with_new_values = positions | {node.args[1]: positions[node.args[0]] for node in write_backs}
    outputs = enumerate(_nodes.outputs_of(module))
    return [expression(node, with_new_values if index in aliasing_outputs else positions) for index, node in outputs]


def _format_call(target: Any, arguments: Sequence[str]) -> str:
    if target is operator.getitem:
        return f"{arguments[0]}[{arguments[1]}]"
    # A function such as `torch.real` is several times as quick to call as its `torch.ops` form.
    name = str(target).split(".")[1]
    is_function = len(arguments) == 1 and str(target) == f"aten.{name}.default" and hasattr(torch, name)
    return f"torch.{name}({arguments[0]})" if is_function else f"torch.ops.{target}({', '.join(arguments)})"
