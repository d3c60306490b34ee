"""Whether a result is right, and if not, which elements are wrong."""

from collections.abc import Sequence
from typing import Any

import torch

_RTOL = {torch.float16: 4e-3, torch.bfloat16: 2e-2, torch.float64: 1e-9, torch.complex128: 1e-9}
_ELEMENTS_SHOWN = 5


class Mismatch(Exception):
    pass


def compare(
    label: str, actual: Any, expected: Any, exact: Any = None, *, rtol: float | None = None, atol: float | None = None
) -> None:
    """Every element must be near `expected`, or near `exact`, which is the same result computed in float64."""
    if not (isinstance(actual, torch.Tensor) and isinstance(expected, torch.Tensor)):
        if isinstance(actual, torch.Tensor) or isinstance(expected, torch.Tensor) or actual != expected:
            raise Mismatch(f"{label} is {actual!r}, but {expected!r} was expected.")
        return
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise Mismatch(f"{label} is {summary(actual)}, but {summary(expected)} was expected.")
    dtype, is_exact = actual.dtype, not (actual.is_floating_point() or actual.is_complex())
    actual, expected = actual.detach().cpu(), expected.detach().cpu()
    if is_exact and not atol and not rtol:
        is_right, tolerance = actual == expected, ""
    else:
        wide = torch.promote_types(dtype, torch.float64)
        actual, expected = actual.to(wide), expected.to(wide)
        best = (
            exact.detach().to("cpu", wide)
            if isinstance(exact, torch.Tensor) and exact.shape == actual.shape
            else expected
        )
        usual_rtol = 0 if is_exact else _RTOL.get(dtype, 1e-4)
        rtol = usual_rtol if rtol is None else rtol
        if atol is None:
            # In proportion to a typical element, and no tighter than PyTorch manages in this dtype.
            atol = usual_rtol * _typical(best) + 4 * _typical(best - expected)
        is_right = actual.isclose(expected, rtol, atol, True) | actual.isclose(best, rtol, atol, True)
        tolerance = f" (rtol {rtol:.2g}, atol {atol:.2g})"
    if not is_right.all():
        raise Mismatch(_wrong_elements(label, actual, expected, ~is_right, tolerance))


def summary(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        layout = "" if value.is_contiguous() else f" with strides {list(value.stride())}"
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}{layout}"
    return f"[{', '.join(map(summary, value))}]" if isinstance(value, list | tuple) else repr(value)


def _typical(values: torch.Tensor) -> float:
    magnitudes = values.abs()
    magnitudes = magnitudes[magnitudes.isfinite() & (magnitudes > 0)]
    return magnitudes.median().item() if magnitudes.numel() else 0.0


def _wrong_elements(
    label: str, actual: torch.Tensor, expected: torch.Tensor, wrong: torch.Tensor, tolerance: str
) -> str:
    indices: Sequence[list[int]] = wrong.nonzero()[:_ELEMENTS_SHOWN].tolist()
    lines = [f"{int(wrong.sum())} of the {wrong.numel()} elements of {label} are wrong{tolerance}. The first are:"]
    for index in indices:
        lines.append(f"  {index}: got {actual[tuple(index)].item():.7g}, expected {expected[tuple(index)].item():.7g}")
    if actual[wrong].isnan().all():
        lines.append("New memory holds NaN under test, so unless they were computed as NaN, they were never written.")
    return "\n".join(lines)
