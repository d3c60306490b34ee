"""torch_npu's test base class, with its lenient comparisons. For new tests, prefer `torch.testing.assert_close`."""

import os
import random
import unittest
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

import expecttest
import numpy as np
import torch

from ascendc import npu

run_tests = unittest.main

_NUMERIC = torch.Tensor | np.ndarray | np.generic | Number


class TestCase(expecttest.TestCase):
    precision = 1e-5
    exact_dtype = False

    @classmethod
    def setUpClass(cls) -> None:
        npu.set_device(int(os.environ.get("SET_NPU_DEVICE", "0")))

    def setUp(self) -> None:
        seed = int(os.environ.get("SEED", "666"))
        torch.manual_seed(seed)
        random.seed(seed)

    def assertEqual(
        self,
        x: Any,
        y: Any,
        prec: float | str | None = None,
        message: str = "",
        allow_inf: bool = False,
        exact_dtype: bool | None = None,
    ) -> None:
        """Numbers agree if they differ by at most `prec`, once y has x's device and dtype."""
        if isinstance(prec, str):  # unittest passes its message here.
            return self.assertEqual(x, y, None, prec, allow_inf, exact_dtype)
        if isinstance(x, _NUMERIC) and isinstance(y, _NUMERIC):
            compares_dtypes = self.exact_dtype if exact_dtype is None else exact_dtype
            if compares_dtypes and hasattr(x, "dtype") and hasattr(y, "dtype"):
                super().assertEqual(x.dtype, y.dtype, message)
            self._assert_within(x, y, self.precision if prec is None else prec, message, allow_inf)
        elif isinstance(x, Mapping) and isinstance(y, Mapping):
            super().assertEqual(set(x), set(y), message)
            for key in x:
                self.assertEqual(x[key], y[key], prec, message, allow_inf, exact_dtype)
        elif _is_sequence(x) and _is_sequence(y):
            super().assertEqual(len(x), len(y), message)
            for left, right in zip(x, y, strict=True):
                self.assertEqual(left, right, prec, message, allow_inf, exact_dtype)
        else:
            super().assertEqual(x, y, message)

    def assertRtolEqual(
        self,
        x: Any,
        y: Any,
        prec: float = 1e-4,
        prec16: float = 1e-3,
        auto_trans_dtype: bool = False,
        message: str | None = None,
    ) -> None:
        """Fails if the NaNs differ, or if the share of elements that are off by more than `prec` exceeds `prec`."""
        if isinstance(x, list | tuple) and isinstance(y, list | tuple):
            super().assertEqual(len(x), len(y), message)
            for left, right in zip(x, y, strict=True):
                if type(left) is type(right) in (int, float) and left == right:  # A list may hold millions.
                    continue
                self.assertRtolEqual(left, right, prec, prec16, auto_trans_dtype, message)
            return
        x, y = _as_cpu_tensor(x), _as_cpu_tensor(y)
        super().assertEqual(x.shape, y.shape, message)
        self._assert_same_nans(x, y, message)
        if auto_trans_dtype:
            x = x.to(y.dtype)
        super().assertEqual(x.dtype, y.dtype, message)
        if x.dtype == torch.bool:
            agree = torch.equal(x, y)
        elif x.dtype == torch.bfloat16:
            agree = torch.allclose(x.float(), y.float(), rtol=prec16, atol=prec16)
        else:
            tolerance, floor = (prec16, 6e-8) if x.dtype == torch.float16 else (prec, 1e-9)
            wrong = sum(_count_wrong(left, right, tolerance, floor) for left, right in _in_chunks(x, y))
            agree = int(torch.as_tensor(wrong).min()) <= tolerance * x.numel()
        if not agree:
            self.fail(message or f"The results differ:\n{x}\n{y}")

    def _assert_same_nans(self, x: torch.Tensor, y: torch.Tensor, message: str | None) -> None:
        if mismatches := int((x.isnan() != y.isnan()).sum()):
            self.fail(message or f"{mismatches} of {x.numel()} elements are NaN on one side only:\n{x}\n{y}")

    def _assert_within(self, x: Any, y: Any, tolerance: float, message: str, allow_inf: bool) -> None:
        are_arrays = all(isinstance(value, torch.Tensor | np.ndarray) for value in (x, y))
        x, y = _as_cpu_tensor(x), _as_cpu_tensor(y)
        if are_arrays:
            super().assertEqual(x.shape, y.shape, message)
            self._assert_same_nans(x, y, message)  # Do this first, since a cast to integers would hide them.
            y = y.to(x.dtype)
        else:
            super().assertEqual(x.numel(), y.numel(), message)
        if not allow_inf and (x.isinf().any() or y.isinf().any()):
            self.fail(f"Expected finite values; pass allow_inf=True to compare infinities. {message}")
        if x.numel():
            self.assertLessEqual(_difference(x, y).max().item(), tolerance, message or None)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, torch.Tensor | np.ndarray) and value.ndim > 0)


def _as_cpu_tensor(value: Any) -> torch.Tensor:
    return value.detach().cpu() if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value))


def _in_chunks(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    """Tests compare tensors of a gigabyte, and a comparison makes several float64 copies of what it is given."""
    return zip(*(tensor.reshape(-1).split(1 << 18) for tensor in tensors), strict=True)


def _count_wrong(x: torch.Tensor, y: torch.Tensor, tolerance: float, floor: float) -> torch.Tensor:
    """Counts the elements whose absolute error exceeds the tolerance, and those whose relative error does."""
    error = _difference(x, y)
    relative = error / (torch.maximum(_widened(x).abs(), _widened(y).abs()) + floor)
    return torch.stack([(~(measure <= tolerance) & (error != 0)).sum() for measure in (error, relative)])


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def _difference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Zero where both are NaN or the same infinity, NaN where only one is NaN, and at least 1 for unequal integers."""
    error = (_widened(x) - _widened(y)).abs()
    if not any(tensor.is_floating_point() or tensor.is_complex() for tensor in (x, y)):
        error = error.clamp(min=1)
    return error.masked_fill((x == y) | (x.isnan() & y.isnan()), 0)
