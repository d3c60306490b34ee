"""All that generated code imports from us."""

from collections.abc import Sequence
from typing import Any

from torch._inductor.utils import align_inputs_from_check_idxs
from torch.utils._ordered_set import OrderedSet

from ascendc._runtime import cuda_stream
from ascendc.backends._dynamo import Boxed
from ascendc.backends._inductor.kernels import Compiler
from ascendc.backends._inductor.launcher import KernelLauncher
from ascendc.backends._inductor.replay import replayed
from ascendc.backends._inductor.site import Site

__all__ = ["Kernels", "aligning", "cuda_stream", "replayed"]


class Kernels(Compiler):
    def launcher(self, fields: dict[str, Any]) -> KernelLauncher:
        site = Site.parse(fields)
        return KernelLauncher(self.compiled[site.kernel], self.definitions.get(site.kernel), site)


def aligning(call: Boxed, doubtful: Sequence[int], mutated: Sequence[int]) -> Boxed:
    return align_inputs_from_check_idxs(call, doubtful, OrderedSet(mutated))
