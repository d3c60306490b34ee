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

// Calls a function of the runtime whose last parameter receives its output, and returns that output.
template <class Output>
Output output_of(auto function, auto... arguments) {
  Output output{};
  check(function(arguments..., &output));
  return output;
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

inline void check_layout_is_supported(const at::Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.layout() == c10::kStrided && !tensor.is_quantized() && !tensor.is_nested(),
                              "The npu device has no sparse, quantized or nested tensors. Use the CPU for this op.");
}

inline AscendcStream* current_stream(c10::Device device) {
  return output_of<AscendcStream*>(ascendc_current_stream, device.index());
}

inline AscendcStream* to_runtime(const c10::Stream& stream) {
  return output_of<AscendcStream*>(ascendc_stream_from_id, npu_device(stream.device_index()).index(), stream.id());
}

inline bool is_capturing(AscendcStream* stream) { return ascendc_stream_capture_id(stream) != 0; }

// Sends a callable through the launch point, on the device's current stream. In a capture, the graph keeps it.
template <class Work>
void launch_task(c10::Device device, const char* name, Work work, c10::ArrayRef<AscendcOperand> operands = {},
                 const char* scalars = nullptr) {
  const auto run = [](void* stored) -> const char* {
    thread_local std::string error;
    try {
      (*static_cast<Work*>(stored))();
      return nullptr;
    } catch (const c10::Error& failure) {
      error = failure.what_without_backtrace();
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    return error.c_str();
  };
  const auto destroy = [](void* stored) { delete static_cast<Work*>(stored); };
  AscendcStream* const stream = current_stream(device);
  Work* const stored = new Work(std::move(work));
  const AscendcTask task{sizeof(task), name, run, destroy, stored, operands.data(), operands.size(), scalars};
  check(ascendc_launch_task(stream, &task));
}

}  // namespace ascendc::bridge
