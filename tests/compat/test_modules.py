"""torch_npu's test helpers, and op_extension."""

import importlib
import os
import sys

import numpy as np
import pytest
import torch

import ascendc
from support import ASCENDC, run_python


@pytest.fixture
def case(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    ascendc.compat.enable()
    return importlib.import_module("torch_npu.testing.testcase").TestCase()


@pytest.mark.usefixtures("case")
def test_torch_npu_is_a_name_for_our_device():
    assert importlib.import_module("torch_npu").npu is torch.npu
    assert torch.__version__.startswith(importlib.import_module("torch_npu").__version__)
    assert importlib.import_module("torch_npu.npu.amp") is torch.npu.amp
    utilities = importlib.import_module("torch_npu.testing.common_utils")
    on_cpu, on_npu = utilities.create_common_tensor([np.float16, -1, (2, 3)], 1, 2)
    assert (on_npu.is_npu, on_npu.dtype, on_npu.tolist()) == (True, torch.float16, on_cpu.tolist())
    assert utilities.SupportedDevices(["Ascend910B"])(print) is print


def test_assert_equal(case):
    x = torch.tensor([1.0, torch.nan], device="npu")
    case.assertEqual({"a": [x, 2, "text"]}, {"a": [x.cpu().double() + 1e-6, 2.0, "text"]})
    case.assertEqual(x, x + 0.5, prec=0.6)
    case.assertEqual(x[:1], [1])
    for left, right in [(x, x + 1e-3), (x, x.flip(0)), (x, x[None]), ([1], [1, 2]), (2**60, 2**60 + 1), ("a", "b")]:
        with pytest.raises(AssertionError):
            case.assertEqual(left, right)


def test_assert_rtol_equal_forgives_a_fraction_of_the_elements(case):
    x = torch.ones(20000, device="npu")
    y = np.ones(20000, np.float32)
    y[:2] = 5
    case.assertRtolEqual(x, y)
    y[2] = 5
    for wrong in (y, x.half(), x[1:]):
        with pytest.raises(AssertionError):
            case.assertRtolEqual(x, wrong)


def test_wrong_elements_are_counted_over_the_whole_of_a_large_tensor(case):
    expected = torch.ones(1_000_000)
    actual = expected.clone()
    actual[::10_000] = 2  # As many as the tolerance allows.
    case.assertRtolEqual(expected, actual)
    actual[-1] = 2
    with pytest.raises(AssertionError, match="differ"):
        case.assertRtolEqual(expected, actual)


def test_a_nan_on_one_side_is_never_forgiven(case):
    zeros = torch.zeros(20000, device="npu")
    one_nan = zeros.index_fill(0, torch.tensor([7], device="npu"), torch.nan)
    case.assertRtolEqual(one_nan, one_nan.cpu())
    for compare in (
        lambda: case.assertRtolEqual(zeros, one_nan),
        lambda: case.assertRtolEqual([one_nan.half()], [zeros.half()]),
        lambda: case.assertRtolEqual(one_nan, zeros.byte(), auto_trans_dtype=True),
        lambda: case.assertEqual(zeros.byte(), one_nan),
    ):
        with pytest.raises(AssertionError, match="NaN on one side"):
            compare()


@pytest.mark.parametrize("place", ["working folder", "PYTHONPATH", "site-packages"])
def test_a_users_own_op_extension_wins(tmp_path, place):
    (tmp_path / "op_extension").mkdir()
    (tmp_path / "op_extension" / "__init__.py").write_text("from op_extension.part import OWNER")
    (tmp_path / "op_extension" / "part.py").write_text("OWNER = 'user'")
    late = f"import site; site.addsitedir({str(tmp_path)!r}); " if place == "site-packages" else ""
    done = run_python(
        f"{late}import op_extension; print(op_extension.OWNER)",
        launcher=[*ASCENDC, "run"],
        cwd=tmp_path if place == "working folder" else None,
        PYTHONPATH=str(tmp_path) if place == "PYTHONPATH" else os.environ.get("PYTHONPATH", ""),
    )
    assert done.stdout == "user\n"
