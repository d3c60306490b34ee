"""Everything that Inductor's generated code imports from us.

Users keep and run dumped output_code.py files, so the names and signatures here must not change.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import select_algorithm
from torch._inductor.utils import align_inputs_from_check_idxs as aligning

from ascendc import _runtime, _startup
from ascendc._runtime import cuda_stream
from ascendc.backends._assumptions import with_overlap_check as refusing_overlaps
from ascendc.backends._inductor.kernels import Compiler
from ascendc.backends._inductor.launcher import KernelLauncher
from ascendc.backends._inductor.replay import replayed

__all__ = ["Kernels", "aligning", "cuda_stream", "extern_kernels", "refusing_overlaps", "replayed", "tensor_maker"]

_startup.bring_up()  # A dumped output_code.py that is run alone gets here before anything else has loaded the bridge.
_multiply = _runtime.tensor_caller(torch.ops._ascendc.multiplier())  # Returns False if the fast path does not apply.


class Kernels(Compiler):
    def launcher(self, site_fields: dict[str, Any]) -> KernelLauncher:
        return KernelLauncher(self.kernel_at(site_fields))


def tensor_maker(device: int, dtype: torch.dtype) -> Callable[..., object]:
    """A faster `torch.empty_strided`, such as Inductor has for its own devices."""
    entry, code = torch.ops._ascendc.tensor_maker(dtype)
    slow = functools.partial(torch.empty_strided, device=torch.device("npu", device), dtype=dtype)
    return _runtime.tensor_maker(entry, code, device, slow)


def _product(fallback: Callable[..., Any]) -> Callable[..., None]:
    def multiply(left: torch.Tensor, right: torch.Tensor, *, out: torch.Tensor) -> None:
        if not _multiply(out, left, right):
            fallback(left, right, out=out)

    return multiply


def _product_with_bias(fallback: Callable[..., Any]) -> Callable[..., None]:
    def multiply(
        bias: torch.Tensor, left: torch.Tensor, right: torch.Tensor, *, out: torch.Tensor, alpha: Any = 1, beta: Any = 1
    ) -> None:
        if not (alpha == beta == 1 and _multiply(out, left, right, bias)):
            fallback(bias, left, right, alpha=alpha, beta=beta, out=out)

    return multiply


class _ExternKernels(types.SimpleNamespace):
    """Inductor's `extern_kernels`, with a fast path that calls the backing device's matrix products directly."""

    def __getattr__(self, name: str) -> Any:
        return getattr(select_algorithm.extern_kernels, name)


extern_kernels = _ExternKernels(
    mm=_product(torch.mm),
    bmm=_product(torch.bmm),
    addmm=_product_with_bias(torch.addmm),
    baddbmm=_product_with_bias(torch.baddbmm),
)
