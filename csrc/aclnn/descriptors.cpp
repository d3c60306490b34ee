// The aclCreate and aclDestroy functions. A descriptor that is given bad arguments is an error when an op gets it.
#include "handles.h"
#include "value.h"

namespace ascendc::aclnn {
namespace {

struct Descriptor {
  Value value;
  std::vector<const void*> members;  // Of a list.
};

constexpr AscendcValue kInvalid{ASCENDC_VALUE_INVALID, ACL_DT_UNDEFINED, 0, nullptr, nullptr, nullptr, 0, 0};

template <class Handle>
Handle* create(const AscendcValue& value, std::vector<const void*> members = {}) {
  std::unique_ptr<Descriptor> descriptor(new Descriptor{Value(value), std::move(members)});
  return static_cast<Handle*>(Handles<Descriptor>::instance().add(std::move(descriptor)));
}

template <class Handle>
Handle* create_array(AscendcValueKind kind, const void* values, uint64_t count, std::vector<const void*> members = {}) {
  const AscendcValue array{kind, ACL_DT_UNDEFINED, count, values, nullptr, nullptr, 0, 0};
  return create<Handle>(values == nullptr && count != 0 ? kInvalid : array, std::move(members));
}

template <class Handle, class Member>
Handle* create_list(const Member* const* members, uint64_t count) {
  if (members == nullptr) return create_array<Handle>(ASCENDC_VALUE_LIST, nullptr, count);
  std::vector<AscendcValue> values;
  for (size_t index = 0; index < count; ++index) values.push_back(ascendc_aclnn_descriptor(members[index]));
  return create_array<Handle>(ASCENDC_VALUE_LIST, values.data(), count, {members, members + count});
}

aclnnStatus destroy(const void* handle) {
  const auto descriptor = Handles<Descriptor>::instance().take(handle);
  if (!descriptor && handle != nullptr) {
    ascendc_set_error(ASCENDC_ERROR, "This descriptor was destroyed already. Destroying a list destroys its members.");
    return ACLNN_ERR_PARAM_INVALID;
  }
  for (size_t index = 0; descriptor && index < descriptor->members.size(); ++index) destroy(descriptor->members[index]);
  return ACLNN_SUCCESS;
}

template <class Number>
Number read(const void* address) {
  Number number;
  std::memcpy(&number, address, sizeof(number));
  return number;
}

AscendcValue scalar_at(const void* address, aclDataType dtype) {
  const auto integer = [dtype](int64_t number) {
    return AscendcValue{ASCENDC_VALUE_SCALAR, dtype, 0, nullptr, nullptr, nullptr, number, 0};
  };
  const auto real = [dtype](double number) {
    return AscendcValue{ASCENDC_VALUE_SCALAR, dtype, 0, nullptr, nullptr, nullptr, 0, number};
  };
  // clang-format off
  switch (dtype) {
    case ACL_DOUBLE: return real(read<double>(address));
    case ACL_FLOAT: return real(read<float>(address));
    case ACL_BOOL: case ACL_UINT8: return integer(read<uint8_t>(address));
    case ACL_INT8: return integer(read<int8_t>(address));
    case ACL_INT16: return integer(read<int16_t>(address));
    case ACL_INT32: return integer(read<int32_t>(address));
    case ACL_UINT32: return integer(read<uint32_t>(address));
    case ACL_INT64: return integer(read<int64_t>(address));
    default: return kInvalid;
  }
  // clang-format on
}

}  // namespace
}  // namespace ascendc::aclnn

using namespace ascendc::aclnn;

AscendcValue ascendc_aclnn_descriptor(const void* handle) {
  if (handle == nullptr) return {};
  const Descriptor* const descriptor = Handles<Descriptor>::instance().find(handle);
  return descriptor != nullptr ? descriptor->value : kInvalid;
}

// Bindings label a plain tensor's format by its rank, and describe its storage as flat, so neither says anything.
aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype, const int64_t* strides,
                           int64_t offset, aclFormat, const int64_t*, uint64_t, void* data) {
  if (sizes == nullptr && rank != 0) return create<aclTensor>(kInvalid);
  const uintptr_t first = reinterpret_cast<uintptr_t>(data) + offset * aclDataTypeSize(dtype);
  return create<aclTensor>({ASCENDC_VALUE_TENSOR, dtype, rank, reinterpret_cast<void*>(first), sizes, strides, 0, 0});
}

aclScalar* aclCreateScalar(void* value, aclDataType dtype) {
  return create<aclScalar>(value != nullptr ? scalar_at(value, dtype) : kInvalid);
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return create_array<aclIntArray>(ASCENDC_VALUE_INT_ARRAY, values, count);
}

aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count) {
  return create_array<aclFloatArray>(ASCENDC_VALUE_FLOAT_ARRAY, values, count);
}

aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count) {
  return create_array<aclBoolArray>(ASCENDC_VALUE_BOOL_ARRAY, values, count);
}

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count) {
  return create_list<aclTensorList>(tensors, count);
}

aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count) {
  return create_list<aclScalarList>(scalars, count);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return destroy(tensor); }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return destroy(scalar); }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return destroy(array); }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) { return destroy(array); }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return destroy(array); }
aclnnStatus aclDestroyTensorList(const aclTensorList* list) { return destroy(list); }
aclnnStatus aclDestroyScalarList(const aclScalarList* list) { return destroy(list); }
