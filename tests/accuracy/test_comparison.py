import functools

import pytest
import torch

import ascendc
from ascendc._accuracy import comparison

NAN, INF = float("nan"), float("inf")
CHECK_OP = functools.partial(comparison.check_op_tolerance, None, None)


def difference(actual, expected, exact=None, tolerances=None, dtype=torch.float32, tolerance_for=None):
    actual, expected = torch.tensor(actual, dtype=dtype), torch.tensor(expected, dtype=dtype)
    exact = None if exact is None else torch.tensor(exact, dtype=torch.float64 if dtype.is_floating_point else dtype)
    default = functools.partial(comparison.accuracy_check_tolerance, tolerances or ascendc.config.acc_comp_tol, False)
    return comparison.find_difference("y", actual, expected, tolerance_for or default, lambda label: exact)


def test_the_worst_and_the_first_wrong_elements_are_named():
    assert difference([[1e9 + 64, 2], [3.125, 4.5]], [[1e9, 2], [3, 4]]).splitlines() == [
        "y differs in 2 of 4 elements. The worst is [1, 1]: got 4.5, expected 4 (rtol 1.3e-06, atol 1e-05).",
        "The first are:",
        "  [1, 0]: got 3.125, expected 3",
        "  [1, 1]: got 4.5, expected 4",
    ]


@pytest.mark.parametrize("tolerance_for", [None, CHECK_OP], ids=["accuracy_check", "check_op"])
def test_scalars_zeros_large_integers_and_other_dtypes(tolerance_for):
    compare = functools.partial(difference, tolerance_for=tolerance_for)
    assert "The worst is []: got 1, expected 0" in compare(1, 0, exact=0)
    assert "never have been written" in compare([NAN, 1], [0, 1], exact=[0, 1])
    assert compare([2**60 + 1], [2**60], exact=[2**60], dtype=torch.int64)
    assert compare([True], [False], dtype=torch.bool)
    assert compare([1 + 1j], [1 + 2j], dtype=torch.complex64)
    assert compare([1], [2], dtype=torch.float8_e4m3fn)
    assert compare([], []) is None


def test_check_op_accepts_the_float64_result_and_scales_atol_with_the_data():
    compare = functools.partial(difference, tolerance_for=CHECK_OP)
    assert compare([1, 1, 1, INF], [1, 1, 2, 1], exact=[1, 1, 1, INF]) is None
    assert compare([0.05, 1000, 1000], [0, 1000, 1000]) is None
    assert "(rtol 0.0001, atol 0.0001)" in compare([0.05, 1, 1], [0, 1, 1])
    assert compare([1], [2], exact=[1], dtype=torch.int32)
    assert compare([1], [2], dtype=torch.int32, tolerance_for=functools.partial(CHECK_OP.func, None, 1)) is None


@pytest.mark.parametrize(("dtype", "is_wrong"), [(torch.float32, True), (torch.float16, True), (torch.bfloat16, False)])
def test_each_dtype_has_its_tolerance(dtype, is_wrong):
    assert bool(difference([1.01], [1], dtype=dtype)) == is_wrong


def test_integers_must_be_equal():
    assert "got 1099511627777, expected 1099511627776." in difference([2**40 + 1], [2**40], dtype=torch.int64)


def test_special_values_agree_only_with_themselves():
    assert difference([NAN, INF, -INF], [NAN, INF, -INF]) is None
    assert "3 of 4 elements" in difference([NAN, INF, 1, 2], [1, -INF, INF, 2], exact=[1, -INF, INF, 2])


def test_an_error_like_eagers_own_passes_unless_the_tolerance_is_tightened():
    case = [1.0002, 1.0002], [1.0, 1.0001], [1.0, 1.0]
    assert difference(*case) is None
    assert difference(*case, tolerances={"default": {"rtol": 1e-7, "atol": 1e-5}})


def test_the_rounding_of_a_large_mask_hides_no_fault():
    assert "[0]" in difference([1.1, 1, -1e9], [1, 1, -1e9], exact=[1, 1, -1e9 + 20])


def test_malformed_tolerances_are_refused():
    with pytest.raises(ValueError, match=r"acc_comp_tol has no tolerances for torch\.float32"):
        difference([1], [1], tolerances={"rtol": 1})
