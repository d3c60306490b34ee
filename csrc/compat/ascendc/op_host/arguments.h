// An op's tensors and attributes, as its tiling and inference functions see them.
#pragma once

#include "types.h"

namespace gert {

class Tensor {
 public:
  explicit Tensor(const AscendcValue& value) : value_(value) {
    for (uint64_t index = 0; index < value.count; ++index) shape_.MutableStorageShape().AppendDim(value.sizes[index]);
  }

  const StorageShape& GetShape() const { return shape_; }
  const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
  const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  size_t GetSize() const { return GetShapeSize() * aclDataTypeSize(static_cast<aclDataType>(value_.dtype)); }
  ge::DataType GetDataType() const { return static_cast<ge::DataType>(value_.dtype); }
  ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
  ge::Format GetOriginFormat() const { return ge::FORMAT_ND; }
  const Tensor& GetFormat() const { return *this; }

  // Null unless the input is value-dependent and was passed as an array. Device memory is out of the host's reach.
  const void* GetAddr() const { return value_.data; }
  template <class T>
  const T* GetData() const {
    return static_cast<const T*>(value_.data);
  }

  bool is_present() const { return value_.kind != ASCENDC_VALUE_ABSENT; }

 private:
  AscendcValue value_;
  StorageShape shape_;
};

using CompileTimeTensorDesc = Tensor;

class ContinuousVector {
 public:
  ContinuousVector(const void* data, size_t count) : data_(data), count_(count) {}

  size_t GetSize() const { return count_; }
  size_t GetCapacity() const { return count_; }
  const void* GetData() const { return data_; }

 private:
  const void* data_;
  size_t count_;
};

template <class T>
class __attribute__((may_alias)) TypedContinuousVector : public ContinuousVector {
 public:
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

class RuntimeAttrs {
 public:
  RuntimeAttrs(const AscendcValue* values, size_t count) {
    for (const AscendcValue* value = values; value != values + count; ++value) {
      Slot slot{value->kind, value->integer, {value->data, static_cast<size_t>(value->count)}};
      const float real = static_cast<float>(value->real);
      if (value->kind == ASCENDC_VALUE_FLOAT) __builtin_memcpy(&slot.bits, &real, sizeof(real));
      slots_.push_back(slot);
    }
  }

  size_t GetAttrNum() const { return slots_.size(); }

  // This is an unchecked cast: projects read one Int as any of four integer types.
  template <class T>
  const T* GetAttrPointer(size_t index) const {
    return static_cast<const T*>(address_of(index));
  }

  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  const TypedContinuousVector<int64_t>* GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  const TypedContinuousVector<float>* GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }

 private:
  struct Slot {
    AscendcValueKind kind;
    int64_t bits;
    ContinuousVector list;
  };

  // The optimiser must not see that the caller's type differs from the slot's.
  __attribute__((noinline)) const void* address_of(size_t index) const {
    if (index >= slots_.size()) return nullptr;
    const Slot& slot = slots_[index];
    if (slot.kind == ASCENDC_VALUE_STRING) return slot.list.GetData();
    const bool is_number =
        slot.kind == ASCENDC_VALUE_INT || slot.kind == ASCENDC_VALUE_FLOAT || slot.kind == ASCENDC_VALUE_BOOL;
    return is_number ? static_cast<const void*>(&slot.bits) : &slot.list;
  }

  std::vector<Slot> slots_;
};

}  // namespace gert
