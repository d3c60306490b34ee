"""The private APIs of Dynamo and AOTAutograd that the pipeline needs. Dynamo's import imports this module."""

import collections
import contextlib
import dataclasses
import functools
import operator
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

Boxed = Callable[[list[Any]], Any]


@dataclasses.dataclass(frozen=True)
class Role:
    """What AOTAutograd knows about an ATen graph, and the graph does not show."""

    stage: Literal["inference", "forward", "backward"]
    static_inputs: frozenset[int] = frozenset()  # Parameters and buffers.
    outputs_aliasing_inputs: frozenset[int] = frozenset()
    mutated_inputs: frozenset[int] = frozenset()  # Also those that AOTAutograd writes to after the graph.
    is_whole: bool = False  # Whether the graph is all there is to a call, given `as_aot_runs_it`.
    input_names: Mapping[int, str] = dataclasses.field(default_factory=dict)


def register_backend(name: str, backend: Callable[..., Any]) -> None:
    from torch._dynamo.backends import registry

    registry.register_backend(backend, name=name)


def trace_streams(*classes: type) -> None:
    """Before 2.12, torch traces neither a `__new__` that returns a stream or an event, nor `record_stream`."""
    from torch._dynamo.variables.user_defined import UserDefinedClassVariable

    if torch.__version__ < "2.12":
        UserDefinedClassVariable._in_graph_classes().update(classes)
        torch.library.impl("aten::record_stream", "Meta", lambda tensor, stream: None)


def never_compile_alone(*functions: Callable[..., Any]) -> None:
    """Dynamo still traces into them, but one that eager code calls after a graph break runs as it is."""
    from torch._C._dynamo.eval_frame import set_code_exec_strategy
    from torch._dynamo.types import FrameAction, FrameExecStrategy

    for function in functions:
        set_code_exec_strategy(function.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP))


def allow_compiling_in_a_capture() -> None:
    """Torch 2.16 refuses that, since compiling may wait for the device. This is the one exemption that it has."""
    from torch._dynamo import convert_frame

    vars(convert_frame)["_in_hop_compile"] = lambda: True


def live_counters() -> collections.Counter[str]:
    return torch._dynamo.utils.counters["npugraph_ex"]


def debug_folder() -> Path:
    return Path(torch._dynamo.utils.get_debug_dir())


def in_words(source_name: str) -> str:
    """`L['self']._modules['fc']._parameters['weight']` becomes `self.fc.weight`."""
    plain = re.sub(r"\b[LG]\['(?:__import_)?(\w+)'\]", lambda it: it[1].replace("_dot_", "."), source_name)
    plain = re.sub(r"dict\((.*)\.__dict__\)", r"\1.__dict__", plain)
    plain = re.sub(r"\._modules\['(\d+)'\]", r"[\1]", plain)
    return re.sub(r"\.(?:_modules|_parameters|_buffers|__dict__)\['(\w+)'\]", r".\1", plain)


def graph_break_of(module: GraphModule) -> str | None:
    """Where and why Dynamo ended this graph early, if it did."""
    cause: Any = getattr(module, "compile_subgraph_reason", None)
    if cause is None or not cause.graph_break:
        return None
    place = f" at {cause.user_stack[-1].filename}:{cause.user_stack[-1].lineno}" if cause.user_stack else ""
    return f"a graph break{place} ({str(cause.reason).strip().splitlines()[0]})"


def drop_stream_ops(module: GraphModule) -> None:
    """Program order respects every fork and join, so one stream gives the same values as the several that it names."""
    for node in reversed(module.graph.nodes):
        node.meta.get("custom", {}).pop("stream", None)
        op = getattr(node.target, "_qualified_op_name", None) or getattr(node.target, "_name", "")
        is_handle = isinstance(node.meta.get("example_value"), torch.Stream | torch.Event) and node.op != "placeholder"
        if not node.users and (is_handle or str(op).startswith("streams::") or node.target == "record_stream"):
            module.graph.erase_node(node)
    module.recompile()


def drop_stray_effects(module: GraphModule, role: Role) -> None:
    """The partitioner puts an op with an effect, such as a print or a draw, into each graph that could run it."""
    strays = {"forward": "is_backward", "backward": "is_forward"}.get(role.stage)
    for node in reversed(module.graph.nodes):
        schema = schema_of(node)
        is_unused = not node.users and node.op == "call_function" and not (schema and schema.is_mutable)
        is_plain = schema is not None or node.target is operator.getitem
        if is_unused and is_plain and strays and node.meta.get("partitioner_tag") == strays:
            module.graph.erase_node(node)


def keeping_random_ops() -> contextlib.AbstractContextManager[Any]:
    """Otherwise FX takes a random op whose result is unused for dead code, and the later draws differ from eager."""
    from torch._inductor import config

    return config.patch(fallback_random=True)


