"""The top-level name of `torch.npu.npugraph_ex`, with the entry points that vllm-ascend uses."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends._options import Options
from ascendc.backends.npugraph_ex import compile_fx, inference, register_replacement, scope

from .configs.compiler_config import CompilerConfig, _process_kwargs_options
from .npu_fx_compiler import _NpuFxCompiler

__all__ = [
    "CompilerConfig",
    "_process_kwargs_options",
    "compile_fx",
    "get_npu_backend",
    "inference",
    "register_replacement",
    "scope",
]

sys.modules.update({f"{__name__}.inference": inference, f"{__name__}.scope": scope})


def get_npu_backend(*, compiler_config: CompilerConfig | None = None) -> Callable[..., Any]:
    config = CompilerConfig() if compiler_config is None else compiler_config

    def backend(gm: GraphModule, example_inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None) -> Any:
        return _NpuFxCompiler(Options.parse({**vars(config), **(options or {})}))(gm, example_inputs)

    return backend
