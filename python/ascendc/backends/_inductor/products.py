"""Inductor's `extern_kernels`, with a fast path that calls the backing device's matrix products directly."""

import types
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import select_algorithm

from ascendc import _runtime, _startup

_startup.bring_up()  # A dumped output_code.py that is run alone gets here before anything else has loaded the bridge.
_multiply = _runtime.tensor_caller(torch.ops._ascendc.multiplier())  # Returns False if the fast path does not apply.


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
    def __getattr__(self, name: str) -> Any:
        return getattr(select_algorithm.extern_kernels, name)


extern_kernels = _ExternKernels(
    mm=_product(torch.mm),
    bmm=_product(torch.bmm),
    addmm=_product_with_bias(torch.addmm),
    baddbmm=_product_with_bias(torch.baddbmm),
)
