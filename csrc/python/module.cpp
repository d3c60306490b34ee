// ascendc._runtime, the Python binding of the runtime's C ABI. Each header binds one part, and all are built here as
// one translation unit, because pybind11's templates are most of the build time. The types are in _runtime.pyi.
#include "aclnn.h"
#include "builtin_ops.h"
#include "checker.h"
#include "cuda.h"
#include "devices.h"
#include "graphs.h"
#include "kernels.h"
#include "matmul_tiling.h"
#include "tasks.h"
#include "tensors.h"

PYBIND11_MODULE(_runtime, module) {
  using namespace ascendc::python;
  for (const auto bind : {bind_devices, bind_tensors, bind_kernels, bind_tasks, bind_graphs, bind_checker, bind_cuda,
                          bind_aclnn, bind_builtin_ops, bind_matmul_tiling})
    bind(module);
  ascendc_set_interpreter(&kInterpreter);
}
