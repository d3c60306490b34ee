"""The vendor's built-in ops that bindings call, computed by ATen. The other modules are imported at the first call."""

from types import ModuleType
from typing import Any

import torch
import wrapt

from ascendc import _runtime


def install() -> None:
    _runtime.set_builtin_ops(_has, _run)
    wrapt.register_post_import_hook(_hide_from_dynamo, "torch._dynamo")


def _hide_from_dynamo(_dynamo: ModuleType) -> None:
    """Dynamo would trace these when a compiled function calls a binding at a graph break."""
    _runtime.set_builtin_ops(torch.compiler.disable(_has), torch.compiler.disable(_run))


def _has(name: str) -> bool:
    from ascendc.npu._builtin_ops.table import OPS

    return name in OPS


def _run(name: str, arguments: list[tuple[int, Any]], device: int, is_captured: bool) -> None:
    from ascendc.npu._builtin_ops.table import OPS

    OPS[name].run(arguments, torch.device("npu", device), is_captured)