def _partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    """Torch's partitioner knows an op with several results only by their users, and an unused dropout has none."""
    from torch._functorch.partitioners import default_partition

    for node in list(joint.graph.nodes):
        if not node.users and torch.Tag.nondeterministic_seeded in tags(node) and len(node.target._schema.returns) > 1:
            with joint.graph.inserting_after(node):
                first = joint.graph.call_function(operator.getitem, (node, 0))
            first.meta.update(node.meta, val=node.meta["val"][0])
    return default_partition(joint, *args, **kwargs)


@contextlib.contextmanager
def inputs_taken_as_separate() -> Iterator[None]:
    """AOTAutograd would merge the inputs that it thinks overlap. It misjudges some, and fails on others."""
    from torch._functorch._aot_autograd import runtime_wrappers

    torchs = runtime_wrappers.compute_overlapping_inputs
    runtime_wrappers.compute_overlapping_inputs = lambda *args, **kwargs: set()
    try:
        yield
    finally:
        runtime_wrappers.compute_overlapping_inputs = torchs


def guard_on_the_current_device() -> None:
    """Makes Dynamo trace again when an "npu" with no index comes to mean another device."""
    from torch._dynamo.guards import GuardBuilder, install_guard
    from torch._dynamo.source import AttrSource, CallFunctionNoArgsSource
    from torch._dynamo.symbolic_convert import tls

    translator = getattr(tls, "current_tx", None)  # None if someone calls a backend by hand.
    if translator is not None and "ascendc.npu" in sys.modules:
        source = CallFunctionNoArgsSource(AttrSource(translator.import_source("ascendc._runtime"), "current_device"))
        install_guard(source.make_guard(GuardBuilder.EQUALS_MATCH))


