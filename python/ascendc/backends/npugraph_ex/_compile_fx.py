from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _dynamo
from ascendc.backends._options import Options
from ascendc.backends._pipeline import Compiler


def compile_fx(
    gm: GraphModule, example_inputs: Sequence[Any] | None = None, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Optimises and captures an ATen graph. It can be the `fw_compiler` or the `bw_compiler` of another backend."""
    compiler, inputs = Compiler(Options.parse(options)), gm.graph.find_nodes(op="placeholder")
    if not all("val" in node.meta for node in inputs if node.users) or not isinstance(_dynamo.result_of(gm), Sequence):
        raise ValueError(
            "compile_fx takes a graph as AOTAutograd gives it to a compiler: ATen ops with fake values, and a tuple of "
            'results. For any other, use torch.compile(gm, backend="npugraph_ex").'
        )
    examples = [node.meta.get("val") for node in inputs] if example_inputs is None else example_inputs
    run = compiler.compile_graph(gm, examples, _dynamo.current_role(gm))
    return _dynamo.boxed_or_not(run)
