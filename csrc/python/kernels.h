// Binds kernels, and the function that launches one.
#pragma once

#include "devices.h"
#include "packer.h"

namespace ascendc::python {

class Kernel {
 public:
  // `code_address(variant)` builds that variant if it must, and returns the address of its AscendcCode.
  Kernel(const std::string& name, py::function code_address) {
    check(ascendc_kernel_create(name.c_str(), &find_code, code_address.release().ptr(), &kernel_));
  }

  void set_device_code(const std::string& code, const char* instance) {
    ascendc_kernel_set_device_code(kernel_, (new std::string(code))->c_str(), instance);
  }

  // Returns a function of the kernel's arguments. `running_op` is a context variable that holds an op's name, or None.
  py::object launcher(std::shared_ptr<Packer> packer, uint32_t blocks, py::object running_op) {
    return fast_function([=, kernel = kernel_](PyObject* const* values, size_t count) {
      const Packed packed = packer->pack(values, count);
      AscendcStream* stream = current_stream(packed.device);
      const bool is_captured = ascendc_stream_capture_id(stream) != 0;
      py::object op, scalars = is_captured ? packer->describe_scalars(values) : py::object();
      PyContextVar_Get(running_op.ptr(), nullptr, &op.ptr());
      const auto& [bytes, operands, device, converted] = packed;
      const AscendcLaunch launch{sizeof(launch), kernel,          blocks,          bytes.data(),    bytes.size(),
                                 text_of(op),    operands.data(), operands.size(), text_of(scalars)};
      check_without_gil([&] { return ascendc_launch(stream, &launch); });
      return py::none();
    });
  }

 private:
  static const char* text_of(py::handle text) {
    return !text || text.is_none() ? nullptr : PyUnicode_AsUTF8(text.ptr());
  }

  static const AscendcCode* find_code(void* code_address, AscendcVariant variant) {
    const py::gil_scoped_acquire gil;
    try {
      const py::handle function(static_cast<PyObject*>(code_address));
      return reinterpret_cast<const AscendcCode*>(function(static_cast<int>(variant)).cast<uintptr_t>());
    } catch (py::error_already_set& error) {
      pending_error = error;
      return nullptr;
    }
  }

  AscendcKernel* kernel_ = nullptr;
};

inline void bind_kernels(py::module_& module) {
  py::class_<Packer, std::shared_ptr<Packer>>(module, "Packer")
      .def(py::init<std::vector<Packer::Parameter>, size_t, std::optional<PlainTensors>, py::object>())
      .def("pack", &Packer::pack_for_python);

  py::class_<Kernel>(module, "Kernel")
      .def(py::init<const std::string&, py::function>())
      .def("set_device_code", &Kernel::set_device_code)
      .def("launcher", &Kernel::launcher);
}

}  // namespace ascendc::python
