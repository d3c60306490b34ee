// The call behind EXEC_NPU_CMD. It knows each argument's C++ type, so a call that a card would misread is an error.
#pragma once

#include <ascendc/aclnn.h>
#include <c10/util/Type.h>

#include <array>
#include <cstring>
#include <optional>

#include "utils/OpAdapter.h"

namespace ascendc::bindings {

class AclnnCall {
 public:
  // `function` is the op's name with "aclnn" before it.
  static AscendcStatus find(const char* function, AscendcOp** op) {
    TORCH_CHECK(std::strncmp(function, "aclnn", 5) == 0, function, " is not an aclnn function. Write aclnn", function,
                ".");
    return ascendc_aclnn_find(nullptr, function + 5, op);
  }

  // An op that did not build exists, so that calling it says why.
  static bool exists(const char* function) {
    AscendcOp* op = nullptr;
    return find(function, &op) != ASCENDC_ERROR;
  }

  template <class... Arguments>
  static void run(const char* function, const Arguments&... arguments) {
    AscendcOp* op = nullptr;
    check(find(function, &op));
    AclnnCall call(function);
    (call.add(arguments), ...);
    void* const stream = c10_npu::getCurrentNPUStream().stream();
    check(ascendc_aclnn_call(op, call.values_.data(), call.values_.size(), static_cast<AscendcStream*>(stream)));
    (release(arguments), ...);
  }

 private:
  explicit AclnnCall(const char* function) : function_(function) {}

  template <class Type, class... Others>
  static constexpr bool is_one_of = (std::is_same_v<Type, Others> || ...);

  void add(const at::Tensor& tensor) { values_.add_operand(tensor, function_); }
  void add(const c10::Scalar& number) { values_.add_scalar(number, function_); }
  void add(const std::string& text) { values_.add_string(text.c_str()); }
  void add(at::ScalarType dtype) { values_.add_number(ASCENDC_VALUE_INT, acl_dtype(dtype)); }
  void add(c10::IntArrayRef items) { values_.add_array<int64_t>(ASCENDC_VALUE_INT_ARRAY, items); }
  void add(c10::SymIntArrayRef items) { add(C10_AS_INTARRAYREF_SLOW(items)); }
  void add(c10::ArrayRef<float> items) { values_.add_array<float>(ASCENDC_VALUE_FLOAT_ARRAY, items); }
  void add(c10::ArrayRef<double> items) { values_.add_array<float>(ASCENDC_VALUE_FLOAT_ARRAY, items); }
  void add(c10::ArrayRef<bool> items) { values_.add_array<bool>(ASCENDC_VALUE_BOOL_ARRAY, items); }
  void add(at::TensorList items) { add_list(items); }
  void add(c10::ArrayRef<c10::Scalar> items) { add_list(items); }

  template <size_t Count>
  void add(const std::array<bool, Count>& items) {
    add(c10::ArrayRef<bool>(items));
  }

  template <class Element>
  void add(const c10::OptionalArrayRef<Element>& items) {
    items.has_value() ? add(*items) : values_.add_absent();
  }

  template <class Type>
  void add(const std::optional<Type>& value) {
    if constexpr (std::is_arithmetic_v<Type>) {
      values_.refuse(function_, " is an optional number, which a card would misread. Pass its .value_or(...).");
    } else {
      value.has_value() ? add(*value) : values_.add_absent();
    }
  }

  template <class Type>
  void add(const Type& value) {
    using Pointee = std::remove_const_t<std::remove_pointer_t<std::decay_t<Type>>>;
    if constexpr (std::is_integral_v<Type> || std::is_enum_v<Type>) {
      values_.add_number(std::is_same_v<Type, bool> ? ASCENDC_VALUE_BOOL : ASCENDC_VALUE_INT,
                         static_cast<int64_t>(value));
    } else if constexpr (std::is_same_v<Type, double>) {
      values_.add_number(ASCENDC_VALUE_FLOAT, 0, value);
    } else if constexpr (std::is_same_v<Type, float>) {
      values_.refuse(function_, " is a float, whose bits a card would read as a double. Pass a double.");
    } else if constexpr (std::is_null_pointer_v<Type>) {
      values_.add_absent();
    } else if constexpr (std::is_same_v<Pointee, char>) {
      values_.add_string(value);
    } else if constexpr (is_one_of<Pointee, aclTensor, aclScalar, aclIntArray, aclFloatArray, aclBoolArray,
                                   aclTensorList, aclScalarList>) {
      values_.add(ascendc_aclnn_descriptor(value));
    } else {
      values_.refuse(function_, " has the C++ type ", c10::demangle(typeid(Type).name()),
                     ", which an aclnn function cannot take. Pass a tensor, a number, a string, an at::Scalar, or a "
                     "view such as at::IntArrayRef or at::TensorList.");
    }
  }

  template <class Item>
  void add_list(c10::ArrayRef<Item> items) {
    const size_t first = values_.size();
    for (const Item& item : items) add(item);
    values_.make_list(first);
  }

  // As in torch_npu, the call takes over each descriptor that is not const.
  static void release(aclTensor* tensor) { aclDestroyTensor(tensor); }
  static void release(aclScalar* scalar) { aclDestroyScalar(scalar); }
  static void release(aclIntArray* array) { aclDestroyIntArray(array); }
  static void release(aclFloatArray* array) { aclDestroyFloatArray(array); }
  static void release(aclBoolArray* array) { aclDestroyBoolArray(array); }
  static void release(aclTensorList* list) { aclDestroyTensorList(list); }
  static void release(aclScalarList* list) { aclDestroyScalarList(list); }
  template <class Type>
  static void release(const Type&) {}

  const char* const function_;
  Values values_{"Argument"};
};

}  // namespace ascendc::bindings
