import itertools

import pytest
import torch

from ops import cases
from ops.cases import FLOATS, ROW_SHAPES, exact, make

adaln = torch.ops.ascendc_ops.ascendc_adaln


def in_torch(x, scale, shift, eps=1e-6):
    scale, shift = (
        table.reshape(*table.shape[:-1], *[1] * (x.dim() - table.dim()), x.shape[-1]) for table in (scale, shift)
    )
    return torch.nn.functional.layer_norm(x, x.shape[-1:], eps=eps) * (1 + scale) + shift


def check(x, scale, shift, eps=1e-6):
    cases.assert_rounds_to(adaln(x, scale, shift, eps), in_torch(exact(x), exact(scale), exact(shift), eps), x.dtype)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_matches_float64(dtype):
    for shape in ROW_SHAPES:
        check(make(shape, dtype), make(shape[-1:], dtype), make(shape, dtype), 1e-2)
        check(make((2, *shape), dtype), make((2, shape[-1]), dtype), make((2, shape[-1]), dtype))


@pytest.mark.usefixtures("_every_tiling")
def test_every_broadcast_and_float32_modulation():
    x = make((3, 3, 5, 2, 20), torch.bfloat16)
    for rank in range(x.dim()):
        for sizes in itertools.product(*((1, size) for size in x.shape[:rank])):
            check(x, make((*sizes, 20)), make((*sizes, 20), x.dtype))


def test_modulation_cut_from_one_projection():
    check(make((4, 4, 24)), *make((4, 48)).chunk(2, -1))


def test_the_modulation_is_not_expanded():
    x, scale = make((4, 64, 128)), make((4, 128))
    assert cases.peak_bytes(lambda: adaln(x, scale, scale[:, None])) == x.nbytes


@pytest.mark.parametrize("width", [33, 3000, 50_001])
def test_a_large_mean_costs_no_precision(width):
    x = make((4, width)) + torch.tensor([[1e3], [-1e5], [1e7], [0]], device="npu")
    x[3] = 12345.678
    check(x, make((width,)), make((width,)))


@pytest.mark.parametrize("width", [5, 20_000])
def test_nan_and_infinity_stay_in_their_rows(width):
    x = make((4, width))
    x[1, 0], x[2, -1] = torch.nan, torch.inf
    check(x, make((width,)), make((width,)))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("scale", "shift"), [((3, 33), (3, 1, 33)), ((33,), (1, 3, 33)), ((3, 3, 33), (1, 33))])
def test_gradients_under_broadcasting(dtype, scale, shift):
    cases.assert_same_gradients(adaln, in_torch, [make((3, 3, 33), dtype), make(scale, dtype), make(shift, dtype)])


def test_gradients_with_a_large_mean_and_second_derivatives():
    cases.assert_same_gradients(adaln, in_torch, [make((2, 3, 33)) + 1e5, make((2, 33)), make((2, 33))])
    cases.assert_same_second_derivatives(adaln, in_torch, [make((2, 2, 7)), make((2, 7)), make((2, 7))])


@pytest.mark.parametrize("scale", [(), (2, 1), (3, 4), (2, 2, 4), (1, 2, 3, 4)])
def test_a_wrong_shape(scale):
    with pytest.raises(RuntimeError, match=r"ascendc_adaln: argument 'scale' must end in .* x is \[2, 3, 4\], but got"):
        adaln(make((2, 3, 4)), make(scale), make((2, 4)))


def test_other_wrong_arguments():
    with pytest.raises(RuntimeError, match="argument 'shift' must have x's dtype"):
        adaln(make((4,)), make((4,)), make((4,), torch.half))
    with pytest.raises(RuntimeError, match="0-d"):
        adaln(make(()), make(()), make(()))
