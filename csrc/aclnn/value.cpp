// The dtypes of the aclnn API, and the copying and measuring of values.
#include "value.h"

#include <algorithm>

#include "devices/device.h"

namespace ascendc::aclnn {
namespace {

struct Dtype {
  int32_t code;
  const char* name;
  uint32_t bits;
};

constexpr Dtype kDtypes[] = {
    {ACL_FLOAT, "float32", 32},
    {ACL_FLOAT16, "float16", 16},
    {ACL_BF16, "bfloat16", 16},
    {ACL_DOUBLE, "float64", 64},
    {ACL_INT8, "int8", 8},
    {ACL_INT16, "int16", 16},
    {ACL_INT32, "int32", 32},
    {ACL_INT64, "int64", 64},
    {ACL_UINT8, "uint8", 8},
    {ACL_UINT16, "uint16", 16},
    {ACL_UINT32, "uint32", 32},
    {ACL_UINT64, "uint64", 64},
    {ACL_BOOL, "bool", 8},
    {ACL_INT4, "int4", 4},
    {ACL_UINT1, "uint1", 1},
    {ACL_COMPLEX32, "complex32", 32},
    {ACL_COMPLEX64, "complex64", 64},
    {ACL_COMPLEX128, "complex128", 128},
};

Dtype find_dtype(int32_t code) {
  for (const Dtype& dtype : kDtypes) {
    if (dtype.code == code) return dtype;
  }
  return {code, nullptr, 0};
}

}  // namespace

std::string dtype_name(int32_t dtype) {
  const char* const name = find_dtype(dtype).name;
  return name != nullptr ? name : text("the dtype with code ", dtype);
}

const char* kind_name(AscendcValueKind kind) {
  constexpr const char* kNames[] = {"nothing",
                                    "a tensor",
                                    "an integer",
                                    "a double",
                                    "a bool",
                                    "a string",
                                    "an integer array",
                                    "a float array",
                                    "a bool array",
                                    "an aclScalar",
                                    "a list of tensors or scalars"};
  return kind < std::size(kNames) ? kNames[kind] : "a value of another type, or a descriptor that was destroyed";
}

Value::Value(const AscendcValue& given) : AscendcValue(given) {
  const auto copy_elements = [this](int32_t element_type, size_t length) {
    dtype = element_type;
    const char* const first = static_cast<const char*>(data);
    bytes_.assign(first, first + length * aclDataTypeSize(static_cast<aclDataType>(dtype)));
    data = bytes_.data();
  };
  switch (kind) {
    case ASCENDC_VALUE_TENSOR:
      layout_.assign(sizes, sizes + count);
      layout_.resize(2 * count, 1);
      if (strides != nullptr) std::copy_n(strides, count, layout_.begin() + count);
      for (size_t index = count; strides == nullptr && index > 1; --index)
        layout_[count + index - 2] = layout_[count + index - 1] * std::max<int64_t>(1, sizes[index - 1]);
      sizes = layout_.data();
      strides = sizes + count;
      break;
    case ASCENDC_VALUE_STRING:
      copy_elements(ACL_UINT8, std::strlen(static_cast<const char*>(data)) + 1);
      break;
    case ASCENDC_VALUE_INT_ARRAY:
      copy_elements(ACL_INT64, count);
      break;
    case ASCENDC_VALUE_FLOAT_ARRAY:
      copy_elements(ACL_FLOAT, count);
      break;
    case ASCENDC_VALUE_BOOL_ARRAY:
      copy_elements(ACL_BOOL, count);
      break;
    case ASCENDC_VALUE_LIST:
      for (size_t index = 0; index < count; ++index)
        members_.emplace_back(static_cast<const AscendcValue*>(data)[index]);
      plain_members_ = plain(members_);
      data = plain_members_.data();
      break;
    default:
      break;
  }
}

uint64_t Value::elements() const {
  uint64_t product = 1;
  for (size_t index = 0; index < count; ++index) product *= sizes[index];
  return product;
}

uint64_t Value::extent() const {
  uint64_t last = 0;
  for (size_t index = 0; index < count; ++index) last += (sizes[index] - 1) * strides[index];
  return elements() == 0 ? 0 : ((last + 1) * find_dtype(dtype).bits + 7) / 8;
}

const char* Value::fault(bool needs_memory) const {
  if (std::any_of(layout_.begin(), layout_.end(), [](int64_t number) { return number < 0; }))
    return " has a negative size or stride. Check what aclCreateTensor was given.";
  if (needs_memory && extent() != 0 && !runtime::Device::instance().is_device_memory(data, extent()))
    return " does not lie in device memory. Move the tensor to the npu.";
  return nullptr;
}

bool Value::is_contiguous() const {
  int64_t expected = 1;
  for (size_t index = count; index-- > 0; expected *= sizes[index]) {
    if (sizes[index] != 1 && strides[index] != expected) return elements() == 0;
  }
  return true;
}

}  // namespace ascendc::aclnn

size_t aclDataTypeSize(aclDataType dtype) { return ascendc::aclnn::find_dtype(dtype).bits / 8; }
