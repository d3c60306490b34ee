"""Imitates the comments that torch_npu writes above each kernel in output_code.py. Tools and tests read that text."""

from typing import Any

import torch
from torch.fx import Node

from ascendc.backends._inductor.buffers import simplified
from ascendc.backends._inductor.builder import Builder
from ascendc.backends._inductor.site import Operand, Site


def kernel_comment(site: Site) -> str:
    lines = [f"SchedulerNodes: {site.scheduler_nodes}"]
    if not site.graph:
        lines.append(f"It has no graph, because {site.why_no_graph}.")
    else:
        lines += ["Graph Module str:", "GraphModule()", "", *site.graph.splitlines(), ""]
        lines.append(f" inputs: [{', '.join(map(_fake_tensor_text, site.inputs))}]")
        lines.append(f" outputs: [{', '.join(map(_fake_tensor_text, site.outputs))}]")
    return "\n".join(f"# {line}".rstrip() for line in lines)


def expand_explicitly(builder: Builder, traced: Any, argument: Any, user: Node) -> Any:
    """torch_npu's graphs spell out a broadcast as an `expand`. Expanding a 0-d tensor would change type promotion."""
    value = argument.meta.get("val") if isinstance(argument, Node) else None
    if not isinstance(value, torch.Tensor) or value.dim() == 0:
        return traced
    shape = list(map(simplified, user.meta["val"].shape))
    is_expanded = list(map(simplified, value.shape)) == shape
    return traced if is_expanded else builder.emit(torch.ops.aten.expand.default, traced, shape)


def _fake_tensor_text(operand: Operand) -> str:
    size, stride = (f"({', '.join(terms)}{',' * (len(terms) == 1)})" for terms in (operand.size, operand.stride))
    device = "" if operand.device == "cpu" else f", device='{operand.device}'"
    dtype = "" if operand.dtype == "float32" else f", dtype=torch.{operand.dtype}"
    return f"FakeTensor(...{device}, size={size}{dtype}, strides={stride})"
