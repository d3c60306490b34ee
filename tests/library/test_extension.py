"""`ascendc.load` on sources with torch host code. One build serves all of these, since it takes half a minute."""

import signal

import pytest
import torch

import ascendc
from checker.fault_cases import here, reported
from runtime.signalling import signalled
from support import capture

pytestmark = [pytest.mark.slow, pytest.mark.torch_internals]

KERNELS = """
#include "kernel_operator.h"
struct Plan { float* target; float value; };
__global__ __aicore__ void fill(Plan plan) { plan.target[AscendC::GetBlockIdx()] = plan.value; }
__global__ __aicore__ void poke(GM_ADDR x) { AscendC::TBuf<>().Get<float>(); }
void launch_fill(void* stream, float* target, int count, float value) {
  Plan plan{target, value};
  fill<<<count, nullptr, stream>>>(plan);
  plan.value = -1;
}
void launch_poke(void* stream, void* x) { poke<<<1, nullptr, stream>>>(x); }
__global__ __aicore__ void ones(GM_ADDR y, int count) {
  AscendC::GlobalTensor<float> target;
  target.SetGlobalBuffer((__gm__ float*)y);
  for (int index = 0; index < count; ++index) target.SetValue(index, 1.0f);
}
void launch_ones(void* stream, void* y, int count) { ones<<<1, nullptr, stream>>>(y, count); }
__global__ __aicore__ void divide(GM_ADDR x, int dividend, int divisor) {
  while (divisor == 1 && *(volatile __gm__ int*)x == 0) continue;
  const int quotient = dividend / divisor;
  if (dividend > 0) *(__gm__ int*)x = quotient;
}
void launch_divide(void* stream, void* x, int a, int b) { divide<<<1, nullptr, stream>>>(x, a, b); }
"""
HOST = """
#include <ATen/core/Tensor.h>
#include <pybind11/pybind11.h>
#include <torch/library.h>
#include "torch_npu/csrc/core/npu/NPUStream.h"
void launch_fill(void* stream, float* target, int count, float value);
void launch_poke(void* stream, void* x);
void launch_ones(void* stream, void* y, int count);
void launch_divide(void* stream, void* x, int a, int b);
void ones_in(const at::Tensor& x, int64_t count, bool has_stream) {
  launch_ones(has_stream ? c10_npu::getCurrentNPUStream().stream() : nullptr, x.data_ptr(), count);
}
TORCH_LIBRARY(extension_tests, library) {
  library.def("fill(Tensor(a!) x, float value) -> ()", [](const at::Tensor& x, double value) {
    launch_fill(c10_npu::getCurrentNPUStream(), x.data_ptr<float>(), x.numel(), value);
  });
  library.def("divide", [](const at::Tensor& x, int64_t a, int64_t b) {
    launch_divide(c10_npu::getCurrentNPUStream(), x.numel() ? x.data_ptr() : nullptr, a, b);
  });
  library.def("poke", [](const at::Tensor& x) { launch_poke(c10_npu::getCurrentNPUStream(), x.data_ptr()); });
  library.def("ones_in(Tensor(a!) x, int count, bool has_stream=True) -> ()", &ones_in);
  library.def("ones_in_secret(Tensor x, int count, bool has_stream=True) -> ()", &ones_in);
  library.def("ones_like(Tensor x, int count) -> Tensor", [](const at::Tensor& x, int64_t count) {
    const at::Tensor y = x.new_empty(x.sizes());
    ones_in(y, count, true);
    return y;
  });
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("stream", [] { return reinterpret_cast<uintptr_t>(c10_npu::getCurrentNPUStream().stream(false)); });
}
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    (folder / "host.cpp").write_text(HOST)
    (folder / "kernels.asc").write_text(KERNELS)
    return [folder / "host.cpp", folder / "kernels.asc"]


@pytest.fixture(scope="module", autouse=True)
def extension(sources):
    return ascendc.load(sources)


def test_loading_again_gives_the_same_module(extension, sources):
    assert ascendc.load(sources) is extension


def test_cxx_and_python_share_the_current_stream(extension):
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        assert extension.stream() == side.npu_stream


@pytest.mark.only_on("host")
def test_a_captured_launch_owns_its_arguments_and_keeps_their_memory_mapped():
    kept, dropped = torch.zeros(3, device="npu"), [torch.zeros(8 << 20, device="npu")]
    graph, _ = capture(lambda: [torch.ops.extension_tests.fill(x[:3], 2.5) for x in (kept, dropped[0])])
    assert kept.tolist() == [0] * 3
    dropped.clear()
    torch.npu.empty_cache()
    graph.replay()
    assert kept.tolist() == [2.5] * 3


def test_faults_are_kernel_errors():
    with pytest.raises(ascendc.KernelError, match=r"kernels\.asc:5: TBuf::Get"):
        torch.ops.extension_tests.poke(torch.ones(1, device="npu"))
    with pytest.raises(ascendc.KernelError, match=r"argument 1 .* points to host memory"):
        torch.ops.extension_tests.poke(torch.ones(1))
    with pytest.raises(ascendc.KernelError, match="0 blocks"):
        torch.ops.extension_tests.fill(torch.ones(0, device="npu"), 1)


@pytest.mark.only_on("host")
def test_a_crash_and_ctrl_c_are_exceptions():
    x, divide = torch.zeros(1, dtype=torch.int32, device="npu"), torch.ops.extension_tests.divide
    with pytest.raises(ascendc.KernelError, match=r"raw pointer that is null.*\n  in kernel divide"):
        divide(x[:0], 6, 2)
    with pytest.raises(KeyboardInterrupt), signalled(signal.default_int_handler):
        divide(x, 6, 1)
    divide(x, 6, 2)
    assert x.item() == 3
    with pytest.raises(ascendc.KernelError, match=r":\d+: integer division by zero, and the kernel uses"):
        divide(x, 6, 0)
    divide(x, -6, 0)
    assert x.item() == 3


@pytest.mark.filterwarnings("error::ascendc.CheckWarning")
@pytest.mark.only_on("host")
class TestUnderTheChecker:
    ops = torch.ops.extension_tests

    @pytest.fixture
    def x(self):
        with ascendc.check():
            yield torch.ones(16, device="npu")[:8]

    @pytest.fixture
    def store(self, sources):
        return f"{sources[1]}:15"

    def test_an_overrun_is_measured_against_the_ops_tensor(self, x, store):
        with reported("gm-overrun", store, "'x'", "which has 32", "extension_tests::ones_in", "block 0"):
            self.ops.ones_in(x, 9)
        graph, _ = capture(lambda: self.ops.ones_in(x, 9))
        with reported("gm-overrun", store, "'x'", "which has 32"):
            graph.replay()
        self.ops.ones_in(x, 8)

    def test_a_tensor_of_another_float_type(self, x, store):
        with reported("float-type", store, "in float32", "'x'", "which is bfloat16"):
            self.ops.ones_in(x.bfloat16(), 4)

    def test_a_write_that_the_schema_does_not_allow(self, x, store):
        with reported("undeclared-mutation", store, "'x' of extension_tests::ones_in_secret", "Tensor(a!)"):
            self.ops.ones_in_secret(x, 8)
        graph, _ = capture(lambda: self.ops.ones_in_secret(x, 8))
        with reported("undeclared-mutation", store):
            graph.replay()

    def test_an_unwritten_output_is_reported_when_it_is_read(self, x):
        graph, replayed = capture(lambda: self.ops.ones_like(x, 6))
        graph.replay()
        for y in (self.ops.ones_like(x, 6), replayed):
            with reported("unwritten-output", here(1), "extension_tests::ones_like", "bytes 24 to 32"):
                y.cpu()
        assert self.ops.ones_like(x, 8).tolist() == [1] * 8

    def test_a_launch_on_the_null_stream_during_a_capture(self, x):
        with reported("outside-capture", here(1), "kernel ones", "the default stream", "current stream"):
            capture(lambda: self.ops.ones_in(x, 8, False))
        graph, _ = capture(lambda: self.ops.ones_in(x.zero_(), 8))
        graph.replay()
        assert x.tolist() == [1] * 8
