"""Whether a result differs from plain PyTorch's by more than the tolerances and rounding explain."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from ascendc import config
from ascendc._tensors import describe

Tolerances = Mapping[object, Mapping[str, float]]

# How many times eager's own rounding error a result may have. Eager adds pairwise, and a kernel in a row; but below
# float32 it is eager that rounds after every op.
_SLACK, _SLACK_IN_LOW_PRECISION = 32, 3


def difference(
    found: Any, expected: Any, exact: Callable[[], Any], tolerances: Tolerances, has_low_precision: bool
) -> str | None:
    """In words, if there is one. `exact` gives `expected` as computed in float64, or None."""
    if not (isinstance(found, torch.Tensor) and isinstance(expected, torch.Tensor)):
        is_same = not isinstance(found, torch.Tensor) and not isinstance(expected, torch.Tensor) and found == expected
        return None if is_same else f"is {describe(found)}, but {describe(expected)} was expected."
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"is {describe(found)}, but {describe(expected)} was expected."
    dtype, found = found.dtype, found.to(expected.device)
    is_whole = not (dtype.is_floating_point or dtype.is_complex)
    rtol, atol = (0.0, 0.0) if is_whole else _tolerance(tolerances, dtype)
    if dtype.is_floating_point and dtype.itemsize < 4:
        found, expected = found.float(), expected.float()
    is_right = found == expected if is_whole else found.isclose(expected, rtol, atol, equal_nan=True)
    if is_right.all():
        return None
    usual = _tolerance(config._tolerances(), dtype)
    is_strict = not is_whole and (rtol < usual[0] or atol < usual[1])
    if not is_strict and isinstance(best := exact(), torch.Tensor) and best.shape == found.shape:
        slack = _SLACK_IN_LOW_PRECISION if has_low_precision else _SLACK
        is_right |= found == best if is_whole else _is_within_rounding(found, expected, best, rtol, atol, slack)
    if is_right.all():
        return None
    return _worst_element(found, expected, ~is_right) + ("" if is_whole else f" (rtol {rtol:g}, atol {atol:g})") + "."


def _tolerance(tolerances: Tolerances, dtype: torch.dtype) -> tuple[float, float]:
    try:
        given = tolerances[dtype if dtype in tolerances else "default"]
        return float(given["rtol"]), float(given["atol"])
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"acc_comp_tol has no tolerances for {dtype}. Give it the form "
            "{torch.float16: {'rtol': 1e-3, 'atol': 1e-5}, 'default': {'rtol': 1e-6, 'atol': 1e-5}}."
        ) from None


def _is_within_rounding(
    found: torch.Tensor, eager: torch.Tensor, exact: torch.Tensor, rtol: float, atol: float, slack: int
) -> torch.Tensor:
    size, noise = exact.abs().nan_to_num(0, 0), (eager - exact).abs().nan_to_num(0, 0)
    # Where terms cancel, eager may be right by luck, so its neighbours count. Not the large ones: they may be masks.
    if (nonzero := size[size > 0]).numel():
        noise = noise.clamp_min(noise[size <= nonzero.median()].max())
    return (found - exact).abs() <= atol + rtol * size + slack * noise


def _worst_element(found: torch.Tensor, expected: torch.Tensor, is_wrong: torch.Tensor) -> str:
    wide = torch.promote_types(found.dtype, torch.float64)
    error = (found.to(wide) - expected.to(wide)).abs().nan_to_num(torch.inf).where(is_wrong, -1)
    index = tuple(int(it) for it in torch.unravel_index(error.argmax().cpu(), found.shape))
    got, wanted = (f"{it:.8g}" if isinstance(it, float) else it for it in (found[index].item(), expected[index].item()))
    return (
        f"differs in {int(is_wrong.sum())} of {is_wrong.numel()} elements. The worst is {list(index)}: got {got}, "
        f"expected {wanted}"
    )
