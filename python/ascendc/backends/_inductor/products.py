"""Inductor's `extern_kernels`, with a shorter way to the backing device's matrix products."""

import types
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import select_algorithm

from ascendc import _runtime

_multiply = _runtime.tensor_caller(torch.ops._ascendc.multiplier())


def _product(torchs: Callable[..., Any]) -> Callable[..., None]:
    def multiply(left: torch.Tensor, right: torch.Tensor, *, out: torch.Tensor) -> None:
        if not _multiply(out, left, right):
            torchs(left, right, out=out)

    return multiply


def _product_with_bias(torchs: Callable[..., Any]) -> Callable[..., None]:
    def multiply(
        bias: torch.Tensor, left: torch.Tensor, right: torch.Tensor, *, out: torch.Tensor, alpha: Any = 1, beta: Any = 1
    ) -> None:
        if not (alpha == beta == 1 and _multiply(out, left, right, bias)):
            torchs(bias, left, right, alpha=alpha, beta=beta, out=out)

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
