// The device whose memory and kernels stand behind the npu: the CPU or, on the cuda engine, CUDA.
#pragma once

#include <c10/core/StreamGuard.h>

#include <optional>

#include "common.h"

namespace ascendc::bridge {

inline bool is_on_cuda() {
  static const bool answer = ascendc_uses_cuda() != 0;
  return answer;
}

inline c10::DispatchKey backing_key() { return is_on_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU; }

inline c10::Device backing_of(c10::Device device) {
  return is_on_cuda() ? c10::Device(c10::kCUDA, device.index()) : c10::Device(c10::kCPU);
}

// torch knows a stream that it did not make by its handle.
inline c10::Stream cuda_stream_of(AscendcStream* stream) {
  void* handle = nullptr;
  check(ascendc_cuda_stream(stream, &handle));
  const c10::Device device(c10::kCUDA, ascendc_stream_device(stream));
  return c10::Stream(c10::Stream::UNSAFE, device, reinterpret_cast<c10::StreamId>(handle));
}

// While one exists, CUDA's kernels and its allocator follow the npu's current stream.
class OnBackingStream {
 public:
  explicit OnBackingStream(c10::Device device) {
    if (!is_on_cuda()) return;
    const c10::Stream wanted = cuda_stream_of(current_stream(device));
    const c10::impl::DeviceGuardImplInterface& cuda = *c10::impl::getDeviceGuardImpl(c10::kCUDA);
    if (cuda.getStream(cuda.getDevice()) != wanted) guard_.emplace(wanted);
  }

 private:
  std::optional<c10::StreamGuard> guard_;
};

}  // namespace ascendc::bridge
