"""The private APIs of Dynamo that the backends use while they compile a graph."""

import re
import sys

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.guards import _get_closure_vars as guard_helpers
from torch._dynamo.source import AttrSource, CallFunctionNoArgsSource
from torch._dynamo.symbolic_convert import tls
from torch._dynamo.utils import counters, get_debug_dir
from torch.fx import GraphModule

from ascendc import _runtime

__all__ = ["counters", "get_debug_dir", "guard_helpers"]


def readable_name(source_name: str) -> str:
    """`L['self']._modules['fc']._parameters['weight']` becomes `self.fc.weight`."""
    plain = re.sub(r"\b[LG]\['(?:__import_)?(\w+)'\]", lambda match: match[1].replace("_dot_", "."), source_name)
    plain = re.sub(r"dict\((.*)\.__dict__\)", r"\1.__dict__", plain)
    plain = re.sub(r"\._modules\['(\d+)'\]", r"[\1]", plain)
    return re.sub(r"\.(?:_modules|_parameters|_buffers|__dict__)\['(\w+)'\]", r".\1", plain)


def graph_break_of(module: GraphModule) -> str | None:
    """Says where and why Dynamo ended this graph early, if it did."""
    cause = getattr(module, "compile_subgraph_reason", None)
    if cause is None or not cause.graph_break:
        return None
    place = f" at {cause.user_stack[-1].filename}:{cause.user_stack[-1].lineno}" if cause.user_stack else ""
    return f"a graph break{place} ({str(cause.reason).strip().splitlines()[0]})"


def drop_stream_ops(module: GraphModule) -> None:
    """Puts the graph on one stream. The values stay the same, because program order respects every fork and join."""
    for node in reversed(module.graph.nodes):
        node.meta.get("custom", {}).pop("stream", None)
        op = getattr(node.target, "_qualified_op_name", None) or getattr(node.target, "_name", "")
        is_handle = isinstance(node.meta.get("example_value"), torch.Stream | torch.Event) and node.op != "placeholder"
        if not node.users and (is_handle or str(op).startswith("streams::") or node.target == "record_stream"):
            module.graph.erase_node(node)
    module.recompile()


def guard_on_current_device() -> None:
    """Makes Dynamo trace again when an "npu" with no index comes to mean another device."""
    translator = getattr(tls, "current_tx", None)  # None if someone calls a backend by hand.
    if translator is not None and "ascendc.npu" in sys.modules:
        source = CallFunctionNoArgsSource(AttrSource(translator.import_source(_runtime.__name__), "current_device"))
        install_guard(source.make_guard(GuardBuilder.EQUALS_MATCH))
