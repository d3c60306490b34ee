// torch_npu's functions that allocate an op's outputs.
#pragma once

#include "../../core/npu/NPUFormat.h"
#include "CalcuOpUtil.h"

namespace at_npu::native {

struct OpPreparation {
  static at::Tensor apply_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options) {
    return at::empty(sizes, options);
  }
  static at::Tensor apply_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options, const at::Tensor&) {
    return at::empty(sizes, options);
  }
  static at::Tensor apply_tensor(const at::Tensor& model) { return at::empty(model.sizes(), model.options()); }
  static at::Tensor apply_tensor(const at::Tensor& model, c10::IntArrayRef sizes) {
    return at::empty(sizes, model.options());
  }
  static at::Tensor apply_tensor(const at::Tensor& model, const c10::TensorOptions& options) {
    return at::empty(model.sizes(), options);
  }

  static at::Tensor apply_tensor_without_format(const at::Tensor& model) { return apply_tensor(model); }
  static at::Tensor apply_tensor_without_format(const at::Tensor& model, c10::IntArrayRef sizes) {
    return apply_tensor(model, sizes);
  }
  static at::Tensor apply_tensor_without_format(c10::IntArrayRef sizes, const c10::TensorOptions& options) {
    return at::empty(sizes, options);
  }

  static at::Tensor apply_tensor_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options, int64_t format,
                                             bool keep_format = false) {
    return empty_with_format(sizes, options, format, keep_format);
  }

  static at::Tensor unsafe_empty_workspace(uint64_t bytes) {
    return at::empty({static_cast<int64_t>(bytes)}, at::device(c10::kPrivateUse1).dtype(at::kByte));
  }

  static at::Tensor copy_scalar_to_device(const c10::Scalar& number, at::ScalarType dtype) {
    return CalcuOpUtil::CopyScalarToDevice(number, dtype);
  }
  static aclDataType convert_to_acl_data_type(at::ScalarType dtype) { return CalcuOpUtil::ConvertToAclDataType(dtype); }
};

}  // namespace at_npu::native
