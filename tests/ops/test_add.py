import pytest
import torch

from ops.cases import FLOATS, LAYOUTS, SHAPES, make

add = torch.ops.ascendc_ops.ascendc_add


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_equals_torch_exactly(dtype, layout):
    for shape in SHAPES:
        a, b = make(shape, dtype, -1000, 1000), make(shape, dtype, -1000, 1000)
        torch.testing.assert_close(add(layout(a), layout(b)).cpu(), a.cpu() + b.cpu(), rtol=0, atol=0)


def test_a_tensor_larger_than_the_caches():
    a = make((12_000_004,))
    assert torch.equal(add(a[1:], a[:-1]), a[1:] + a[:-1])


def test_an_expanded_input_and_the_gradient():
    a, b = make((1, 5)).requires_grad_(), make((3, 5)).requires_grad_()
    add(a.expand(3, 5), b).sum().backward()
    assert (a.grad.unique().tolist(), b.grad.unique().tolist()) == ([3], [1])


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (lambda x: x.long(), lambda x: x.long(), r"argument 'a' must have one of the dtypes.*float32.*got.*int64"),
        (lambda x: x, lambda x: x.half(), r"argument 'b' must have a's dtype, torch.float32, but got torch.float16"),
        (lambda x: x, lambda x: x[:2], r"argument 'b' must have a's shape, \[3\], but got \[2\]"),
        (lambda x: x, lambda x: x.cpu(), r"argument 'b' must be on npu:0.*got.*cpu"),
        (lambda x: x.cpu(), lambda x: x, r"argument 'a' must be on the npu.*got.*cpu"),
        (lambda x: x.cpu(), lambda x: x.cpu(), r"argument 'a' must be on the npu.*got.*cpu"),
    ],
)
def test_wrong_arguments(a, b, message):
    x = make((3,))
    with pytest.raises(RuntimeError, match=f"ascendc_add: {message}"):
        add(a(x), b(x))


def test_a_freed_storage_is_an_error_and_not_a_crash():
    x = make((8,))
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="argument a has no memory"):
        add(x, x)


def test_forward_mode_is_refused():
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda x: add(x, x), (make((2,)),), (make((2,)),))
