"""Runs AOTAutograd, which turns Dynamo's graph into functional ATen graphs. This uses private torch APIs."""

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from unittest import mock

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd import runtime_wrappers
from torch._functorch.partitioners import default_partition
from torch._inductor import config as inductor_config
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from ascendc.backends import _aliasing, _dynamo, _nodes

Boxed = Callable[[list[Any]], Any]  # A compiled graph that takes its inputs as one list.


class GraphInfo(NamedTuple):
    """What AOTAutograd knows about an ATen graph, and the graph itself does not show."""

    stage: Literal["inference", "forward", "backward"]
    static_inputs: frozenset[int] = frozenset()  # Parameters and buffers.
    outputs_aliasing_inputs: frozenset[int] = frozenset()
    mutated_inputs: frozenset[int] = frozenset()  # Includes the inputs that AOTAutograd writes to after the graph.
    is_standalone: bool = False  # Whether `run_standalone` can replace AOTAutograd's wrapper around the graph.
    input_names: Mapping[int, str] = {}


def compile_through_aten(
    module: GraphModule,
    example_inputs: Sequence[Any],
    compile_graph: Callable[[GraphModule, Sequence[Any], GraphInfo], Boxed],
    decompositions: Mapping[Any, Callable[..., Any]],
) -> Any:
    """Runs AOTAutograd, and has `compile_graph` compile the forward graph and any backward graph."""
    sources: list[Any] = [getattr(node, "_dynamo_source", None) for node in module.graph.find_nodes(op="placeholder")]
    if any(isinstance(example, list | tuple) for example in example_inputs):  # Compiled autograd passes lists.
        sources = [None] * len(pytree.tree_leaves(example_inputs))
    source_names = {index: _dynamo.readable_name(source.name) for index, source in enumerate(sources) if source}
    saved_weights = set[str]()

    def compile_forward(graph: GraphModule, examples: Sequence[Any]) -> Boxed:
        info, inputs = current_graph_info(graph), graph.graph.find_nodes(op="placeholder")
        if info.stage == "forward":
            weights = (inputs[index] for index in info.static_inputs)
            saved_weights.update(alias.name for weight in weights for alias in _aliasing.aliases_of(weight))
        origins: list[Any] = [_argument_index(node.meta.get("desc")) for node in inputs]
        names = {index: source_names[origin] for index, origin in enumerate(origins) if origin in source_names}
        is_standalone = info.is_standalone and origins == list(range(len(sources)))
        return _boxed(compile_graph(graph, examples, info._replace(input_names=names, is_standalone=is_standalone)))

    def compile_backward(graph: GraphModule, examples: Sequence[Any]) -> Boxed:
        inputs = graph.graph.find_nodes(op="placeholder")  # Saved tensors keep their names from the forward graph.
        static = frozenset(index for index, node in enumerate(inputs) if node.name in saved_weights)
        return _boxed(compile_graph(graph, examples, GraphInfo("backward", static)))

    backend = aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=compile_backward,
        partition_fn=_partition,
        decompositions=dict(decompositions),
        keep_inference_input_mutations=True,
    )
    with (
        # A hit in AOTAutograd's own cache would skip our compiler.
        torch._functorch.config.patch(enable_autograd_cache=False),
        # With no GPU, torch 2.10 would keep the npu's constants on the host, where a capture cannot read them.
        mock.patch.object(torch._subclasses.FakeTensorMode, "avoid_device_init", False),
        keep_random_ops(),
        assume_disjoint_inputs(),
    ):
        return backend(module, example_inputs)


def keep_random_ops() -> contextlib.AbstractContextManager[Any]:
    """Stops FX from removing a random op whose result is unused, which would make later draws differ from eager."""
    return inductor_config.patch(fallback_random=True)


def assume_disjoint_inputs() -> contextlib.AbstractContextManager[Any]:
    """Stops AOTAutograd from merging inputs that seem to overlap. It gets some cases wrong, and fails on others."""
    return mock.patch.object(runtime_wrappers, "compute_overlapping_inputs", lambda *args, **kwargs: set())  # noqa: PT008


