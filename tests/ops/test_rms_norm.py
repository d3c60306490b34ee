import pytest
import torch

from ops.cases import FLOATS, LAYOUTS, SHAPES, make

rms_norm = torch.ops.ascendc_ops.ascendc_rms_norm


def in_float64(x, weight, eps=1e-6):
    rstd = (x.double().square().mean(tuple(range(-weight.dim(), 0)), keepdim=True) + eps).rsqrt()
    return (x * rstd * weight).to(x.dtype), rstd.float()


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_matches_float64(dtype, layout):
    for shape in SHAPES:
        for weight in (make(shape[-1:], dtype), make(shape[-2:], torch.float32)):
            x = make(shape, dtype)
            found = rms_norm(layout(x), layout(weight), 1e-3)
            torch.testing.assert_close(found, in_float64(x, weight, 1e-3), equal_nan=True)


def test_half_inputs_whose_squares_overflow_half():
    x = torch.tensor([[60000, -60000], [0, 0]], dtype=torch.half, device="npu")
    assert rms_norm(x, x.new_ones(2))[0].tolist() == [[1, -1], [0, 0]]


def test_a_nan_stays_in_its_row():
    x = make((4, 5))
    x[1, 0] = torch.nan
    assert rms_norm(x, make((5,)))[0].isnan().any(1).tolist() == [False, True, False, False]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("shape", "weight_shape"), [((9,), (9,)), ((4, 33), (33,)), ((2, 3, 5), (3, 5))])
def test_gradients_through_both_outputs(dtype, shape, weight_shape):
    inputs = make(shape, dtype).requires_grad_(), make(weight_shape, dtype).requires_grad_()
    outputs = rms_norm(*inputs)
    seeds = [torch.randn_like(output) for output in outputs]
    expected = torch.autograd.grad(in_float64(*(tensor.double() for tensor in inputs)), inputs, seeds)
    torch.testing.assert_close(torch.autograd.grad(outputs, inputs, seeds), expected)


def test_second_derivatives():
    x, weight = make((2, 7)).requires_grad_(), make((7,))

    def curvature(function):
        (slope,) = torch.autograd.grad(function(x, weight)[0].pow(3).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)

    torch.testing.assert_close(curvature(rms_norm), curvature(in_float64), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("weight_shape", [(4,), (), (1, 2, 3)])
def test_a_wrong_weight(weight_shape):
    with pytest.raises(
        RuntimeError, match=r"ascendc_rms_norm: argument 'weight' must have the shape.*\[2, 3\], but got"
    ):
        rms_norm(make((2, 3)), make(weight_shape))
    with pytest.raises(RuntimeError, match=r"argument 'weight' must have x's dtype.*but got torch.float16"):
        rms_norm(make((2, 3)), make((3,), torch.float16))
