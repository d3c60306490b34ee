// Python as the cuda engine's compiler. Part of ascendc._runtime.
#pragma once

#include <pybind11/stl.h>

#include "interpreter.h"

namespace ascendc::python {

inline PyObject* cuda_compiler = nullptr;

inline int compile_for_cuda(int device, const AscendcCudaRequest* request, AscendcCudaImage* image) {
  using Built = std::tuple<std::string, std::string, std::string, bool, bool, uint32_t>;
  thread_local Built built;
  const py::gil_scoped_acquire gil;
  try {
    const std::vector constants(request->constants, request->constants + request->constant_count);
    built = py::handle(cuda_compiler)(device, decoded(request->device_code), request->instance, request->argument_bytes,
                                      request->owned_pointers, request->tiling_bytes, request->blocks, request->threads,
                                      request->footprint, constants)
                .cast<Built>();
  } catch (const py::error_already_set& error) {
    keep_for_check(error);
    return 0;
  }
  const auto& [cubin, probe, entry, has_scalar_thread, needs_resident_blocks, threads_holding_ub] = built;
  *image = {cubin.data(),          probe.empty() ? nullptr : probe.data(),
            entry.c_str(),         has_scalar_thread,
            needs_resident_blocks, threads_holding_ub};
  return 1;
}

inline void use_cuda(py::function compiler) {
  cuda_compiler = compiler.release().ptr();
  check(ascendc_use_cuda(&compile_for_cuda));
}

}  // namespace ascendc::python
