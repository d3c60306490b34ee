import pytest
import torch

from ops import cases
from ops.cases import FLOATS, ROW_SHAPES, SPECIAL_VALUES, exact, make

swiglu = torch.ops.ascendc_ops.ascendc_swiglu


def in_torch(x):
    half = x.shape[-1] // 2
    return torch.nn.functional.silu(x[..., :half]) * x[..., half:]


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_matches_float64(dtype):
    for *rows, half in ROW_SHAPES:
        x = make((*rows, 2 * half), dtype, -8, 8)
        cases.assert_rounds_to(swiglu(x), in_torch(exact(x)), dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_pair_of_special_values_is_as_in_torch(dtype):
    x = torch.cartesian_prod(*[torch.tensor(SPECIAL_VALUES).to(dtype)] * 2)
    # Torch's own precisions disagree on what underflows before it meets an infinity, so either answer is right.
    found, answers = swiglu(x.npu()).cpu(), [in_torch(x.float()).to(dtype), in_torch(x.double()).to(dtype)]
    is_right = torch.stack(
        [found.isclose(answer, 4 * torch.finfo(dtype).eps, 1e-30, equal_nan=True) for answer in answers]
    )
    assert x[~is_right.any(0)[:, 0]].tolist() == []


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_gradients(dtype):
    cases.assert_same_gradients(swiglu, in_torch, [make((2, 3, 34), dtype, -8, 8)])


def test_second_derivatives():
    cases.assert_same_second_derivatives(swiglu, in_torch, [make((3, 6))])


@pytest.mark.parametrize("shape", [(), (1,), (2, 3)])
def test_a_row_with_no_halves(shape):
    with pytest.raises(RuntimeError, match="ascendc_swiglu: argument 'x' must have a last dimension of even size"):
        swiglu(make(shape))
