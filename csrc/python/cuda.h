// Binds the cuda engine's calls, and lets the runtime call Python to compile a kernel.
#pragma once

#include "devices.h"
#include "fast_function.h"

namespace ascendc::python {

inline PyObject* cuda_compiler = nullptr;

inline int compile_for_cuda(int device, const AscendcCudaRequest* request, AscendcCudaImage* image) {
  using Built = std::tuple<std::string, std::string, std::string, bool, bool, uint32_t, uint32_t, bool, bool>;
  thread_local Built built;  // The image points into this after the function has returned.
  const py::gil_scoped_acquire gil;
  try {
    const std::vector constants(request->constants, request->constants + request->constant_count);
    const auto cores =
        std::pair(request->cores_per_block[ASCENDC_VECTOR_CORE], request->cores_per_block[ASCENDC_CUBE_CORE]);
    const char* const cube_code = request->cube_device_code != nullptr ? request->cube_device_code : "";
    built = py::handle(cuda_compiler)(device, decoded(request->device_code), request->instance, request->argument_bytes,
                                      request->owned_pointers, request->tiling_bytes, request->blocks, request->threads,
                                      request->footprint, constants, cores, decoded(cube_code))
                .cast<Built>();
  } catch (const py::error_already_set& error) {
    pending_error = error;
    return 0;
  }
  const auto& [cubin, analysis_cubin, entry, has_scalar_thread, needs_resident_blocks, threads_holding_ub, cores,
               multiplies, borrows_memories] = built;
  *image = {sizeof(*image),
            cubin.data(),
            analysis_cubin.empty() ? nullptr : analysis_cubin.data(),
            entry.c_str(),
            has_scalar_thread,
            needs_resident_blocks,
            threads_holding_ub,
            cores,
            multiplies,
            borrows_memories};
  return 1;
}

inline void bind_cuda(py::module_& module) {
  module.def("use_cuda", [](py::function compiler) {
    cuda_compiler = compiler.release().ptr();
    check(ascendc_use_cuda(&compile_for_cuda));
  });
  module.attr("cuda_stream") = fast_function([](PyObject* const* arguments, Py_ssize_t count) {
    const int device = count > 0 ? py::handle(arguments[0]).cast<int>() : -1;
    return py::int_(reinterpret_cast<uintptr_t>(output_of<void*>(ascendc_cuda_stream, current_stream(device))));
  });
}

}  // namespace ascendc::python
