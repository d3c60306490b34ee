// Small helpers over torch and the runtime, which the whole bridge uses.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/Exception.h>

#include "ascendc/runtime.h"

namespace ascendc::bridge {

inline constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;

inline void check(AscendcStatus status) {
  if (C10_LIKELY(status == ASCENDC_OK)) return;
  TORCH_CHECK_WITH(OutOfMemoryError, status != ASCENDC_OUT_OF_MEMORY, ascendc_last_error());
  if (const AscendcInterpreter* interpreter = ascendc_interpreter()) interpreter->throw_error(status);
  TORCH_CHECK(false, ascendc_last_error());
}

// Raises CaptureRefusedError. The parts name the copy or its cause, and begin the message.
template <class... Parts>
void refuse_blocking_copy(const Parts&... parts) {
  const std::string message = c10::str(
      parts...,
      " needs a blocking copy between host and device, and the current capture mode does not support this operation "
      "(error code 107030). Move the data before the capture, or copy pinned memory with non_blocking=True.");
  check(ascendc_set_error(ASCENDC_CAPTURE_REFUSED, message.c_str()));
}

// A negative index means the current device.
inline c10::Device npu_device(int index) {
  return {kNpu, static_cast<c10::DeviceIndex>(index < 0 ? ascendc_current_device() : index)};
}

inline bool is_npu(const at::Tensor& tensor) { return tensor.is_privateuseone(); }

// Whether the tensor is on the npu and its values are exactly what its memory holds, so a kernel can read them there.
inline bool is_plain(const c10::TensorImpl& tensor) {
  using Key = c10::DispatchKey;
  constexpr auto kUnusual = c10::python_ks | c10::DispatchKeySet({Key::Conjugate, Key::Negative, Key::Functionalize});
  return !tensor.key_set().has_any(kUnusual) && tensor.is_privateuseone() && tensor.has_storage() &&
         (tensor.numel() == 0 || tensor.storage().nbytes() > 0);
}

inline void check_layout_is_supported(const at::Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.layout() == c10::kStrided && !tensor.is_quantized() && !tensor.is_nested(),
                              "The npu device has no sparse, quantized or nested tensors. Use the CPU for this op.");
}

inline AscendcStream* current_stream(c10::Device device) {
  AscendcStream* stream = nullptr;
  check(ascendc_current_stream(device.index(), &stream));
  return stream;
}

inline AscendcStream* to_runtime(const c10::Stream& stream) {
  AscendcStream* found = nullptr;
  check(ascendc_stream_from_id(npu_device(stream.device_index()).index(), stream.id(), &found));
  return found;
}

inline bool is_capturing(AscendcStream* stream) { return ascendc_stream_capture_id(stream) != 0; }

}  // namespace ascendc::bridge
