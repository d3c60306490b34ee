// torch_npu's streams, over the runtime's.
#pragma once

#include <acl/acl.h>
#include <ascendc/launch_error.h>
#include <c10/core/Stream.h>

namespace c10_npu {

class NPUStream {
 public:
  explicit NPUStream(AscendcStream* stream) : stream_(stream) {}

  explicit NPUStream(c10::Stream stream) {
    ascendc::throw_if_failed(ascendc_stream_from_id(stream.device_index(), stream.id(), &stream_));
  }

  // The flag says whether to drain torch_npu's launch queue first. There is none here.
  aclrtStream stream(bool /*drain*/ = true) const { return stream_; }
  operator aclrtStream() const { return stream_; }

  c10::StreamId id() const { return ascendc_stream_id(stream_); }
  c10::DeviceIndex device_index() const { return static_cast<c10::DeviceIndex>(ascendc_stream_device(stream_)); }
  c10::Device device() const { return {c10::DeviceType::PrivateUse1, device_index()}; }
  c10::Stream unwrap() const { return c10::Stream(c10::Stream::UNSAFE, device(), id()); }
  operator c10::Stream() const { return unwrap(); }

  void synchronize() const { ascendc::throw_if_failed(ascendc_synchronize_stream(stream_, "NPUStream::synchronize")); }

  bool operator==(const NPUStream& other) const { return stream_ == other.stream_; }
  bool operator!=(const NPUStream& other) const { return stream_ != other.stream_; }

 private:
  AscendcStream* stream_ = nullptr;
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex device = -1) {
  AscendcStream* stream = nullptr;
  ascendc::throw_if_failed(ascendc_current_stream(device, &stream));
  return NPUStream(stream);
}

inline NPUStream getDefaultNPUStream(c10::DeviceIndex device = -1) {
  return NPUStream(c10::Stream(c10::Stream::DEFAULT, getCurrentNPUStream(device).device()));
}

inline NPUStream getStreamFromPool(bool /*high_priority*/ = false, c10::DeviceIndex device = -1) {
  AscendcStream* stream = nullptr;
  ascendc::throw_if_failed(ascendc_stream_from_pool(getCurrentNPUStream(device).device_index(), &stream));
  return NPUStream(stream);
}

inline void setCurrentNPUStream(NPUStream stream) {
  ascendc_set_current_stream(static_cast<AscendcStream*>(stream.stream()));
}

}  // namespace c10_npu
