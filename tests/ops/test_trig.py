import pytest
import torch

from ops.cases import FLOATS, LAYOUTS, SHAPES, make

trig = torch.ops.ascendc_ops.ascendc_trig


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_matches_float64(dtype, layout):
    for shape in SHAPES:
        x, sin, cos = (layout(make(shape, dtype, -100, 100)) for _ in range(3))
        tan, exact = trig(x, sin, cos), x.cpu().double()
        expected = [function(exact).to(dtype) for function in (torch.sin, torch.cos, torch.tan)]
        torch.testing.assert_close([sin, cos, tan], expected, check_device=False)


def test_nothing_beside_the_outputs_is_written():
    memory = torch.full((2, 12), 9.0, device="npu")
    trig(torch.zeros(5, device="npu"), memory[0, 3:8], memory[1, 1:11:2])
    assert memory.tolist() == [[9, 9, 9, 0, 0, 0, 0, 0, 9, 9, 9, 9], [9, 1, 9, 1, 9, 1, 9, 1, 9, 1, 9, 9]]


def test_unaligned_outputs_larger_than_the_caches():
    x, memory = make((5_000_001,)), torch.zeros(2, 5_000_007, device="npu")
    trig(x, memory[0, 3:-3], memory[1, 3:-3])
    torch.testing.assert_close(memory, torch.nn.functional.pad(torch.stack([x.sin(), x.cos()]), (3, 3)))


def test_in_place():
    x = make((5000,))
    expected = x.sin(), x.tan()
    torch.testing.assert_close((x, trig(x, x, torch.empty_like(x))), expected)


def test_wrong_outputs():
    x = make((3,))
    with pytest.raises(RuntimeError, match=r"ascendc_trig: argument 'out_cos' must have x's shape, \[3\], but got \[4"):
        trig(x, x.clone(), make((4,)))
    with pytest.raises(RuntimeError, match=r"ascendc_trig: argument 'out_sin' must have x's dtype.*got torch.float16"):
        trig(x, x.half(), x.clone())


def test_overlapping_arguments_are_refused():
    x, other = make((9,)), make((8,))
    for arguments in [(x[:-1], x[1:], other), (x[:-1], other, other)]:
        with pytest.raises(RuntimeError, match="overlap in memory"):
            trig(*arguments)


@pytest.mark.parametrize("position", range(3))
def test_autograd_is_never_bypassed(position):
    arguments = [make((2,)).requires_grad_(index == position) for index in range(3)]
    with pytest.raises(RuntimeError, match="no_grad"):
        trig(*arguments)
    with torch.no_grad():
        torch.testing.assert_close(trig(*arguments), arguments[0].tan())
