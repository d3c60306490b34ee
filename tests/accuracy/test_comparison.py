import pytest
import torch

import ascendc
from ascendc._accuracy import comparison

NAN, INF = float("nan"), float("inf")


def difference(found, expected, exact=None, tolerances=None, dtype=torch.float32):
    found, expected = torch.tensor(found, dtype=dtype), torch.tensor(expected, dtype=dtype)
    best = None if exact is None else torch.tensor(exact, dtype=torch.float64)
    return comparison.difference(found, expected, lambda: best, tolerances or ascendc.config.acc_comp_tol, False)


def test_the_worst_wrong_element_is_named():
    words = difference([[1e9 + 64, 2], [3.5, 4.1]], [[1e9, 2], [3, 4]])
    assert words == "differs in 2 of 4 elements. The worst is [1, 0]: got 3.5, expected 3 (rtol 1.3e-06, atol 1e-05)."


@pytest.mark.parametrize(("dtype", "is_wrong"), [(torch.float32, True), (torch.float16, True), (torch.bfloat16, False)])
def test_each_dtype_has_its_tolerance(dtype, is_wrong):
    assert bool(difference([1.01], [1], dtype=dtype)) == is_wrong


def test_whole_numbers_must_be_equal():
    assert "got 1099511627777, expected 1099511627776." in difference([2**40 + 1], [2**40], dtype=torch.int64)


def test_special_values_agree_only_with_themselves():
    assert difference([NAN, INF, -INF], [NAN, INF, -INF]) is None
    assert "3 of 4 elements" in difference([NAN, INF, 1, 2], [1, -INF, INF, 2], exact=[1, -INF, INF, 2])


def test_an_error_like_eagers_own_is_no_alarm_unless_the_tolerance_is_tightened():
    case = [1.0002, 1.0002], [1.0, 1.0001], [1.0, 1.0]
    assert difference(*case) is None
    assert difference(*case, tolerances={"default": {"rtol": 1e-7, "atol": 1e-5}})


def test_the_rounding_of_a_large_mask_hides_no_fault():
    assert "[0]" in difference([1.1, 1, -1e9], [1, 1, -1e9], exact=[1, 1, -1e9 + 20])


def test_malformed_tolerances_are_refused():
    with pytest.raises(ValueError, match=r"acc_comp_tol has no tolerances for torch\.float32"):
        difference([1], [1], tolerances={"rtol": 1})
