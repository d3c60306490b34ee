"""An optimised graph as Python source, which is both what runs and what the cache stores."""

import dataclasses
import itertools
import linecache
import operator
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ascendc.backends import _aliasing, _analysis, _dynamo, _symbolic
from ascendc.backends._dynamo import Role
from ascendc.backends._fusion.fusion_check import with_fusion_checks

_file_numbers = itertools.count()


@dataclasses.dataclass(frozen=True)
class Signature:
    """What it takes to capture a graph and replay it for other inputs."""

    input_names: list[str]
    unused_inputs: list[int]
    static_inputs: list[int]
    mutated_inputs: list[int]
    fixed_shape_inputs: list[int]
    addressed_inputs: list[int]  # An op may read any part of their storages.
    reads_storage_offsets: bool
    obstacle_to_capture: str | None
    is_inference: bool
    device: int | None = dataclasses.field(default=None, kw_only=True)  # For a graph with no input on one.


@dataclasses.dataclass(frozen=True)
class Program(Signature):
    """The cache stores these fields by name, as plain data."""

    # Defines `forward(self, ...)`, which does the device's work, and `kernel(*args)`, which stands for the whole graph.
    # The latter has `run(inputs)` do the former, and then rebuilds the outputs that are views of inputs.
    py_code: str
    names: dict[str, Any]  # The source's globals.
    constants: dict[str, Any]  # The attributes of `self`.
    rebuilds_all_views: bool  # Of inputs, among the outputs.
    uses_the_npu: bool
    fused: dict[str, int]
    fusion_record: dict[str, Any] | None = None  # For the accuracy check, if anything was fused.

    def define(self, make_runner: Callable[[Callable[..., Any]], _dynamo.Boxed]) -> Callable[..., Any]:
        """Executes the source, and returns `kernel`. `make_runner` gets `forward`, and supplies `run`."""
        file_name = f"<eval_with_key>.ascendc.{next(_file_numbers)}"
        linecache.cache[file_name] = (len(self.py_code), None, self.py_code.splitlines(keepends=True), file_name)
        scope = dict(self.names)
        exec(compile(self.py_code, file_name, "exec"), scope)
        constants = types.SimpleNamespace(**self.constants)
        run = make_runner(types.MethodType(scope.pop("forward"), constants))
        if self.fusion_record:
            run = with_fusion_checks(run, self.fusion_record, constants)
        # In a scope of its own, so that no cycle delays the release of captured graphs.
        return types.FunctionType(scope.pop("kernel").__code__, {**scope, "run": run})


def write(module: GraphModule, role: Role, fused: Mapping[str, int]) -> Program:
    """Takes the outputs that are views of inputs out of the graph."""
    graph = module.graph
    wrapper = _Wrapper(module, role.outputs_aliasing_inputs)
    graph.find_nodes(op="output")[0].args = (tuple(wrapper.computed),)
    graph.eliminate_dead_code()
    code = graph.python_code(root_module="self")
    used = {node.target.partition(".")[0] for node in graph.nodes if node.op in ("get_attr", "call_module")}
    if fusion_record := module.meta.get("fusion_record"):
        used.update(name.partition(".")[0] for name in fusion_record["constants"])
    return Program(
        **vars(signature_of(module, role)),
        py_code=f"{code.src.strip()}\n\n\n{wrapper.source}",
        names=dict(code.globals),
        constants={name: getattr(module, name) for name in used},
        rebuilds_all_views=wrapper.rebuilds_all_views,
        uses_the_npu=_analysis.uses_the_npu(module),
        fused=dict(fused),
        fusion_record=fusion_record,
    )


def signature_of(module: GraphModule, role: Role) -> Signature:
    graph = module.graph
    inputs = graph.find_nodes(op="placeholder")
    values = [node.meta.get("val") for node in inputs]
    return Signature(
        input_names=[role.input_names.get(index, node.name) for index, node in enumerate(inputs)],
        unused_inputs=[index for index, node in enumerate(inputs) if not node.users],
        static_inputs=sorted(role.static_inputs),
        mutated_inputs=_aliasing.mutated_inputs(graph),
        fixed_shape_inputs=[
            index for index, it in enumerate(values) if isinstance(it, torch.Tensor) and _symbolic.is_concrete(it)
        ],
        addressed_inputs=_aliasing.addressed_inputs(graph),
        reads_storage_offsets=any(map(_aliasing.counts_from_the_storage, graph.nodes)),
        obstacle_to_capture=_analysis.obstacle_to_capture(module),
        is_inference=role.stage == "inference",
        device=min(_analysis.npu_indices(module), default=None),
    )


class _Wrapper:
    """A view of an input must alias the caller's tensor, and not a capture's copy of it."""

    def __init__(self, module: GraphModule, aliasing_outputs: Collection[int]) -> None:
        self._positions = {node: index for index, node in enumerate(module.graph.find_nodes(op="placeholder"))}
        self.computed: list[Node] = []
        # A view of a mutated input was traced as one of its new value, which is then copied back.
        copied_back = {
            it.args[1]: self._positions[it.args[0]] for it in module.graph.nodes if _aliasing.is_write_back(it)
        }
        outputs = [
            self._spell(output, {**self._positions, **copied_back} if index in aliasing_outputs else self._positions)
            for index, output in enumerate(_dynamo.outputs_of(module))
        ]
        self.rebuilds_all_views = not any(outputs[index].startswith("graph_outputs") for index in aliasing_outputs)
        lines = [
            "graph_outputs = run(args)",
            f"fx_outputs = [None] * {len(outputs)}",
            *(f"fx_outputs[{index}] = {output}" for index, output in enumerate(outputs)),
            "return tuple(fx_outputs)",
        ]
        self.source = "def kernel(*args):\n" + "".join(f"    {line}\n" for line in lines)

    def _spell(self, value: Any, inputs: Mapping[Any, int]) -> str:
        """`inputs` are the nodes that stand for the caller's tensors."""
        if isinstance(value, list | tuple):
            return f"[{', '.join(self._spell(item, inputs) for item in value)}]"
        if not isinstance(value, Node):
            return repr(value)
        if value in inputs:
            return f"args[{inputs[value]}]"
        if not any(source in inputs for source in _aliasing.sources_of(value)):
            if value not in self.computed:
                self.computed.append(value)
            return f"graph_outputs[{self.computed.index(value)}]"
        if not _aliasing.is_view(value):  # An in-place op, which returns its argument.
            return self._spell(_aliasing.source_of(value), inputs)
        keywords = (f"{name}={self._spell(item, inputs)}" for name, item in value.kwargs.items())
        return self._spell_call(value.target, [*(self._spell(item, inputs) for item in value.args), *keywords])

    def _spell_call(self, target: Any, words: Sequence[str]) -> str:
        if target is operator.getitem:
            return f"{words[0]}[{words[1]}]"
        # Where torch has a function for it, that is several times as quick to call.
        name = str(target).split(".")[1]
        is_function = len(words) == 1 and str(target) == f"aten.{name}.default" and hasattr(torch, name)
        return f"torch.{name}({words[0]})" if is_function else f"torch.ops.{target}({', '.join(words)})"
