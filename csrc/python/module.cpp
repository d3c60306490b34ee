// ascendc._runtime: a thin face on the C ABI.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "ascendc/runtime.h"
#include "callbacks.h"
#include "cuda.h"
#include "function.h"
#include "interpreter.h"
#include "packer.h"
#include "tensors.h"

namespace py = pybind11;

namespace {

using ascendc::python::check;
using ascendc::python::check_without_gil;
using ascendc::python::fast_function;
using ascendc::python::fast_predicate;
using ascendc::python::Packer;
using ascendc::python::PlainTensors;

AscendcStream* current_stream(int device = -1) {
  AscendcStream* stream = nullptr;
  check(ascendc_current_stream(device, &stream));
  return stream;
}

bool is_capturing() { return ascendc_stream_capture_id(current_stream()) != 0; }

// What the "stream_handle" function returned.
AscendcStream* stream_at(uintptr_t handle) { return reinterpret_cast<AscendcStream*>(handle); }

int32_t float_type_of(const py::handle& dtype) {
  const std::string name = py::str(dtype);
  return name == "torch.float16"    ? ASCENDC_HOLDS_FLOAT16
         : name == "torch.bfloat16" ? ASCENDC_HOLDS_BFLOAT16
         : name == "torch.float32"  ? ASCENDC_HOLDS_FLOAT32
         : name == "torch.float64"  ? ASCENDC_HOLDS_FLOAT64
                                    : 0;
}

// (name, address or bytes to copy, extent, offset of the pointer among the arguments, a tensor's dtype)
AscendcOperand operand_from(const py::handle& item) {
  const auto fields = item.cast<py::tuple>();
  const char* name = PyUnicode_AsUTF8(fields[0].ptr());
  const py::object data = fields[1];
  const auto bytes = fields[2].cast<uint64_t>();
  if (PyBytes_Check(data.ptr()))
    return {name, PyBytes_AsString(data.ptr()), bytes, 0, fields[3].cast<int32_t>(), ASCENDC_USE_UNKNOWN};
  return {name,
          reinterpret_cast<const void*>(data.cast<uintptr_t>()),
          bytes,
          0,
          ASCENDC_NOT_COPIED,
          float_type_of(fields[4])};
}

using OpTensor = std::tuple<std::string, uintptr_t, uint64_t, bool>;  // Name, address, extent, whether it is written.

std::vector<AscendcOperand> operands_from(const std::vector<OpTensor>& tensors) {
  std::vector<AscendcOperand> operands;
  for (const auto& [name, address, bytes, is_written] : tensors) {
    operands.push_back({name.c_str(), reinterpret_cast<const void*>(address), bytes, 0, ASCENDC_NOT_COPIED,
                        is_written ? ASCENDC_USE_WRITE : ASCENDC_USE_READ});
  }
  return operands;
}

class Kernel {
 public:
  // `source(variant)` returns the address of that variant's entry.
  Kernel(const std::string& name, py::function source) {
    check(ascendc_kernel_create(name.c_str(), &ask, source.release().ptr(), &kernel_));
  }

  void set_device_code(const std::string& code, const char* instance) {
    ascendc_kernel_set_device_code(kernel_, (new std::string(code))->c_str(), instance);
  }

  void launch(int device, uint32_t blocks, const py::bytes& arguments, const py::list& operand_list,
              const char* op_name, const char* scalars) {
    std::vector<AscendcOperand> operands;
    operands.reserve(operand_list.size());
    for (const py::handle& item : operand_list) operands.push_back(operand_from(item));
    const std::string_view bytes = arguments;
    const AscendcLaunch record{kernel_, blocks,          bytes.data(),    bytes.size(),
                               op_name, operands.data(), operands.size(), scalars};
    AscendcStream* stream = current_stream(device);
    check_without_gil([&] { return ascendc_launch(stream, &record); });
  }

  // A function of the kernel's arguments. It leaves to `slow` what the packer declines, and captures and the checker,
  // which want more.
  py::cpp_function launcher(std::shared_ptr<Packer> packer, uint32_t blocks, py::object running_op, py::function slow) {
    return py::cpp_function([=, kernel = kernel_](const py::args& values) {
      const auto packed = packer->pack(values);
      AscendcStream* stream = packed ? current_stream(packed->device) : nullptr;
      if (!packed || ascendc_stream_capture_id(stream) != 0 || ascendc_is_checking()) return void(slow(*values));
      py::object op;
      PyContextVar_Get(running_op.ptr(), nullptr, &op.ptr());
      const auto& [bytes, operands, device] = *packed;
      const char* op_name = op.is_none() ? nullptr : PyUnicode_AsUTF8(op.ptr());
      const AscendcLaunch record{kernel,  blocks,          bytes.data(),    bytes.size(),
                                 op_name, operands.data(), operands.size(), nullptr};
      check_without_gil([&] { return ascendc_launch(stream, &record); });
    });
  }

