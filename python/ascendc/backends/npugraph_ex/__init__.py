"""`torch.npu.npugraph_ex`: the backend's parts, for users who build their own backend from them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _aot, _nodes
from ascendc.backends._fusion.registered import register_replacement
from ascendc.backends._options import Options
from ascendc.backends._pipeline import Compiler
from ascendc.backends.npugraph_ex import inference, scope

__all__ = ["compile_fx", "inference", "register_replacement", "scope"]


def compile_fx(
    gm: GraphModule, example_inputs: Sequence[Any] | None = None, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Optimises and captures an ATen graph. It can be the `fw_compiler` or the `bw_compiler` of another backend."""
    compiler, inputs = Compiler(Options.parse(options)), gm.graph.find_nodes(op="placeholder")
    if not all("val" in node.meta for node in inputs if node.users) or not isinstance(_nodes.outputs_of(gm), Sequence):
        raise ValueError(
            "compile_fx takes a graph as AOTAutograd gives it to a compiler: ATen ops with fake values, and a tuple of "
            'results. For any other, use torch.compile(gm, backend="npugraph_ex").'
        )
    examples = [node.meta.get("val") for node in inputs] if example_inputs is None else example_inputs
    run = compiler.compile_graph(gm, examples, _aot.current_graph_info(gm))

    def call(*args: Any) -> Any:
        # AOTAutograd passes one list, and users pass the inputs themselves. No input of an ATen graph is a list.
        return run(args[0] if len(args) == 1 and isinstance(args[0], list) else list(args))

    call._boxed_call = True  # type: ignore[attr-defined]
    return call