def resolve_the_npu_in_every_trace() -> None:
    """Fake tensors cache an op's result by its arguments, so "npu" would stay the device that it first meant."""
    from torch._subclasses import fake_tensor

    mode: Any = fake_tensor.FakeTensorMode
    torchs = mode._validate_cache_key

    def validate(self: Any, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if kwargs.get("device") == torch.device("npu"):
            raise fake_tensor._BypassDispatchCache("the device has no index")
        torchs(self, op, args, kwargs)

    mode._validate_cache_key = validate


def wrap_inductor(wrapper: Callable[[Callable[[], Any], GraphModule], Any]) -> None:
    """`wrapper` gets each graph that `torch.compile` has for Inductor, after a function that compiles it."""
    backend: Any = torch._TorchCompileInductorWrapper
    torchs = backend.__call__

    @functools.wraps(torchs)
    def call(self: Any, module: GraphModule, *args: Any, **kwargs: Any) -> Any:
        return wrapper(lambda: torchs(self, module, *args, **kwargs), module)

    backend.__call__ = call


def unowned_storage(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """Over the same memory, which it does not keep allocated."""
    construct: Any = torch._C._construct_storage_from_data_pointer
    return construct(storage.data_ptr(), storage.device, storage.nbytes())


def compile_through_aten(
    module: GraphModule,
    example_inputs: Sequence[Any],
    compile_graph: Callable[[GraphModule, Sequence[Any], Role], Boxed],
    decompositions: Mapping[Any, Callable[..., Any]],
) -> Any:
    """Runs AOTAutograd, and compiles the forward graph and, if there is one, the backward graph."""
    from torch._dynamo.backends.common import aot_autograd

    sources: list[Any] = [getattr(it, "_dynamo_source", None) for it in module.graph.find_nodes(op="placeholder")]
    if any(isinstance(example, list | tuple) for example in example_inputs):  # Compiled autograd passes lists.
        sources = [None] * len(pytree.tree_leaves(example_inputs))

    def compile_forward(graph: GraphModule, inputs: Sequence[Any]) -> Boxed:
        role = current_role(graph)
        origins = enumerate(origins_of_inputs(graph))
        names = {
            index: in_words(sources[at].name) for index, at in origins if at is not None and sources[at] is not None
        }
        is_whole = role.is_whole and origins_of_inputs(graph) == list(range(len(sources)))
        return boxed(compile_graph(graph, inputs, dataclasses.replace(role, input_names=names, is_whole=is_whole)))

    backend = aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=lambda graph, inputs: boxed(compile_graph(graph, inputs, Role("backward"))),
        partition_fn=_partition,
        decompositions=dict(decompositions),
        keep_inference_input_mutations=True,
    )
    with (
        # A hit in AOTAutograd's own cache would skip our compiler.
        torch._functorch.config.patch(enable_autograd_cache=False),
        # With no GPU, torch 2.10 would keep the npu's constants on the host, where a capture cannot read them.
        mock.patch.object(torch._subclasses.FakeTensorMode, "avoid_device_init", False),
        keeping_random_ops(),
        inputs_taken_as_separate(),
    ):
        return backend(module, example_inputs)


def current_role(graph: GraphModule) -> Role:
    """Of the graph that AOTAutograd is handing to a compiler now."""
    context = torch._guards.TracingContext.try_get()
    facts: Any = context and context.fw_metadata
    names = context and context.aot_graph_name
    if facts is None or not names or "backward" in names[-1]:
        return Role("backward")  # It assumes the least.
    first_output = len(facts.tokens) + facts.num_mutated_inp_runtime_indices
    kinds = [output.output_type.name for output in facts.output_info]
    aliases = {first_output + at for at, kind in enumerate(kinds) if kind in ("alias_of_input", "is_input")}
    written = set(mutated_arguments())
    inputs = enumerate(graph.graph.find_nodes(op="placeholder"))
    mutates = frozenset(index for index, node in inputs if _argument_behind(node.meta.get("desc")) in written)
    is_inference = "inference" in names[-1]
    has_subclasses = any(type(it).__name__ == "SubclassCreationMeta" for it in facts.subclass_inp_meta)
    is_whole = is_inference and not first_output and not has_subclasses and len(outputs_of(graph)) == len(kinds)
    stage: Any = "inference" if is_inference else "forward"
    return Role(stage, frozenset(facts.static_input_indices), frozenset(aliases), mutates, is_whole)


def mutated_arguments() -> list[int]:
    """Of the function that AOTAutograd has traced and is compiling now, if there is one."""
    context = torch._guards.TracingContext.try_get()
    facts: Any = context and context.fw_metadata
    return [] if facts is None else [index for index, info in enumerate(facts.input_info) if info.mutates_data]


def _argument_behind(description: Any) -> int | None:
    """A tensor subclass is one argument, and several inputs of the ATen graph."""
    while hasattr(description, "base"):
        description = description.base
    return description.idx if type(description).__name__ == "PlainAOTInput" else None


def as_aot_runs_it(kernel: Callable[..., Any], mutated_inputs: Sequence[int]) -> Callable[..., Any]:
    """What AOTAutograd's wrapper does around a whole graph, for a caller that goes without."""

    def call(*inputs: Any) -> Any:
        torch.autograd.graph.increment_version([inputs[index] for index in mutated_inputs])
        with torch._C._DisableAutocast():  # The graph holds its casts.
            return kernel(*inputs)

    return call


def origins_of_inputs(graph: GraphModule) -> list[int | None]:
    """For each input of an ATen graph, which input of Dynamo's graph it is, if it is one."""
    descriptions = [node.meta.get("desc") for node in graph.graph.find_nodes(op="placeholder")]
    return [it.idx if type(it).__name__ == "PlainAOTInput" else None for it in descriptions]


def result_of(graph: GraphModule) -> Any:
    return graph.graph.find_nodes(op="output")[0].args[0]


def outputs_of(graph: GraphModule) -> list[Any]:
    return list(result_of(graph))


def attribute_of(module: torch.nn.Module, node: Node) -> Any:
    return operator.attrgetter(str(node.target))(module)


def boxed(function: Boxed) -> Boxed:
    def call(inputs: list[Any]) -> Any:
        return function(inputs)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


def boxed_or_not(function: Boxed) -> Callable[..., Any]:
    """AOTAutograd passes one list, and people pass the inputs themselves. No input of an ATen graph is a list."""

    def call(*inputs: Any) -> Any:
        return function(inputs[0] if len(inputs) == 1 and isinstance(inputs[0], list) else list(inputs))

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


def schema_of(node: Node) -> torch.FunctionSchema | None:
    return node.target._schema if isinstance(node.target, torch._ops.OpOverload) else None


def tags(node: Node) -> Sequence[torch.Tag]:
    return node.target.tags if isinstance(node.target, torch._ops.OpOverload) else ()


def sibling_overloads(node: Node, suffix: str = "") -> list[Any]:
    """The overloads of the node's ATen op or, given the suffix "_", of its in-place form."""
    if not isinstance(node.target, torch._ops.OpOverload) or node.target.namespace != "aten":
        return []
    packet = getattr(torch.ops.aten, node.target._opname + suffix, None)
    return [] if packet is None else [getattr(packet, name) for name in packet.overloads()]


def signature_of(overload: Any) -> list[tuple[str, str]]:
    """Names and types, without the out= arguments."""
    return [(it.name, str(it.type)) for it in overload._schema.arguments if not it.is_out]


def out_arguments(overload: Any) -> list[str]:
    return [it.name for it in overload._schema.arguments if it.is_out]
