"""The top-level name of `torch.npu.npugraph_ex`, with the entry points that vllm-ascend uses."""

import functools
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


def get_npu_backend(*, compiler_config: CompilerConfig | None = None) -> functools.partial[Callable[..., Any]]:
    return functools.partial(_backend, compiler_config=CompilerConfig() if compiler_config is None else compiler_config)


def _backend(
    gm: GraphModule,
    example_inputs: Sequence[Any],
    *,
    compiler_config: CompilerConfig,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    return _NpuFxCompiler(Options.parse({**vars(compiler_config), **(options or {})}))(gm, example_inputs)
