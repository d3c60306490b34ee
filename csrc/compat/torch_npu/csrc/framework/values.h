// Turns torch's tensors, scalars and arrays into the arguments of an op, for OpCommand and EXEC_NPU_CMD.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/full.h>
#include <acl/acl_base.h>
#include <ascendc/launch_error.h>
#include <ascendc/value.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

namespace ascendc::bindings {

inline void check(AscendcStatus status) {
  TORCH_CHECK_WITH(OutOfMemoryError, status != ASCENDC_OUT_OF_MEMORY, ascendc_last_error());
  throw_if_failed(status);
}

inline aclDataType acl_dtype(at::ScalarType dtype) {
  // clang-format off
  switch (dtype) {
    case at::kFloat: return ACL_FLOAT;
    case at::kHalf: return ACL_FLOAT16;
    case at::kBFloat16: return ACL_BF16;
    case at::kDouble: return ACL_DOUBLE;
    case at::kChar: return ACL_INT8;
    case at::kShort: return ACL_INT16;
    case at::kInt: return ACL_INT32;
    case at::kLong: return ACL_INT64;
    case at::kByte: return ACL_UINT8;
    case at::kUInt16: return ACL_UINT16;
    case at::kUInt32: return ACL_UINT32;
    case at::kUInt64: return ACL_UINT64;
    case at::kBool: return ACL_BOOL;
    case at::kComplexHalf: return ACL_COMPLEX32;
    case at::kComplexFloat: return ACL_COMPLEX64;
    case at::kComplexDouble: return ACL_COMPLEX128;
    default: TORCH_CHECK(false, "An aclnn op cannot take the dtype ", dtype, ". Convert the tensor, or view it as integers.");
  }
  // clang-format on
}

// It is filled and not copied, so a capture can hold it.
inline at::Tensor tensor_of(const c10::Scalar& number, at::ScalarType dtype) {
  return at::full({}, number, at::device(c10::kPrivateUse1).dtype(dtype));
}

// A list of arguments, which keeps alive all that they point to.
class Values {
 public:
  // An error says "<role> 2 of <op>".
  explicit Values(const char* role) : role_(role) {}

  const AscendcValue* data() const { return values_.data(); }
  size_t size() const { return values_.size(); }

  template <class... Parts>
  [[noreturn]] void refuse(const char* op, const Parts&... parts) const {
    TORCH_CHECK(false, role_, " ", size() + 1, " of ", op, parts...);
  }

  void add(const AscendcValue& value) { values_.push_back(value); }
  void add_absent() { add({}); }
  void add_number(AscendcValueKind kind, int64_t integer, double real = 0, aclDataType dtype = ACL_DT_UNDEFINED) {
    add({kind, dtype, 0, nullptr, nullptr, nullptr, integer, real});
  }

  void add_tensor(const at::Tensor& tensor, const char* op) {
    if (!tensor.defined()) return add_absent();
    if (!tensor.device().is_privateuseone()) refuse(op, " is a tensor on ", tensor.device(), ". Move it to the npu.");
    if (tensor.is_neg() || tensor.is_conj())
      refuse(op, " has a negation or conjugation pending. Call .resolve_neg().resolve_conj() on it.");
    tensors_.push_back(tensor);
    add({ASCENDC_VALUE_TENSOR, acl_dtype(tensor.scalar_type()), static_cast<uint64_t>(tensor.dim()),
         tensor.const_data_ptr(), keep<int64_t>(tensor.sizes()), keep<int64_t>(tensor.strides()), 0, 0});
  }

  // As elsewhere in torch, a CPU tensor with no dimensions counts as a number.
  void add_operand(const at::Tensor& tensor, const char* op) {
    const bool is_number = tensor.defined() && tensor.is_cpu() && tensor.dim() == 0;
    add_tensor(is_number ? tensor_of(tensor.item(), tensor.scalar_type()) : tensor, op);
  }

  void add_scalar(const c10::Scalar& number, const char* op) {
    if (number.isComplex()) refuse(op, " is a complex scalar, which is not supported. Pass it as a tensor.");
    if (number.isFloatingPoint()) return add_number(ASCENDC_VALUE_SCALAR, 0, number.toDouble(), ACL_DOUBLE);
    add_number(ASCENDC_VALUE_SCALAR, number.toLong(), 0, number.isBoolean() ? ACL_BOOL : ACL_INT64);
  }

  void add_string(const char* text) {
    if (text == nullptr) return add_absent();
    add_array<char>(ASCENDC_VALUE_STRING, c10::ArrayRef<char>(text, std::char_traits<char>::length(text) + 1));
  }

  template <class Element, class Range>
  void add_array(AscendcValueKind kind, const Range& items) {
    add({kind, ACL_DT_UNDEFINED, items.size(), keep<Element>(items), nullptr, nullptr, 0, 0});
  }

  // Replaces the values from `first` on by one list of them.
  void make_list(size_t first) {
    const std::vector<AscendcValue> members(values_.begin() + first, values_.end());
    values_.resize(first);
    add_array<AscendcValue>(ASCENDC_VALUE_LIST, members);
  }

 private:
  template <class Element, class Range>
  const Element* keep(const Range& items) {
    const std::shared_ptr<Element[]> copy(new Element[items.size()]);
    std::copy(items.begin(), items.end(), copy.get());
    arrays_.push_back(copy);
    return copy.get();
  }

  const char* role_;
  std::vector<AscendcValue> values_;
  std::vector<at::Tensor> tensors_;
  std::vector<std::shared_ptr<void>> arrays_;
};

}  // namespace ascendc::bindings
