"""ATen on the npu: torch's CPU kernels on the same memory."""

import pytest
import torch
import torch.nn.functional as F

from support import ENGINE

pytestmark = pytest.mark.torch_internals


def test_results_are_device_memory_and_are_not_copied():
    x = torch.ones(1 << 20, device="npu")
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    y = x + 1
    assert y.device == torch.device("npu:0")
    assert torch.npu.memory_allocated() - before == y.nbytes
    assert torch.npu.max_memory_allocated() - before < 2 * y.nbytes


def test_cpu_tensors_stay_out_of_device_memory():
    before = torch.npu.memory_allocated()
    y = torch.ones(1 << 20) + 1
    assert (y.device.type, torch.npu.memory_allocated()) == ("cpu", before)


@pytest.mark.parametrize(
    "call",
    [
        lambda npu, cpu: npu + cpu,
        lambda npu, cpu: cpu * npu,
        lambda npu, cpu: torch.cat([npu, cpu]),
        lambda npu, cpu: torch.dot(npu, cpu),
        lambda npu, cpu: torch.add(npu, npu, out=cpu),
        lambda npu, cpu: cpu[0].add_(npu[0]),
        lambda npu, cpu: npu.index_select(0, cpu.long()),
        lambda npu, cpu: cpu[npu.long()],
    ],
)
def test_mixing_devices_is_an_error(call):
    with pytest.raises(RuntimeError, match="same device"):
        call(torch.ones(3, device="npu"), torch.ones(3))


def test_cpu_scalars_and_indices_are_allowed():
    x = torch.arange(4.0, device="npu")
    assert (x * torch.tensor(2.0)).tolist() == [0, 2, 4, 6]
    assert (torch.tensor(2.0) * x).device.type == "npu"
    assert x[torch.tensor([3, 1])].tolist() == [3, 1]


def test_an_out_argument_is_resized():
    out = torch.empty(0, device="npu")
    view = out.view(0)
    assert torch.add(torch.ones(2, 300, device="npu"), 1, out=out) is out
    assert torch.equal(out.cpu(), torch.full((2, 300), 2.0))
    assert view.untyped_storage().data_ptr() == out.data_ptr()
    assert out.untyped_storage().device.type == "npu"


def test_overlap_checks_see_shared_storage():
    x = torch.arange(8.0, device="npu")
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])


def test_conjugate_and_negative_views_keep_their_meaning():
    z = torch.randn(3, 3, dtype=torch.complex64)
    torch.testing.assert_close((z.npu().conj() @ z.npu().mH).cpu(), z.conj() @ z.mH)
    torch.testing.assert_close(z.npu().conj().imag.cpu(), -z.imag)


def test_layer_norm_is_not_decomposed():
    x = torch.randn(64, 257).bfloat16()
    assert torch.equal(F.layer_norm(x.npu(), [257]).cpu(), F.layer_norm(x, [257]))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_convolution_and_its_backward(memory_format):
    x, weight = torch.randn(2, 3, 9, 9).to(memory_format=memory_format), torch.randn(4, 3, 3, 3)
    results = []
    for device in ("cpu", "npu"):
        inputs = [tensor.to(device, copy=True).requires_grad_() for tensor in (x, weight)]
        y = F.conv2d(*inputs)
        results.append([y, *torch.autograd.grad(y.square().sum(), inputs)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4, check_device=False, check_stride=True)


def test_attention_uses_a_fused_kernel():
    q = torch.randn(1, 2, 16, 8, device="npu", requires_grad=True)
    y = F.scaled_dot_product_attention(q, q, q)
    assert ("EfficientAttention" if ENGINE == "cuda" else "FlashAttention") in y.grad_fn.name()
    tolerance = 1e-5 if ENGINE == "cuda" else 0
    torch.testing.assert_close(y.cpu(), F.scaled_dot_product_attention(*[q.cpu()] * 3), rtol=0, atol=tolerance)


def test_a_custom_op_does_not_fall_back_to_its_cpu_kernel():
    @torch.library.custom_op("bridge_tests::cpu_only", mutates_args=(), device_types="cpu")
    def cpu_only(x: torch.Tensor) -> torch.Tensor:
        return x + 1

    with pytest.raises(NotImplementedError):
        cpu_only(torch.ones(1, device="npu"))


def test_tiny_calls_leave_the_thread_count_alone():
    threads = torch.get_num_threads()
    with pytest.raises(RuntimeError):
        torch.ones(2, device="npu") + torch.ones(3, device="npu")
    assert torch.get_num_threads() == threads


def test_numpy_and_sparse_are_clear_errors():
    with pytest.raises(TypeError, match="cpu"):
        torch.ones(1, device="npu").numpy()
    with pytest.raises(NotImplementedError, match="no sparse"):
        torch.ones(1, device="npu").to_sparse()
