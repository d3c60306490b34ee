import pytest
import torch

from ops import cases
from ops.cases import FLOATS, ROW_SHAPES, exact, make

softmax = torch.ops.ascendc_ops.ascendc_softmax


def check(x):
    # The usual absolute tolerance is as large as a wide row's values.
    limits = torch.finfo(x.dtype)
    rtol = 1e-5 if x.dtype == torch.float32 else limits.eps
    cases.assert_rounds_to(softmax(x), exact(x).softmax(-1), x.dtype, rtol=rtol, atol=limits.tiny * limits.eps)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_matches_float64(dtype):
    for shape in [(), *ROW_SHAPES]:
        check(make(shape, dtype, -8, 8))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("width", [4, 3000, 30_000])
def test_masks_infinities_and_nan_are_as_in_torch(dtype, width):
    x, lowest = make((11, width), dtype), torch.finfo(dtype).min
    x[0, :-1] = x[1, 1:] = x[2, ::2] = x[3] = x[4] = -torch.inf
    x[4, 0] = x[5, -1] = torch.nan
    x[6, -1] = torch.inf
    x[7] = x[8, :-1] = x[9] = lowest
    x[9, -1] = -lowest
    check(x)


@pytest.mark.parametrize("rise", [0.5, 40, -40])
def test_a_long_row_whose_maximum_keeps_moving(rise):
    check(torch.linspace(1000, 1000 + rise, 2_000_000, device="npu"))


@pytest.mark.parametrize("shape", [(), (1,), (4, 33)])
def test_gradients(shape):
    cases.assert_same_gradients(softmax, lambda x: x.softmax(-1), [make(shape)])
    cases.assert_same_second_derivatives(softmax, lambda x: x.softmax(-1), [make(shape)])
