"""Everything that Inductor's generated code imports from us.

Users keep and run dumped output_code.py files, so the names and signatures here must not change.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor.utils import align_inputs_from_check_idxs
from torch.utils._ordered_set import OrderedSet

from ascendc import _runtime
from ascendc._runtime import cuda_stream
from ascendc.backends._aot import Boxed
from ascendc.backends._assumptions import with_overlap_check as refusing_overlaps
from ascendc.backends._inductor.kernels import Compiler
from ascendc.backends._inductor.launcher import KernelLauncher
from ascendc.backends._inductor.products import extern_kernels
from ascendc.backends._inductor.replay import replayed

__all__ = ["Kernels", "aligning", "cuda_stream", "extern_kernels", "refusing_overlaps", "replayed", "tensor_maker"]


class Kernels(Compiler):
    def launcher(self, site_fields: dict[str, Any]) -> KernelLauncher:
        return KernelLauncher(self.kernel_at(site_fields))


def tensor_maker(device: int, dtype: torch.dtype) -> Callable[..., object]:
    """A faster `torch.empty_strided`, such as Inductor has for its own devices."""
    entry, code = torch.ops._ascendc.tensor_maker(dtype)
    slow = functools.partial(torch.empty_strided, device=torch.device("npu", device), dtype=dtype)
    return _runtime.tensor_maker(entry, code, device, slow)


def aligning(call: Boxed, to_check: Sequence[int], mutated: Sequence[int]) -> Boxed:
    """Wraps `call` so that those of the inputs in `to_check` that are misaligned are copied first."""
    return align_inputs_from_check_idxs(call, to_check, OrderedSet(mutated))
