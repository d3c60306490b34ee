"""The order of the fusions: those that users registered, and then the shipped ones."""

import collections
from collections.abc import Collection

from torch.fx import GraphModule

from ascendc.backends import _analysis
from ascendc.backends._fusion import activations
from ascendc.backends._fusion import matcher
from ascendc.backends._fusion import norms
from ascendc.backends._fusion import registered
from ascendc.backends._fusion import rotary
from ascendc.backends._fusion import fusion_record

_SHIPPED = (norms.RMS_NORM, norms.ADALN, *rotary.ROTARIES, activations.SWIGLU, *activations.GELUS)


def fuse(module: GraphModule, skipped: Collection[str]) -> collections.Counter[str]:
    with fusion_record.witnessing(module):
        return _fuse(module, skipped)


def _fuse(module: GraphModule, skipped: Collection[str]) -> collections.Counter[str]:
    fired = registered.apply(module)
    if _analysis.uses_the_npu(module):
        fired += matcher.apply(module, [it for it in _SHIPPED if it.name not in skipped])
    if fired["rms_norm"] and "add_rms_norm" not in skipped:
        with_sum = matcher.apply(module, [norms.add_rms_norm()])
        fired += with_sum
        fired["rms_norm"] -= min(fired["rms_norm"], with_sum["add_rms_norm"])
    return +fired
