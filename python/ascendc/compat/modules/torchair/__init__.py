"""torchair's names for the compile stack of ascendc-ops. Importing this leaves the device alone."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import register_replacement
from ascendc.backends._pipeline import Compiler

from . import ge, inference, scope
from .configs.compiler_config import CompilerConfig, Decompositions, options_of
from .core.utils import logger

__all__ = [
    "CompilerConfig",
    "ge",
    "get_npu_backend",
    "inference",
    "logger",
    "register_fx_node_ge_converter",
    "register_replacement",
    "scope",
]


def get_npu_backend(
    *, compiler_config: CompilerConfig | None = None, custom_decompositions: Decompositions = None
) -> functools.partial[Callable[..., Any]]:
    """A backend for `torch.compile`. It reads the config when it compiles."""
    config = CompilerConfig() if compiler_config is None else compiler_config
    options_of(config)  # Reject a wrong config here, and not at the first call.
    return functools.partial(_npu_backend, compiler_config=config, decompositions=dict(custom_decompositions or {}))


def register_fx_node_ge_converter(op: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Accepts a converter and never calls it, since a compiled graph here runs the op's own npu kernel."""
    return lambda converter: converter


def _npu_backend(
    gm: GraphModule, example_inputs: Sequence[Any], *, compiler_config: CompilerConfig, decompositions: Decompositions
) -> Callable[..., Any]:
    return Compiler(options_of(compiler_config, decompositions))(gm, example_inputs)


def __getattr__(name: str) -> object:
    raise AttributeError(f"ascendc-ops supplies this torchair, and it has no {name!r}. See its docs/compile.md.")
