import sys

import pytest

from ascendc import _paths

pytestmark = pytest.mark.slow

HOST = """
#include <dlfcn.h>
#include <torch/library.h>
#include "third_party/acl/inc/acl/acl.h"
at::Tensor filled(const at::Tensor& like, int64_t byte) {
  TORCH_CHECK(torch_npu::utils::is_npu(like) && at_npu::native::get_npu_format(like) == 2);
  const c10_npu::OptionalNPUGuard guard(like.device());
  at::Tensor out = at_npu::native::empty_with_format(like.sizes(), like.options(), 2);
  aclrtStream stream = c10_npu::getCurrentNPUStream(c10_npu::current_device()).stream(false);
  at_npu::native::OpCommand command;
  command.Name("filled").SetCustomHandler([&] {
    return aclrtMemsetAsync(out.data_ptr(), out.nbytes(), byte, out.nbytes(), stream);
  });
  command.Run();
  void* const built_in = dlopen("libopapi.so", RTLD_LAZY);
  TORCH_CHECK(built_in && dlsym(built_in, "aclCreateTensor") && dlsym(built_in, "aclnnAddGetWorkspaceSize"));
  return out;
}
TORCH_LIBRARY(demo, library) { library.def("filled", filled); }
"""
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension
from torch_npu.utils.cpp_extension import NpuExtension
extension = NpuExtension("demo", ["host.cpp"], extra_compile_args=["-O0", "-g0"])
setup(name="demo", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
USE = """
import glob, torch, torch_npu
torch.ops.load_library(*glob.glob("demo*.so"))
like, graph = torch.zeros(2, dtype=torch.uint8).npu(), torch.npu.NPUGraph()
with torch.npu.graph(graph):
    out = torch.ops.demo.filled(like, 7)
out.zero_()
graph.replay()
print(out.tolist())
"""


@pytest.mark.torch_internals
def test_an_extension_uses_every_torch_npu_header(write, run):
    compat = _paths.CSRC / "compat"
    includes = [f'#include "{header.relative_to(compat)}"\n' for header in sorted(compat.glob("torch_npu/**/*.h"))]
    write("host.cpp", "".join([*includes, HOST]))
    write("setup.py", SETUP)
    run(sys.executable, "setup.py", "build_ext", "--inplace")
    assert run(sys.executable, "-c", USE).stdout == "[7, 7]\n"
