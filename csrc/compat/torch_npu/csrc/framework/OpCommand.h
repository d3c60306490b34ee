// torch_npu's OpCommand, which runs a handler or else the op of its name. torch_npu queues it, but here it runs at
// once.
#pragma once

#include <ascendc/op_command.h>

#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "../core/npu/DeviceUtils.h"
#include "../core/npu/NPUException.h"
#include "../core/npu/NPUStream.h"
#include "values.h"

namespace at_npu::native {

class OpCommand {
 public:
  using Handler = std::function<int()>;

  OpCommand& Name(const std::string& name) {
    name_ = name;
    return *this;
  }

  OpCommand& SetCustomHandler(Handler handler) {
    handler_ = std::move(handler);
    return *this;
  }

  // Leaves out an optional input.
  OpCommand& Input() {
    inputs_.add_absent();
    return *this;
  }

  // Tensors are matched by their order, so the name and the format say nothing.
  OpCommand& Input(const at::Tensor& tensor, const std::string& /*name*/ = "", std::optional<aclFormat> = {}) {
    return InputWithoutContiguous(tensor.defined() ? tensor.contiguous() : tensor);
  }

  OpCommand& InputWithoutContiguous(const at::Tensor& tensor, const std::string& /*name*/ = "") {
    inputs_.add_operand(tensor, name_.c_str());
    return *this;
  }

  OpCommand& Input(const c10::Scalar& number, at::ScalarType dtype) {
    return Input(ascendc::bindings::tensor_of(number, dtype));
  }

  // For an input whose values the tiling function reads.
  OpCommand& Input(c10::IntArrayRef values, at::ScalarType = at::kLong) {
    inputs_.add_array<int64_t>(ASCENDC_VALUE_INT_ARRAY, values);
    return *this;
  }

  OpCommand& Output(const at::Tensor& tensor, const std::string& /*name*/ = "", std::optional<aclFormat> = {}) {
    outputs_.add_tensor(tensor, name_.c_str());
    return *this;
  }

  template <class Value>
  OpCommand& Attr(const std::string& name, const Value& value) {
    if constexpr (std::is_same_v<Value, at::ScalarType>) {
      attributes_.add_number(ASCENDC_VALUE_INT, ascendc::bindings::acl_dtype(value));
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      attributes_.add_number(std::is_same_v<Value, bool> ? ASCENDC_VALUE_BOOL : ASCENDC_VALUE_INT,
                             static_cast<int64_t>(value));
    } else if constexpr (std::is_floating_point_v<Value> || std::is_same_v<Value, c10::Scalar>) {
      attributes_.add_number(ASCENDC_VALUE_FLOAT, 0, c10::Scalar(value).toDouble());
    } else if constexpr (std::is_constructible_v<std::string, Value>) {
      attributes_.add_string(std::string(value).c_str());
    } else if constexpr (std::is_floating_point_v<typename Value::value_type>) {
      attributes_.add_array<float>(ASCENDC_VALUE_FLOAT_ARRAY, value);
    } else if constexpr (sizeof(typename Value::value_type) == 1) {
      attributes_.add_array<bool>(ASCENDC_VALUE_BOOL_ARRAY, value);
    } else {
      attributes_.add_array<int64_t>(ASCENDC_VALUE_INT_ARRAY, value);
    }
    attribute_names_.add_string(name.c_str());
    return *this;
  }

  OpCommand& Sync() {
    c10_npu::getCurrentNPUStream().synchronize();
    return *this;
  }

  void Run() {
    if (handler_) return RunOpApi(name_, handler_);
    const AscendcOpCommand command{sizeof(command),    name_.c_str(),   inputs_.size(),
                                   attributes_.size(), outputs_.size(), inputs_.data(),
                                   attributes_.data(), outputs_.data(), attribute_names_.data()};
    void* const stream = c10_npu::getCurrentNPUStream().stream();
    ascendc::bindings::check(ascendc_run_op_command(&command, static_cast<AscendcStream*>(stream)));
  }

  // A handler reports a failed aclnn call in its own way, and the SDK's exception for that call takes its place.
  static void RunOpApi(const std::string& name, const Handler& handler, bool sync = false) {
    TORCH_CHECK(handler, "The handler of ", name, " is empty. Pass a function.");
    ascendc_aclnn_take_status();
    try {
      const int code = handler();
      TORCH_CHECK(code == 0, "The handler of ", name, " returned error code ", code, ".");
    } catch (const std::exception&) {
      ascendc::bindings::check(ascendc_aclnn_take_status());
      throw;
    }
    if (sync) c10_npu::getCurrentNPUStream().synchronize();
  }

  static void RunOpApiV2(const std::string& name, const Handler& handler, bool sync = false) {
    RunOpApi(name, handler, sync);
  }

 private:
  std::string name_;
  Handler handler_;
  ascendc::bindings::Values inputs_{"Input"}, outputs_{"Output"}, attributes_{"Attribute"}, attribute_names_{"Name"};
};

}  // namespace at_npu::native
