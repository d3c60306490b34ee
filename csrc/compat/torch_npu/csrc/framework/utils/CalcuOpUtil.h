// torch_npu's conversions of dtypes and scalars.
#pragma once

#include <string>
#include <vector>

#include "../../core/npu/DeviceUtils.h"
#include "../../core/npu/NPUException.h"
#include "../values.h"

// Bindings rely on these names being global.
using std::string;
using std::vector;

namespace at_npu::native {

struct CalcuOpUtil {
  static aclDataType ConvertToAclDataType(at::ScalarType dtype) { return ascendc::bindings::acl_dtype(dtype); }
  static at::Tensor CopyScalarToDevice(const c10::Scalar& number, at::ScalarType dtype) {
    return ascendc::bindings::tensor_of(number, dtype);
  }
  static at::Tensor CopyTensorHostToDevice(const at::Tensor& tensor) { return tensor.to(c10::kPrivateUse1); }
  static int64_t GetTensorNpuFormat(const at::Tensor&) { return ACL_FORMAT_ND; }
};

}  // namespace at_npu::native
