import pytest
import torch

from ops.cases import FLOATS, SHAPES, assert_same_gradients, assert_same_second_derivatives, make

ops = torch.ops.ascendc_ops
add_rms_norm = ops.ascendc_add_rms_norm


def unfused(x, residual, weight):
    total = x + residual
    rstd = (total.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
    return total * rstd * weight, rstd, total


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize(
    ("dtype", "weight_dtype"), [*zip(FLOATS, FLOATS, strict=True), (torch.bfloat16, torch.float32)]
)
def test_equals_an_addition_and_then_rms_norm_bit_for_bit(dtype, weight_dtype):
    # A row of 7000 fits in UB for one op and not for the other.
    for shape in [*SHAPES, (3, 7000)]:
        x, residual, weight = make(shape, dtype), make(shape, dtype), make(shape[-1:], weight_dtype)
        wanted = (*ops.ascendc_rms_norm(x + residual, weight, 1e-3), x + residual)
        torch.testing.assert_close(add_rms_norm(x, residual, weight, 1e-3), wanted, rtol=0, atol=0, equal_nan=True)


def test_a_sum_that_overflows_half_does_so_for_y_too():
    x = torch.tensor([60000, 1], dtype=torch.half, device="npu")
    y, rstd, total = add_rms_norm(x, x, torch.ones_like(x))
    assert (y.isnan().tolist(), rstd.item(), total.tolist()) == ([True, False], 0, [torch.inf, 2])


def test_gradients_through_all_three_outputs():
    assert_same_gradients(add_rms_norm, unfused, [make((4, 33)), make((4, 33)), make((33,))])
    inputs = [make((2, 7)), make((2, 7)), make((7,))]
    assert_same_second_derivatives(lambda *args: add_rms_norm(*args)[0], lambda *args: unfused(*args)[0], inputs)


def test_wrong_arguments():
    x, weight = make((2, 3)), make((3,))
    with pytest.raises(RuntimeError, match=r"ascendc_add_rms_norm: argument 'residual' must have x's shape, \[2, 3\]"):
        add_rms_norm(x, weight, weight)
    with pytest.raises(RuntimeError, match="argument 'residual' must have x's dtype"):
        add_rms_norm(x, x.half(), weight)
    with pytest.raises(RuntimeError, match="ascendc_add_rms_norm: argument 'weight' must have the shape"):
        add_rms_norm(x, x, weight[:2])
