"""The private torch APIs that the compile backends need."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends import registry
from torch._dynamo.utils import counters
from torch.fx import GraphModule, Node

# Takes an ATen graph and the positions of its parameters and buffers; returns a function of the list of inputs.
GraphCompiler = Callable[[GraphModule, Sequence[int], bool], Callable[[list[Any]], Any]]


def register_backend(name: str, backend: Callable[..., Any]) -> None:
    registry.register_backend(backend, name=name)


def refuse_inductor() -> None:
    """Left alone, Inductor fails on npu tensors with a bare KeyError."""
    from torch._inductor.codegen.common import register_backend_for_device, register_device_op_overrides
    from torch._inductor.codegen.cpu_device_op_overrides import CpuDeviceOpOverrides
    from torch._inductor.codegen.wrapper import PythonWrapperCodegen

    class Unsupported(PythonWrapperCodegen):
        @staticmethod
        def create(*args: Any, **kwargs: Any) -> Any:
            raise NotImplementedError('Inductor does not support the npu. Pass backend="npugraph_ex" to torch.compile.')

    register_device_op_overrides("npu", CpuDeviceOpOverrides())
    register_backend_for_device("npu", Unsupported.create, Unsupported)


def count(event: str) -> None:
    counters["npugraph_ex"][event] += 1


def compile_through_aten(module: GraphModule, example_inputs: Sequence[Any], compile_graph: GraphCompiler) -> Any:
    """Runs AOTAutograd, and compiles the forward graph and, if there is one, the backward graph."""
    from torch._dynamo.backends.common import aot_autograd

    def compiler(*, is_forward: bool, is_inference: bool = False) -> Callable[..., Any]:
        def compile_one(graph: GraphModule, _inputs: Sequence[Any]) -> Any:
            metadata = torch._guards.TracingContext.get().fw_metadata if is_forward else None
            compiled = compile_graph(graph, metadata.static_input_indices if metadata else (), is_inference)

            def call(inputs: list[Any]) -> Any:
                return compiled(inputs)

            call._boxed_call = True  # type: ignore[attr-defined]
            return call

        return compile_one

    backend = aot_autograd(
        inference_compiler=compiler(is_forward=True, is_inference=True),
        fw_compiler=compiler(is_forward=True),
        bw_compiler=compiler(is_forward=False),
        keep_inference_input_mutations=True,
    )
    return backend(module, example_inputs)


def written_arguments(node: Node) -> list[Node]:
    if not isinstance(node.target, torch._ops.OpOverload):
        return []
    parameters = node.target._schema.arguments
    values = {**dict(zip((parameter.name for parameter in parameters), node.args, strict=False)), **node.kwargs}
    written: list[Node] = []
    torch.fx.map_arg([values.get(it.name) for it in parameters if it.is_write], written.append)
    return written


def tags(node: Node) -> Sequence[torch.Tag]:
    return node.target.tags if isinstance(node.target, torch._ops.OpOverload) else ()
