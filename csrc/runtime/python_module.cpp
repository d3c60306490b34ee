// ascendc._runtime: a thin face on the C ABI.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "ascendc/python_error.h"
#include "ascendc/runtime.h"

namespace py = pybind11;

namespace {

void check(AscendcStatus status) {
  if (status == ASCENDC_OK) return;
  // A failed build has already left its own exception.
  if (PyErr_Occurred() == nullptr) ascendc::set_python_error(status, ascendc_last_error());
  throw py::error_already_set();
}

template <class Action>
void check_without_gil(Action action) {
  // Not gil_scoped_release: at exit, Python ends a daemon thread by unwinding it, which a destructor cannot pass on.
  PyThreadState* thread = PyEval_SaveThread();
  const AscendcStatus status = action();
  PyEval_RestoreThread(thread);
  check(status);
}

AscendcStream* current_stream(int device = -1) {
  AscendcStream* stream = nullptr;
  check(ascendc_current_stream(device, &stream));
  return stream;
}

// (name, address or bytes to copy, extent, offset of the pointer among the arguments)
AscendcOperand operand_from(const py::handle& item) {
  const auto fields = item.cast<py::tuple>();
  const char* name = PyUnicode_AsUTF8(fields[0].ptr());
  const py::object data = fields[1];
  const auto bytes = fields[2].cast<uint64_t>();
  if (PyBytes_Check(data.ptr())) return {name, PyBytes_AsString(data.ptr()), bytes, 0, fields[3].cast<int32_t>()};
  return {name, reinterpret_cast<const void*>(data.cast<uintptr_t>()), bytes, 0, ASCENDC_BORROWED};
}

class Kernel {
 public:
  // `source(variant)` returns the address of that variant's entry.
  Kernel(const std::string& name, py::function source) {
    check(ascendc_kernel_create(name.c_str(), &ask, source.release().ptr(), &kernel_));
  }

  void launch(int device, uint32_t blocks, const py::bytes& arguments, const py::list& operand_list,
              const char* op_name) {
    std::vector<AscendcOperand> operands;
    operands.reserve(operand_list.size());
    for (const py::handle& item : operand_list) operands.push_back(operand_from(item));
    const std::string_view bytes = arguments;
    const AscendcLaunch record{kernel_, blocks, bytes.data(), bytes.size(), op_name, operands.data(), operands.size()};
    AscendcStream* stream = current_stream(device);
    check_without_gil([&] { return ascendc_launch(stream, &record); });
  }

 private:
  static AscendcEntry ask(void* source, AscendcVariant variant) {
    const py::gil_scoped_acquire gil;
    try {
      const py::handle function(static_cast<PyObject*>(source));
      return reinterpret_cast<AscendcEntry>(function(static_cast<int>(variant)).cast<uintptr_t>());
    } catch (py::error_already_set& error) {
      error.restore();
      return nullptr;
    }
  }

  AscendcKernel* kernel_ = nullptr;
};

class Graph {
 public:
  using Pool = std::pair<uint64_t, uint64_t>;

  Graph() { check(ascendc_graph_create(&graph_)); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { ascendc_graph_destroy(graph_); }

  void begin(Pool pool, int mode) {
    const AscendcPoolId id{pool.first, pool.second};
    check(ascendc_graph_begin(graph_, current_stream(), id, static_cast<AscendcCaptureMode>(mode)));
  }

  void end() { check(ascendc_graph_end(graph_, current_stream())); }

  void replay() {
    AscendcStream* stream = current_stream();
    check_without_gil([&] { return ascendc_graph_replay(graph_, stream); });
  }

  void reset() { ascendc_graph_reset(graph_); }

  Pool pool() {
    AscendcPoolId id{};
    check(ascendc_graph_pool(graph_, &id));
    return {id.own, id.shared};
  }

  py::list nodes() {
    py::list found;
    const auto visit = [](void* list, const char* name, const char* op_name, const AscendcOperand* operands, size_t n) {
      py::list described;
      for (const AscendcOperand* it = operands; it != operands + n; ++it) {
        described.append(py::make_tuple(it->name, reinterpret_cast<uintptr_t>(it->address), it->bytes, it->generation));
      }
      static_cast<py::list*>(list)->append(py::make_tuple(name, op_name, described));
    };
    check(ascendc_graph_visit(graph_, &found, visit));
    return found;
  }

 private:
  AscendcGraph* graph_ = nullptr;
};

}  // namespace

PYBIND11_MODULE(_runtime, module) {
  py::class_<AscendcChip>(module, "Chip")
      .def_readonly("name", &AscendcChip::name)
      .def_readonly("soc_version", &AscendcChip::soc_version)
      .def_readonly("cube_cores", &AscendcChip::cube_cores)
      .def_readonly("vector_cores", &AscendcChip::vector_cores)
      .def_readonly("ub_bytes", &AscendcChip::ub_bytes)
      .def_readonly("system_workspace_bytes", &AscendcChip::system_workspace_bytes);

  py::class_<Kernel>(module, "Kernel").def(py::init<const std::string&, py::function>()).def("launch", &Kernel::launch);

  py::class_<Graph>(module, "Graph")
      .def(py::init<>())
      .def("begin", &Graph::begin)
      .def("end", &Graph::end)
      .def("replay", &Graph::replay)
      .def("reset", &Graph::reset)
      .def("pool", &Graph::pool)
      .def("nodes", &Graph::nodes);

  module.def("initialize", [] { check(ascendc_initialize(ASCENDC_ABI_VERSION)); });
  module.def("set_strict_writes", [](bool on) { return ascendc_set_strict_writes(on) != 0; });
  module.def("chip", [] { return *ascendc_chip(); });
  module.def("host_variant", [] { return static_cast<int>(ascendc_host_variant()); });
  module.def("device_count", &ascendc_device_count);
  module.def("current_device", &ascendc_current_device);
  module.def("check_device", [](int device) { check(ascendc_check_device(device)); });
  module.def("set_device", [](int device) { check(ascendc_set_device(device)); });
  module.def("synchronize", [](int device) { check(ascendc_synchronize_device(device)); });
  module.def("current_stream_id", [](int device) { return ascendc_stream_id(current_stream(device)); });
  module.def("is_capturing", [] { return ascendc_stream_capture_id(current_stream()) != 0; });
  module.def("stream_handle", [](int device, int64_t id) {
    AscendcStream* stream = nullptr;
    check(ascendc_stream_from_id(device, id, &stream));
    return reinterpret_cast<uintptr_t>(stream);
  });
  module.def("elapsed_ms", [](uintptr_t start, uintptr_t end) {
    double milliseconds = 0;
    const auto event = [](uintptr_t handle) { return reinterpret_cast<AscendcEvent*>(handle); };
    check(ascendc_event_elapsed_ms(event(start), event(end), &milliseconds));
    return milliseconds;
  });
  module.def("new_shared_pool", [] { return Graph::Pool{0, ascendc_new_shared_pool().shared}; });
}
