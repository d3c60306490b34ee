import functools

import pytest
import torch

from ops import cases
from ops.cases import FLOATS, SHAPES, SPECIAL_VALUES, exact, make

gelu = torch.ops.ascendc_ops.ascendc_gelu
each_approximation = pytest.mark.parametrize("approximate", ["tanh", "none", "sigmoid"])


def in_torch(x, approximate):
    if approximate == "sigmoid":
        return x * torch.sigmoid(1.702 * x)
    return torch.nn.functional.gelu(x, approximate=approximate)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@each_approximation
def test_matches_float64(dtype, approximate):
    for shape in SHAPES:
        x = make(shape, dtype, -8, 8)
        cases.assert_rounds_to(gelu(x, approximate), in_torch(exact(x), approximate), dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@each_approximation
def test_special_values_are_as_in_torch(dtype, approximate):
    x = torch.tensor([*SPECIAL_VALUES, torch.finfo(dtype).max, torch.finfo(dtype).min]).to(dtype)
    cases.assert_rounds_to(gelu(x.npu(), approximate), in_torch(exact(x), approximate), dtype)


def test_the_default_is_tanh():
    x = make((50,))
    assert torch.equal(gelu(x), gelu(x, "tanh"))


@each_approximation
def test_gradients(approximate):
    pair = [functools.partial(function, approximate=approximate) for function in (gelu, in_torch)]
    cases.assert_same_gradients(*pair, [make((4, 33), low=-8, high=8)])
    cases.assert_same_second_derivatives(*pair, [make((7,))])


def test_an_unknown_approximation():
    with pytest.raises(RuntimeError, match="'approximate' must be one of 'none', 'tanh', 'sigmoid', but got 'erf'"):
        gelu(make((0,)), "erf")


def test_the_sigmoid_forms_gradient_is_finite_for_huge_inputs():
    x = torch.tensor([3e38, -3e38], device="npu", requires_grad=True)
    torch.ops.ascendc_ops.ascendc_gelu(x, "sigmoid").sum().backward()
    assert x.grad.tolist() == [1, 0]
