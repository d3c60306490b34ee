"""torchair's backend for `torch.compile`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import register_replacement
from ascendc.backends._pipeline import Compiler

from .configs.compiler_config import CompilerConfig, options_of

__all__ = ["get_npu_backend", "register_replacement"]

Decompositions = Mapping[Any, Callable[..., Any]] | None


def get_npu_backend(
    *, compiler_config: CompilerConfig | None = None, custom_decompositions: Decompositions = None
) -> functools.partial[Callable[..., Any]]:
    """A backend for `torch.compile`. It reads the config when it compiles."""
    config = CompilerConfig() if compiler_config is None else compiler_config
    options_of(config)  # Reject a wrong config here, and not at the first call.
    return functools.partial(_npu_backend, compiler_config=config, decompositions=dict(custom_decompositions or {}))


def _npu_backend(
    gm: GraphModule, example_inputs: Sequence[Any], *, compiler_config: CompilerConfig, decompositions: Decompositions
) -> Callable[..., Any]:
    return Compiler(options_of(compiler_config, decompositions))(gm, example_inputs)
