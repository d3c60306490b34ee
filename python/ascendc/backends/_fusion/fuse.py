"""Applies the fusions in order: first those that users registered, and then the shipped ones."""

import collections
from collections.abc import Collection

from torch.fx import GraphModule

from ascendc.backends import _analysis
from ascendc.backends._fusion import activations, fusion_record, matcher, norms, registered, rotary

_SHIPPED = (norms.RMS_NORM, norms.ADALN, *rotary.ROTARIES, activations.SWIGLU, *activations.GELUS)


def fuse(module: GraphModule, skipped: Collection[str]) -> collections.Counter[str]:
    """Returns how often each fusion was applied."""
    with fusion_record.recording(module):
        counts = registered.apply(module)
        if _analysis.computes_on_npu(module):
            counts += matcher.apply(module, [fusion for fusion in _SHIPPED if fusion.name not in skipped])
        if counts["rms_norm"] and "add_rms_norm" not in skipped:
            with_sum = matcher.apply(module, [norms.add_rms_norm()])
            counts += with_sum
            counts["rms_norm"] -= with_sum["add_rms_norm"]
    return +counts
