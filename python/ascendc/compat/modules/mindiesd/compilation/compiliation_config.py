"""The settings of `MindieSDBackend`. The module's name is spelt as upstream spells it."""

import dataclasses


@dataclasses.dataclass(slots=True)
class FusionPatterns:
    enable_rms_norm: bool = True
    enable_rope: bool = True
    enable_adalayernorm: bool = True
    enable_fast_gelu: bool = True  # Fusion never swaps one form of GELU for another.
    enable_mul_add: bool = True  # There is no such kernel here, so it stays two ops.


class CompilationConfig:
    """Set these on the class itself. A backend reads them when it compiles."""

    enable_freezing = True  # Weights are always read in place, so this changes nothing.
    graph_log_url: str | None = None  # A folder for the graph after each pass.
    aclgraph_only = False  # Capture, with no fusion.
    aclgraph_with_compile = False  # Fuse, and capture.
    safe_output_mode = True  # Without it, a captured graph's next call overwrites its results.
    fusion_patterns = FusionPatterns()
