// What an op's tiling and inference functions are given. An absent optional tensor keeps its index, and is null.
#pragma once

#include <tiling/platform/platform_ascendc.h>

#include "arguments.h"

namespace fe {

// PlatformAscendC needs nothing from this, but tiling functions fail if it is null.
class PlatFormInfos {};

}  // namespace fe

namespace gert {

class ExtendedKernelContext {
 public:
  ExtendedKernelContext(const AscendcOpDef& op, AscendcHostCall& call)
      : op_(op),
        call_(call),
        inputs_(call.inputs, call.inputs + op.input_count),
        attributes_(call.attributes, op.attribute_count) {}

  const char* GetNodeName() const { return op_.name; }
  const char* GetNodeType() const { return op_.name; }
  size_t GetComputeNodeInputNum() const { return inputs_.size(); }
  size_t GetComputeNodeOutputNum() const { return op_.output_count; }
  const RuntimeAttrs* GetAttrs() const { return &attributes_; }
  fe::PlatFormInfos* GetPlatformInfo() const { return &platform_; }

  const Tensor* GetInputTensor(size_t index) const { return present(inputs_, index); }
  const Tensor* GetRequiredInputTensor(size_t index) const { return GetInputTensor(index); }
  const Tensor* GetOptionalInputTensor(size_t index) const { return GetInputTensor(index); }
  const Tensor* GetInputDesc(size_t index) const { return GetInputTensor(index); }
  const Tensor* GetRequiredInputDesc(size_t index) const { return GetInputTensor(index); }
  const Tensor* GetOptionalInputDesc(size_t index) const { return GetInputTensor(index); }

 protected:
  static const Tensor* present(const std::vector<Tensor>& tensors, size_t index) {
    return index < tensors.size() && tensors[index].is_present() ? &tensors[index] : nullptr;
  }

  const AscendcOpDef& op_;
  AscendcHostCall& call_;

 private:
  const std::vector<Tensor> inputs_;
  const RuntimeAttrs attributes_;
  mutable fe::PlatFormInfos platform_;
};

// The buffer whose contents reach the kernel.
class TilingData {
 public:
  explicit TilingData(AscendcHostCall& call) : call_(call) {}

  void* GetData() const { return call_.tiling_data; }
  size_t GetCapacity() const { return call_.tiling_capacity; }
  size_t GetDataSize() const { return call_.tiling_bytes; }
  void SetDataSize(size_t bytes) { call_.tiling_bytes = bytes; }

  template <class T>
  ge::graphStatus Append(const T* values, size_t count) {
    const size_t start = call_.tiling_bytes;
    call_.tiling_bytes += count * sizeof(T);  // The runtime reports a size beyond the capacity.
    if (call_.tiling_bytes > call_.tiling_capacity) return ge::GRAPH_FAILED;
    __builtin_memcpy(static_cast<char*>(GetData()) + start, values, count * sizeof(T));
    return ge::GRAPH_SUCCESS;
  }
  template <class T>
  ge::graphStatus Append(const T& value) {
    return Append(&value, 1);
  }

 private:
  AscendcHostCall& call_;
};

// For the function given to TilingParse, which prepares a struct for the tiling function.
class TilingParseContext : public ExtendedKernelContext {
 public:
  TilingParseContext(const AscendcOpDef& op, AscendcHostCall& call, void* info)
      : ExtendedKernelContext(op, call), info_(info) {}

  template <class T>
  T* GetCompiledInfo() const {
    return static_cast<T*>(info_);
  }

 private:
  void* info_;
};

class TilingContext : public ExtendedKernelContext {
 public:
  TilingContext(const AscendcOpDef& op, AscendcHostCall& call, const void* info)
      : ExtendedKernelContext(op, call),
        outputs_(call.outputs, call.outputs + op.output_count),
        data_(call),
        info_(info) {}

  ~TilingContext() {
    call_.workspace_bytes = workspaces_[0];
    for (const size_t& bytes : workspaces_) {
      if (&bytes != workspaces_ && bytes != 0) refuse_several_workspaces();
    }
  }

