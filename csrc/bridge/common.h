#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/Exception.h>

#include "ascendc/runtime.h"

namespace ascendc::bridge {

inline constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;

inline void check(AscendcStatus status) {
  if (C10_LIKELY(status == ASCENDC_OK)) return;
  TORCH_CHECK_WITH(OutOfMemoryError, status != ASCENDC_OUT_OF_MEMORY, ascendc_last_error());
  if (const AscendcHost* host = ascendc_host()) host->throw_error(status);
  TORCH_CHECK(false, ascendc_last_error());
}

inline c10::Device npu_device(int index) {
  return {kNpu, static_cast<c10::DeviceIndex>(index < 0 ? ascendc_current_device() : index)};
}

inline bool is_npu(const at::Tensor& tensor) { return tensor.is_privateuseone(); }

inline void check_layout_is_supported(const at::Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.layout() == c10::kStrided && !tensor.is_quantized() && !tensor.is_nested(),
                              "The npu device has no sparse, quantized or nested tensors. Use the CPU for this op.");
}

inline AscendcStream* current_stream(c10::Device device) {
  AscendcStream* stream = nullptr;
  check(ascendc_current_stream(device.index(), &stream));
  return stream;
}

inline bool is_capturing(AscendcStream* stream) { return ascendc_stream_capture_id(stream) != 0; }

}  // namespace ascendc::bridge