def current_graph_info(graph: GraphModule) -> GraphInfo:
    """Describes the graph that AOTAutograd is handing to a compiler at this moment."""
    context = torch._guards.TracingContext.try_get()
    metadata: Any = context and context.fw_metadata
    names = context and context.aot_graph_name
    if metadata is None or not names or "backward" in names[-1]:
        return GraphInfo("backward")  # This stage makes the fewest assumptions.
    first_output = len(metadata.tokens) + metadata.num_mutated_inp_runtime_indices
    kinds = [output.output_type.name for output in metadata.output_info]
    aliases = {first_output + index for index, kind in enumerate(kinds) if kind in ("alias_of_input", "is_input")}
    written = set(mutated_arguments())
    inputs = enumerate(graph.graph.find_nodes(op="placeholder"))
    mutated = frozenset(index for index, node in inputs if _outer_argument_index(node.meta.get("desc")) in written)
    is_inference = "inference" in names[-1]
    has_subclasses = any(type(meta).__name__ == "SubclassCreationMeta" for meta in metadata.subclass_inp_meta)
    has_extra_outputs = first_output or len(_nodes.outputs_of(graph)) != len(kinds)
    is_standalone = is_inference and not has_subclasses and not has_extra_outputs
    stage: Any = "inference" if is_inference else "forward"
    return GraphInfo(stage, frozenset(metadata.static_input_indices), frozenset(aliases), mutated, is_standalone)


def mutated_arguments() -> list[int]:
    """Returns which arguments are mutated by the function that AOTAutograd is compiling, if there is one."""
    context = torch._guards.TracingContext.try_get()
    metadata: Any = context and context.fw_metadata
    return [] if metadata is None else [index for index, info in enumerate(metadata.input_info) if info.mutates_data]


def drop_misplaced_effects(module: GraphModule, info: GraphInfo) -> None:
    """Removes the other stage's prints and random draws. The partitioner copies such ops into both graphs."""
    other_stage = {"forward": "is_backward", "backward": "is_forward"}.get(info.stage)
    for node in reversed(module.graph.nodes) if other_stage else ():
        schema = _nodes.schema_of(node)
        is_removable = not schema.is_mutable if schema else node.target is operator.getitem
        if is_removable and not node.users and node.meta.get("partitioner_tag") == other_stage:
            module.graph.erase_node(node)


def run_standalone(kernel: Callable[..., Any], mutated_inputs: Sequence[int]) -> Callable[..., Any]:
    """Wraps a standalone graph in what AOTAutograd's own wrapper would do around it."""

    def call(*inputs: Any) -> Any:
        torch.autograd.graph.increment_version([inputs[index] for index in mutated_inputs])
        with torch._C._DisableAutocast():  # The casts are already in the graph.
            return kernel(*inputs)

    return call


def _partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    """Gives each unused dropout a user, because torch's partitioner recognises a multi-output op only by its users."""
    for node in list(joint.graph.nodes):
        if not node.users and _nodes.is_tagged_random(node) and len(node.target._schema.returns) > 1:
            with joint.graph.inserting_after(node):
                first = joint.graph.call_function(operator.getitem, (node, 0))
            first.meta.update(node.meta, val=node.meta["val"][0])
    return default_partition(joint, *args, **kwargs)


def _argument_index(description: Any) -> int | None:
    """Returns which input of Dynamo's graph an ATen graph's input is, if it is one."""
    return description.idx if type(description).__name__ == "PlainAOTInput" else None


def _outer_argument_index(description: Any) -> int | None:
    """Also looks through a tensor subclass, which is one argument but several inputs of the ATen graph."""
    return _outer_argument_index(description.base) if hasattr(description, "base") else _argument_index(description)


def _boxed(function: Boxed) -> Boxed:
    def call(inputs: list[Any]) -> Any:
        return function(inputs)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call
