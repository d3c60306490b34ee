// Binds operator projects, and the calls of their ops.
#pragma once

#include <ascendc/aclnn.h>

#include <deque>

#include "devices.h"

namespace ascendc::python {

// Each argument is a tuple that starts with its AscendcValueKind. A tensor's goes on with its dtype, address, sizes and
// strides, an array's or a string's with its bytes and its length, and a number's with the number.
class AclnnArguments {
 public:
  explicit AclnnArguments(const std::vector<py::tuple>& arguments) {
    for (const py::tuple& argument : arguments) {
      AscendcValue& value = values.emplace_back();
      value.kind = static_cast<AscendcValueKind>(argument[0].cast<int>());
      if (value.kind == ASCENDC_VALUE_TENSOR) {
        value.dtype = argument[1].cast<int32_t>();
        value.data = reinterpret_cast<const void*>(argument[2].cast<uintptr_t>());
        value.strides = numbers_.emplace_back(argument[4].cast<std::vector<int64_t>>()).data();
        value.sizes = numbers_.emplace_back(argument[3].cast<std::vector<int64_t>>()).data();
        value.count = numbers_.back().size();
      } else if (argument.size() == 3) {
        value.data = argument[1].cast<std::string_view>().data();  // The caller's list keeps the bytes alive.
        value.count = argument[2].cast<uint64_t>();
      } else if (value.kind == ASCENDC_VALUE_FLOAT) {
        value.real = argument[1].cast<double>();
      } else if (value.kind != ASCENDC_VALUE_ABSENT) {
        value.integer = argument[1].cast<int64_t>();
      }
    }
  }

  std::vector<AscendcValue> values;

 private:
  std::deque<std::vector<int64_t>> numbers_;
};

class Project {
 public:
  explicit Project(const std::string& library)
      : project_(output_of<AscendcProject*>(ascendc_aclnn_load, library.c_str())) {}

  void call(const char* name, const std::vector<py::tuple>& given, int device) const {
    const AclnnArguments arguments(given);
    AscendcOp* const op = find(name);
    AscendcStream* const stream = current_stream(device);
    check_without_gil([&] { return ascendc_aclnn_call(op, arguments.values.data(), arguments.values.size(), stream); });
  }

  // Returns each output's dtype and sizes, or None for one that gets no shape.
  py::list infer(const char* name, const std::vector<py::tuple>& given) const {
    const AclnnArguments arguments(given);
    AscendcOp* const op = find(name);
    std::vector<AscendcInferredTensor> outputs(ascendc_aclnn_definition(op)->output_count);
    check(ascendc_aclnn_infer(op, arguments.values.data(), arguments.values.size(), outputs.data()));
    py::list inferred;
    for (const auto& [dtype, has_shape, rank, sizes] : outputs)
      inferred.append(has_shape ? py::make_tuple(dtype, std::vector(sizes, sizes + rank)) : py::object(py::none()));
    return inferred;
  }

  AscendcOp* find(const char* name) const { return output_of<AscendcOp*>(ascendc_aclnn_find, project_, name); }

 private:
  AscendcProject* const project_;
};

inline void bind_aclnn(py::module_& module) {
  py::class_<Project>(module, "Project")
      .def(py::init<const std::string&>())
      .def("open", [](const Project& project, const char* name) { project.find(name); })
      .def("call", &Project::call)
      .def("infer", &Project::infer);
  module.def("set_command", [](const std::vector<std::string>& command) {
    std::vector<const char*> words;
    for (const std::string& word : command) words.push_back(word.c_str());
    ascendc_aclnn_set_command(words.data(), words.size());
  });
}

}  // namespace ascendc::python
