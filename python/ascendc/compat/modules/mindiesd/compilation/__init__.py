"""`MindieSDBackend`, which translates `CompilationConfig` into the pipeline's options."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends._options import Options
from ascendc.backends._pipeline import Compiler

from .compiliation_config import CompilationConfig

__all__ = ["CompilationConfig", "MindieSDBackend"]

_FUSIONS = {
    "enable_rms_norm": ("rms_norm", "add_rms_norm"),
    "enable_rope": ("rotary_mul",),
    "enable_adalayernorm": ("adaln",),
    "enable_fast_gelu": ("gelu",),
}


class MindieSDBackend:
    """An instance is a backend for `torch.compile`. Its `fused` counts the patterns that fired, by name."""

    def __init__(self) -> None:
        self.fused = collections.Counter[str]()

    def __call__(self, gm: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        config = CompilationConfig
        disabled = (names for switch, names in _FUSIONS.items() if not getattr(config.fusion_patterns, switch))
        options = Options(
            force_eager=not (config.aclgraph_only or config.aclgraph_with_compile),
            pattern_fusion_pass=config.aclgraph_with_compile or not config.aclgraph_only,
            clone_output=bool(config.safe_output_mode),
            skipped_fusions=frozenset(name for names in disabled for name in names),
            debug_dir=config.graph_log_url,
        )
        return Compiler(options, self.fused)(gm, example_inputs)
