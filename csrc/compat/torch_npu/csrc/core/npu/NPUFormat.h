// torch_npu's tensor formats. Every tensor here has the plain format, ND.
#pragma once

#include <ATen/ops/empty.h>

namespace ascendc::bindings {

// A kernel would misread a tensor that claimed a tiled format, so only NCHW, NHWC, ND and "undefined" are accepted.
inline void check_format(int64_t format) {
  TORCH_CHECK(format >= -1 && format <= 2, "Tensor format ", format, " is not supported. Use ND (2).");
}

}  // namespace ascendc::bindings

namespace at_npu::native {

inline int64_t get_npu_format(const at::Tensor&) { return 2; }

inline at::Tensor npu_format_cast(const at::Tensor& tensor, int64_t format) {
  ascendc::bindings::check_format(format);
  return tensor;
}

inline at::Tensor empty_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options, int64_t format,
                                    bool /*keep_format*/ = false) {
  ascendc::bindings::check_format(format);
  return at::empty(sizes, options);
}

}  // namespace at_npu::native
