from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _dynamo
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
    return _dynamo.compile_through_aten(module, example_inputs, GraphRunner)
