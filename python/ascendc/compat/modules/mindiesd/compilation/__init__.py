"""MindIE-SD's backend and its settings."""

from ._backend import MindieSDBackend
from .compiliation_config import CompilationConfig

__all__ = ["CompilationConfig", "MindieSDBackend"]
