import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from ascendc.backends._inductor.generated import extern_kernels
from support import capture

pytestmark = pytest.mark.torch_internals


def operands(name, dtype=torch.float32, size=5):
    """Transposed, offset and broadcast, as Inductor passes them."""
    batch = (2,) if name in ("bmm", "baddbmm") else ()
    bias, left, right, out = (
        torch.randn(shape, dtype=dtype, device="npu")
        for shape in ((size,), (*batch, 4, size), (*batch, size, size), (*batch, 3, size))
    )
    return [bias] * ("add" in name) + [left[..., 1:, :], right.mT], out


@pytest.mark.parametrize("name", ["mm", "bmm", "addmm", "baddbmm"])
def test_a_product_has_the_bits_of_torchs_own_call(name):
    for dtype, size in [(torch.float32, 5), (torch.bfloat16, 5), (torch.float32, 200), (torch.complex64, 3)]:
        inputs, out = operands(name, dtype, size)
        getattr(extern_kernels, name)(*inputs, out=out)
        assert torch.equal(out, getattr(torch, name)(*inputs))


def test_scales_and_lazy_conjugates_count():
    (bias, left, right), out = operands("addmm", torch.complex64)
    extern_kernels.addmm(bias, left, right, alpha=2, beta=3, out=out)
    assert_close(out, 3 * bias + 2 * left @ right)
    extern_kernels.mm(left, right.conj(), out=out)
    assert_close(out, left @ right.conj().resolve_conj())


def test_a_dispatch_mode_and_a_capture_see_the_product():
    (left, right), out = operands("mm")
    with FlopCounterMode(display=False) as counter:
        extern_kernels.mm(left, right, out=out)
    assert counter.get_total_flops() == 2 * 3 * 5 * 5
    graph, _ = capture(lambda: extern_kernels.mm(left, right, out=out))
    left.normal_()
    graph.replay()
    assert_close(out, left @ right)


def test_errors_are_torchs_own():
    (left, right), out = operands("mm")
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        extern_kernels.mm(left, left, out=out)
    with pytest.raises(RuntimeError, match="on the same device"):
        extern_kernels.mm(left, right.cpu(), out=out)
