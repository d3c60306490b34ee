"""`ascendc.load` on sources with torch host code. One build serves all of these, since it takes half a minute."""

import pytest
import torch

import ascendc
from support import capture

pytestmark = pytest.mark.torch_internals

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
"""
HOST = """
#include <ATen/core/Tensor.h>
#include <pybind11/pybind11.h>
#include <torch/library.h>
#include "torch_npu/csrc/core/npu/NPUStream.h"
void launch_fill(void* stream, float* target, int count, float value);
void launch_poke(void* stream, void* x);
TORCH_LIBRARY(extension_tests, library) {
  library.def("fill(Tensor(a!) x, float value) -> ()", [](const at::Tensor& x, double value) {
    launch_fill(c10_npu::getCurrentNPUStream(), x.data_ptr<float>(), x.numel(), value);
  });
  library.def("poke", [](const at::Tensor& x) { launch_poke(c10_npu::getCurrentNPUStream(), x.data_ptr()); });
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
