from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _analysis, _dynamo
from ascendc.backends._assumptions import AtTracedOffsets, while_overlaps_hold
from ascendc.backends._runner import GraphRunner


def npugraph_ex(
    module: GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Captures the traced ops into one `NPUGraph` per shape. It generates no kernels."""
    if options:
        raise ValueError(f"Invalid option '{next(iter(options))}': npugraph_ex takes no options in this version.")
    if mode not in (None, "default"):
        raise ValueError(f"npugraph_ex has no mode {mode!r}. Leave `mode` out.")
    mutates_inputs = False

    def compile_graph(
        graph: GraphModule, static_inputs: Sequence[int], is_inference: bool
    ) -> Callable[[list[Any]], Any]:
        nonlocal mutates_inputs
        mutated = _analysis.mutated_inputs(graph)
        mutates_inputs |= bool(mutated)
        runner = GraphRunner(graph, static_inputs, is_inference)
        return AtTracedOffsets(runner, graph, mutated) if mutated and _analysis.reads_storage_offsets(graph) else runner

    compiled = _dynamo.compile_through_aten(module, example_inputs, compile_graph)
    return while_overlaps_hold(compiled, module, example_inputs) if mutates_inputs else compiled
