"""Compares a result with its reference and describes the difference, for the accuracy check and for `check_op`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from ascendc import config

ToleranceTable = Mapping[object, Mapping[str, float]]  # The form of `ascendc.config.acc_comp_tol`.

_CHECK_OP_RTOL = {torch.float16: 4e-3, torch.bfloat16: 2e-2, torch.float64: 1e-9, torch.complex128: 1e-9}
_ELEMENTS_SHOWN = 5


class Tolerance(NamedTuple):
    """How far an element may be from the reference. The default demands equality."""

    rtol: float = 0
    atol: float = 0
    # Unless this is None, an element may be near the reference's float64 result instead, with an extra margin of this
    # many times the reference's own rounding error.
    rounding_factor: float | None = None
    median_factor: float = 0  # atol grows by this many times the median magnitude,
    median_error_factor: float = 0  # and by this many times the reference's median rounding error.


def accuracy_check_tolerance(table: ToleranceTable, has_low_precision: bool, dtype: torch.dtype) -> Tolerance:
    if _is_integer(dtype):
        return Tolerance(rounding_factor=0)
    (rtol, atol), (default_rtol, default_atol) = _look_up(table, dtype), _look_up(config._tolerances(), dtype)
    if rtol < default_rtol or atol < default_atol:  # A user who tightens a tolerance means exactly that bound.
        return Tolerance(rtol, atol)
    # Eager sums pairwise and a kernel sums in sequence, so a correct kernel can be far less accurate. Below float32
    # eager is the less accurate one, because it rounds after every op.
    return Tolerance(rtol, atol, rounding_factor=3 if has_low_precision else 32)


def check_op_tolerance(rtol: float | None, atol: float | None, dtype: torch.dtype) -> Tolerance:
    if _is_integer(dtype) and not rtol and not atol:
        return Tolerance()
    default_rtol = 0 if _is_integer(dtype) else _CHECK_OP_RTOL.get(dtype, 1e-4)
    given = Tolerance(default_rtol if rtol is None else rtol, atol or 0, rounding_factor=0)
    return given._replace(median_factor=default_rtol, median_error_factor=4) if atol is None else given


def find_difference(
    label: str,
    actual: Any,
    expected: Any,
    tolerance_for: Callable[[torch.dtype], Tolerance] = lambda dtype: Tolerance(),
    compute_exact: Callable[[str], Any] = lambda label: None,
) -> str | None:
    """Describes how `actual` differs from `expected`, or returns None if they agree.

    `compute_exact(label)` returns the reference's result in float64, or None. It is called only when it is needed.
    """
    are_tensors = [isinstance(value, torch.Tensor) for value in (actual, expected)]
    if not any(are_tensors) and actual == expected:
        return None
    if not all(are_tensors) or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"{label} is {summary(actual)}, but {summary(expected)} was expected."
    tolerance, is_integer = tolerance_for(actual.dtype), _is_integer(actual.dtype)
    rtol, atol = tolerance.rtol, tolerance.atol
    must_be_equal = is_integer and not rtol and not atol  # Such integers are not converted, which could round them.
    actual, expected = actual.detach().to(expected.device), expected.detach()
    if not must_be_equal and (is_integer or actual.itemsize < 4):
        actual, expected = (tensor.double() if is_integer else tensor.float() for tensor in (actual, expected))
    is_right = actual.isclose(expected, rtol, atol, equal_nan=True)
    if tolerance.rounding_factor is not None and not is_right.all():
        exact = compute_exact(label)
        exact = exact.detach() if isinstance(exact, torch.Tensor) and exact.shape == actual.shape else expected
        if must_be_equal:
            is_right |= actual == exact.to(actual.device)
        else:
            exact = exact.to(actual.device, torch.promote_types(actual.dtype, torch.float64))
            atol += tolerance.median_factor * _median(exact) + tolerance.median_error_factor * _median(exact - expected)
            margin = atol + tolerance.rounding_factor * _rounding_error(expected, exact)
            is_right = actual.isclose(expected, rtol, atol, equal_nan=True)
            is_right |= (actual - exact).abs() <= margin + rtol * exact.abs().nan_to_num(0, 0)
            is_right |= (actual == exact) | (actual.isnan() & exact.isnan())
    if is_right.all():
        return None
    limits = "" if must_be_equal else f" (rtol {rtol:.3g}, atol {atol:.3g})"
    return _describe_wrong_elements(label, actual, expected, ~is_right, limits)


def summary(value: Any) -> str:
    """As in `float32[3, 5]` for a tensor, and the repr of any other value."""
    if isinstance(value, torch.Tensor):
        layout = "" if value.is_contiguous() else f" with strides {list(value.stride())}"
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}{layout}"
    return f"[{', '.join(map(summary, value))}]" if isinstance(value, list | tuple) else repr(value)


def _is_integer(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def _look_up(table: ToleranceTable, dtype: torch.dtype) -> tuple[float, float]:
    try:
        entry = table[dtype if dtype in table else "default"]
        return float(entry["rtol"]), float(entry["atol"])
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"acc_comp_tol has no tolerances for {dtype}. Give it the form "
            "{torch.float16: {'rtol': 1e-3, 'atol': 1e-5}, 'default': {'rtol': 1e-6, 'atol': 1e-5}}."
        ) from None


def _median(values: torch.Tensor) -> float:
    """The median of the magnitudes that are finite and not zero."""
    magnitudes = values.abs().nan_to_num(0, 0)
    return magnitudes[magnitudes > 0].median().nan_to_num().item()


def _rounding_error(expected: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """The reference's error in each element, but at least its worst error among the smaller half of the elements.

    Where terms cancel, the reference may be right by luck, so other elements count too. The large ones do not, because
    they may be masks such as -1e9, whose rounding would hide any fault.
    """
    error, median = (expected - exact).abs().nan_to_num(0, 0), _median(exact)
    return error.clamp_min(error[exact.abs() <= median].max()) if median else error


def _describe_wrong_elements(
    label: str, actual: torch.Tensor, expected: torch.Tensor, is_wrong: torch.Tensor, limits: str
) -> str:
    def describe(position: torch.Tensor) -> str:
        index = tuple(map(int, torch.unravel_index(position.cpu(), actual.shape)))
        values = actual[index].item(), expected[index].item()
        got, wanted = (f"{value:.8g}" if isinstance(value, float) else value for value in values)
        return f"{list(index)}: got {got}, expected {wanted}"

    wide = torch.promote_types(actual.dtype, torch.float64)
    worst = (actual.to(wide) - expected.to(wide)).abs().nan_to_num(torch.inf).where(is_wrong, -1).argmax()
    wrong = is_wrong.flatten().nonzero()[:, 0]
    lines = [f"{label} differs in {len(wrong)} of {actual.numel()} elements. The worst is {describe(worst)}{limits}."]
    if len(wrong) > 1:
        lines += ["The first are:", *(f"  {describe(position)}" for position in wrong[:_ELEMENTS_SHOWN])]
    if actual[is_wrong].isnan().all():
        lines.append("They may never have been written: check_op and the checker fill new memory with NaN.")
    return "\n".join(lines)
