// Binds the chip's description, devices, streams and events.
#pragma once

#include "interpreter.h"

namespace ascendc::python {

inline AscendcStream* current_stream(int device = -1) {
  return output_of<AscendcStream*>(ascendc_current_stream, device);
}

inline bool is_capturing() { return ascendc_stream_capture_id(current_stream()) != 0; }

// Python holds a stream as the integer that `stream_handle` returns.
inline AscendcStream* stream_at(uintptr_t handle) { return reinterpret_cast<AscendcStream*>(handle); }

template <AscendcCoreKind kind, AscendcSpace space>
uint32_t memory_bytes(const AscendcChip& chip) {
  return chip.cores[kind].bytes[space];
}

inline void bind_devices(py::module_& module) {
  py::class_<AscendcChip>(module, "Chip")
      .def_readonly("name", &AscendcChip::name)
      .def_readonly("family", &AscendcChip::family)
      .def_readonly("soc_version", &AscendcChip::soc_version)
      .def_property_readonly("cube_cores", [](const AscendcChip& chip) { return chip.cores[ASCENDC_CUBE_CORE].count; })
      .def_property_readonly("vector_cores",
                             [](const AscendcChip& chip) { return chip.cores[ASCENDC_VECTOR_CORE].count; })
      .def_property_readonly("ub_bytes", &memory_bytes<ASCENDC_VECTOR_CORE, ASCENDC_UB>)
      .def_property_readonly("l1_bytes", &memory_bytes<ASCENDC_CUBE_CORE, ASCENDC_L1>)
      .def_property_readonly("l0a_bytes", &memory_bytes<ASCENDC_CUBE_CORE, ASCENDC_L0A>)
      .def_property_readonly("l0b_bytes", &memory_bytes<ASCENDC_CUBE_CORE, ASCENDC_L0B>)
      .def_property_readonly("l0c_bytes", &memory_bytes<ASCENDC_CUBE_CORE, ASCENDC_L0C>)
      .def_readonly("l2_bytes", &AscendcChip::l2_bytes)
      .def_readonly("system_workspace_bytes", &AscendcChip::system_workspace_bytes);

  module.def("initialize", [] { check(ascendc_initialize(ASCENDC_ABI_VERSION)); });
  module.def("chip", [] { return *ascendc_current_chip(); });
  module.def("host_variant", [] { return static_cast<int>(ascendc_host_variant()); });
  module.def("device_count", &ascendc_device_count);
  module.def("current_device", &ascendc_current_device);
  module.def("check_device", [](int device) { check(ascendc_check_device(device)); });
  module.def("set_device", [](int device) { check(ascendc_set_device(device)); });
  module.def("synchronize", [](int device) { check_without_gil([=] { return ascendc_synchronize_device(device); }); });
  module.def("current_stream_id", [](int device) { return ascendc_stream_id(current_stream(device)); });
  module.def("is_capturing", &is_capturing);
  module.def("capture_id", [](uintptr_t stream) { return ascendc_stream_capture_id(stream_at(stream)); });
  module.def("stream_handle", [](int device, int64_t id) {
    return reinterpret_cast<uintptr_t>(output_of<AscendcStream*>(ascendc_stream_from_id, device, id));
  });
  module.def("elapsed_ms", [](uintptr_t start, uintptr_t end) {
    const auto event = [](uintptr_t handle) { return reinterpret_cast<AscendcEvent*>(handle); };
    return output_of<double>(ascendc_event_elapsed_ms, event(start), event(end));
  });
}

}  // namespace ascendc::python