 private:
  static AscendcEntry ask(void* source, AscendcVariant variant) {
    const py::gil_scoped_acquire gil;
    try {
      const py::handle function(static_cast<PyObject*>(source));
      return reinterpret_cast<AscendcEntry>(function(static_cast<int>(variant)).cast<uintptr_t>());
    } catch (py::error_already_set& error) {
      ascendc::python::keep_for_check(error);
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

  // Returns the capture's id.
  uint64_t begin(Pool pool, int mode) {
    const AscendcPoolId id{pool.first, pool.second};
    check(ascendc_graph_begin(graph_, current_stream(), id, static_cast<AscendcCaptureMode>(mode)));
    return ascendc_stream_capture_id(current_stream());
  }

  void end() { check(ascendc_graph_end(graph_, current_stream())); }

  void replay() {
    AscendcStream* stream = current_stream();
    check_without_gil([&] { return ascendc_graph_replay(graph_, stream); });
  }

  void reset() { check(ascendc_graph_reset(graph_)); }

  Pool pool() {
    AscendcPoolId id{};
    check(ascendc_graph_pool(graph_, &id));
    return {id.own, id.shared};
  }

  py::list nodes() {
    py::list found;
    const auto visit = [](void* list, const AscendcNode* node) {
      using ascendc::python::decoded;
      py::list operands;
      for (const AscendcOperand* it = node->operands; it != node->operands + node->operand_count; ++it) {
        operands.append(
            py::make_tuple(it->name, reinterpret_cast<uintptr_t>(it->address), it->bytes, int{ascendc_owner_of(it)}));
      }
      static_cast<py::list*>(list)->append(py::make_tuple(node->name, node->op_name, decoded(node->scalars),
                                                          decoded(node->site), node->stream_id, node->blocks,
                                                          node->task_group, operands));
    };
    check(ascendc_graph_visit(graph_, &found, visit));
    return found;
  }

 private:
  AscendcGraph* graph_ = nullptr;
};

class TaskGroup {
 public:
  // Ends the stream's open group.
  explicit TaskGroup(uintptr_t stream) { check(ascendc_task_group_end(stream_at(stream), &group_)); }
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() { ascendc_task_group_destroy(group_); }

  void begin_update(uintptr_t stream) const { check(ascendc_task_update_begin(stream_at(stream), group_)); }

 private:
  AscendcTaskGroup* group_ = nullptr;
};

class ExternalEvent {
 public:
  ExternalEvent() { check(ascendc_external_event_create(&event_)); }
  ExternalEvent(const ExternalEvent&) = delete;
  ExternalEvent& operator=(const ExternalEvent&) = delete;
  ~ExternalEvent() { ascendc_external_event_destroy(event_); }

  template <AscendcEventAction action>
  void submit(uintptr_t stream) {
    check(ascendc_external_event_submit(event_, action, stream_at(stream)));
  }

 private:
  AscendcExternalEvent* event_ = nullptr;
};

using UsedTensor = std::tuple<std::string, uintptr_t, uint64_t, bool, bool>;  // Name, address, extent, read, written.

std::vector<AscendcOperand> operands_from(const std::vector<UsedTensor>& tensors) {
  std::vector<AscendcOperand> operands;
  for (const auto& [label, address, bytes, is_read, is_written] : tensors) {
    const int use = (is_read ? ASCENDC_USE_READ : 0) | (is_written ? ASCENDC_USE_WRITE : 0);
    operands.push_back({label.c_str(), reinterpret_cast<const void*>(address), bytes, 0, ASCENDC_NOT_COPIED, use});
  }
  return operands;
}

void launch_host_callback(uintptr_t stream, const char* name, uintptr_t number,
                          const std::vector<UsedTensor>& tensors) {
  const std::vector<AscendcOperand> operands = operands_from(tensors);
  const AscendcTask task{name,
                         &ascendc::python::run_callback,
                         [](void*) {},
                         reinterpret_cast<void*>(number),
                         operands.data(),
                         operands.size(),
                         nullptr};
  check(ascendc_launch_host_callback(stream_at(stream), &task));
}

void launch_function(int device, const char* name, uintptr_t entry, const py::list& arguments,
                     const std::vector<UsedTensor>& tensors, const char* scalars) {
  using ascendc::python::FunctionCall;
  const std::vector<AscendcOperand> operands = operands_from(tensors);
  AscendcStream* stream = current_stream(device);
  auto* call = new FunctionCall(entry, arguments);
  const AscendcTask task{name,   &FunctionCall::run, &FunctionCall::destroy, call, operands.data(), operands.size(),
                         scalars};
  check_without_gil([&] { return ascendc_launch_task(stream, &task); });
}

}  // namespace

PYBIND11_MODULE(_runtime, module) {
  py::class_<AscendcChip>(module, "Chip")
      .def_readonly("name", &AscendcChip::name)
      .def_readonly("soc_version", &AscendcChip::soc_version)
      .def_readonly("cube_cores", &AscendcChip::cube_cores)
      .def_readonly("vector_cores", &AscendcChip::vector_cores)
      .def_readonly("ub_bytes", &AscendcChip::ub_bytes)
      .def_readonly("l2_bytes", &AscendcChip::l2_bytes)
      .def_readonly("system_workspace_bytes", &AscendcChip::system_workspace_bytes);

  py::class_<PlainTensors>(module, "PlainTensors")
      .def(py::init<py::type, uintptr_t>())
      .def("are_plain", &PlainTensors::are_plain);

  py::class_<Packer, std::shared_ptr<Packer>>(module, "Packer")
      .def(py::init<std::vector<Packer::Parameter>, size_t, PlainTensors>());

  py::class_<Kernel>(module, "Kernel")
      .def(py::init<const std::string&, py::function>())
      .def("set_device_code", &Kernel::set_device_code)
      .def("launch", &Kernel::launch)
      .def("launcher", &Kernel::launcher);

  py::class_<Graph>(module, "Graph")
      .def(py::init<>())
      .def("begin", &Graph::begin)
      .def("end", &Graph::end)
      .def("replay", &Graph::replay)
      .def("reset", &Graph::reset)
      .def("pool", &Graph::pool)
      .def("nodes", &Graph::nodes);

  py::class_<TaskGroup>(module, "TaskGroup");
  module.def("task_group_begin", [](uintptr_t stream) { check(ascendc_task_group_begin(stream_at(stream))); });
  module.def("task_group_end", [](uintptr_t stream) { return new TaskGroup(stream); });
  module.def("task_update_begin", [](uintptr_t stream, const TaskGroup& group) { group.begin_update(stream); });
  module.def("task_update_end",
             [](uintptr_t stream) { check_without_gil([&] { return ascendc_task_update_end(stream_at(stream)); }); });
  module.def("task_update_abandon", [](uintptr_t stream) { check(ascendc_task_update_abandon(stream_at(stream))); });

  py::class_<ExternalEvent>(module, "ExternalEvent")
      .def(py::init<>())
      .def("record", &ExternalEvent::submit<ASCENDC_EVENT_RECORD>)
      .def("wait", &ExternalEvent::submit<ASCENDC_EVENT_WAIT>)
      .def("reset", &ExternalEvent::submit<ASCENDC_EVENT_RESET>);

  module.def("set_callback_runner", [](py::function run) { ascendc::python::callback_runner = run.release().ptr(); });
  module.def("launch_host_callback", &launch_host_callback);
  module.def("launch_function", &launch_function);
  module.def("tensor_maker", &ascendc::python::tensor_maker);
  module.def("tensor_caller", &ascendc::python::tensor_caller);

  module.def("initialize", [] { check(ascendc_initialize(ASCENDC_ABI_VERSION)); });
  module.def("chip", [] { return *ascendc_chip(); });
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

  module.def("use_cuda", &ascendc::python::use_cuda);
  module.attr("cuda_stream") = fast_function([](PyObject* const* arguments, Py_ssize_t count) {
    const int device = count > 0 ? py::handle(arguments[0]).cast<int>() : -1;
    void* handle = nullptr;
    check(ascendc_cuda_stream(current_stream(device), &handle));
    return py::int_(reinterpret_cast<uintptr_t>(handle));
  });

  module.attr("is_checking") = fast_predicate([] { return ascendc_is_checking() != 0; });
  module.def("check_options", [] {
    const AscendcCheckOptions options = ascendc_check_options();
    return std::tuple(options.is_on != 0, options.is_strict != 0, options.ignored);
  });
  module.def("set_check_options", [](bool is_on, bool is_strict, uint64_t ignored) {
    ascendc_set_check_options({is_on, is_strict, ignored});
  });
  module.def("rule_names", [] {
    std::vector<std::string> names;
    while (const char* name = ascendc_rule_name(names.size())) names.push_back(name);
    return names;
  });
  module.attr("wants_op_calls") = fast_predicate([] { return ascendc_is_checking() || is_capturing(); });
  module.attr("is_observed") = fast_predicate([] { return ascendc_wants_to_check_work() || ascendc_is_profiling(); });
  module.def("op_begin", [](const char* name, const std::vector<OpTensor>& arguments) {
    ascendc_op_begin(name, /*is_declared=*/1, operands_from(arguments).data(), arguments.size());
  });
  module.def("op_set_outputs", [](const std::vector<OpTensor>& outputs) {
    ascendc_op_set_outputs(operands_from(outputs).data(), outputs.size());
  });
  module.def("op_end", [](bool has_succeeded) { check(ascendc_op_end(has_succeeded)); });
  module.def("generation_of", [](uintptr_t address) {
    AscendcAllocation live;
    return ascendc_find_allocation(reinterpret_cast<const void*>(address), &live) ? live.generation : 0;
  });
  module.def("mark_outdated", [](uintptr_t address, uint64_t generation) {
    ascendc_mark_outdated(reinterpret_cast<const void*>(address), generation);
  });
  module.def("note_graphed_call", [](const char* difference, uintptr_t address, size_t bytes) {
    check(ascendc_note_graphed_call(difference, reinterpret_cast<const void*>(address), bytes));
  });

  ascendc_set_interpreter(&ascendc::python::kHost);
}
