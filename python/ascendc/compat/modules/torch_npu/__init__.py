"""torch_npu's names for the device and the ops that ascendc-ops supplies."""

import importlib
import sys
from types import ModuleType
from typing import NoReturn

import torch

from ascendc import npu

from . import _ops
from ._graph_ops import print_npugraph_tensor, save_npugraph_tensor
from ._ops import activations, norms, rotary  # noqa: F401

__all__ = ["npu", "print_npugraph_tensor", "save_npugraph_tensor", *_ops.NAMES]
__version__ = torch.__version__.partition("+")[0]  # Each release of torch_npu is named for its torch.

globals().update({name: getattr(torch.ops.npu, name) for name in _ops.NAMES})

# Registered under these names too, so that `import torch_npu.npu.amp` does not run them a second time.
for _name in ("", ".amp", ".config", ".graphs", ".memory", ".random", ".streams"):
    sys.modules[f"{__name__}.npu{_name}"] = sys.modules[f"{npu.__name__}{_name}"]


def npu_fusion_attention(*args: object, **kwargs: object) -> NoReturn:
    """transformers imports this name whenever it finds a torch_npu, whichever attention it then uses."""
    raise NotImplementedError(
        "ascendc-ops has no npu_fusion_attention. Use torch.nn.functional.scaled_dot_product_attention, which in "
        'transformers is attn_implementation="sdpa".'
    )


def _autoload() -> None:
    """An installed torch_npu's entry point calls this. The import has done the work."""


def _mark_step_begin() -> None:
    """Does nothing. With the real torch_npu, this call lets the previous step's results be overwritten."""


torch.compiler.npugraph_mark_step_begin = _mark_step_begin  # type: ignore[attr-defined]


def __getattr__(name: str) -> ModuleType:
    if name in ("_inductor", "contrib", "profiler", "testing", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(
        f"ascendc-ops supplies this torch_npu, and it has no {name!r}. See its docs/existing-projects.md."
    )