  const StorageShape* GetInputShape(size_t index) const { return shape_of(GetInputTensor(index)); }
  const StorageShape* GetRequiredInputShape(size_t index) const { return GetInputShape(index); }
  const StorageShape* GetOptionalInputShape(size_t index) const { return GetInputShape(index); }
  const StorageShape* GetOutputShape(size_t index) const { return shape_of(GetOutputDesc(index)); }
  const Tensor* GetOutputDesc(size_t index) const { return present(outputs_, index); }

  const void* GetCompileInfo() const { return info_; }
  template <class T>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(info_);
  }

  ge::graphStatus SetBlockDim(uint32_t blocks) { return call_.blocks = blocks, ge::GRAPH_SUCCESS; }
  uint32_t GetBlockDim() const { return call_.blocks; }
  ge::graphStatus SetTilingKey(uint64_t key) { return call_.tiling_key = key, ge::GRAPH_SUCCESS; }
  uint64_t GetTilingKey() const { return call_.tiling_key; }

  TilingData* GetRawTilingData() { return &data_; }
  template <class T>
  T* GetTilingData() {
    data_.SetDataSize(sizeof(T));
    return sizeof(T) <= data_.GetCapacity() ? static_cast<T*>(data_.GetData()) : nullptr;
  }

  size_t* GetWorkspaceSizes(size_t count) {
    if (count > 1) refuse_several_workspaces();
    return workspaces_;
  }

  // These say how a card should schedule the launch or divide its memory, which does not affect an A2's results.
  ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetLocalMemorySize(uint32_t) { return ge::GRAPH_SUCCESS; }
  int32_t GetDeterministic() const { return 0; }

 private:
  static const StorageShape* shape_of(const Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }
  static void refuse_several_workspaces() {
    ascendc_host_abort("it asked for several workspaces, and a kernel has one. Ask for their total.");
  }

  const std::vector<Tensor> outputs_;
  size_t workspaces_[16] = {};  // The spare ones catch a write past the first.
  TilingData data_;
  const void* info_;
};

class InferShapeContext : public ExtendedKernelContext {
 public:
  InferShapeContext(const AscendcOpDef& op, AscendcHostCall& call)
      : ExtendedKernelContext(op, call), outputs_(op.output_count) {}

  ~InferShapeContext() {
    for (size_t output = 0; output < outputs_.size(); ++output) {
      AscendcInferredTensor& inferred = call_.inferred[output];
      inferred.rank = outputs_[output].GetDimNum();
      for (size_t index = 0; index < inferred.rank; ++index) inferred.sizes[index] = outputs_[output][index];
    }
  }

  const Shape* GetInputShape(size_t index) const {
    return GetInputTensor(index) ? &GetInputTensor(index)->GetStorageShape() : nullptr;
  }
  const Shape* GetRequiredInputShape(size_t index) const { return GetInputShape(index); }
  const Shape* GetOptionalInputShape(size_t index) const { return GetInputShape(index); }
  Shape* GetOutputShape(size_t index) {
    if (index >= outputs_.size()) return nullptr;
    call_.inferred[index].has_shape = 1;
    return &outputs_[index];
  }

 private:
  std::vector<Shape> outputs_;
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  ge::DataType GetInputDataType(size_t index) const {
    return GetInputTensor(index) ? GetInputTensor(index)->GetDataType() : ge::DT_UNDEFINED;
  }
  ge::DataType GetRequiredInputDataType(size_t index) const { return GetInputDataType(index); }
  ge::DataType GetOptionalInputDataType(size_t index) const { return GetInputDataType(index); }

  ge::DataType GetOutputDataType(size_t index) const {
    const bool is_known = index < op_.output_count && call_.inferred[index].dtype != ACL_DT_UNDEFINED;
    return is_known ? static_cast<ge::DataType>(call_.inferred[index].dtype) : ge::DT_UNDEFINED;
  }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType dtype) {
    if (index >= op_.output_count) return ge::GRAPH_FAILED;
    call_.inferred[index].dtype = dtype == ge::DT_UNDEFINED ? int32_t{ACL_DT_UNDEFINED} : int32_t{dtype};
    return ge::GRAPH_SUCCESS;
  }
};

}  // namespace gert
