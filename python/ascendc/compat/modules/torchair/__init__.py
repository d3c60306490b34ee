"""torchair's names for the compile stack of ascendc-ops. Importing this leaves the device alone."""

from . import inference, scope
from ._backend import get_npu_backend, register_replacement
from .configs.compiler_config import CompilerConfig
from .core.utils import logger

__all__ = ["CompilerConfig", "get_npu_backend", "inference", "logger", "register_replacement", "scope"]


def __getattr__(name: str) -> object:
    raise AttributeError(f"ascendc-ops supplies this torchair, and it has no {name!r}. See its docs/compile.md.")
