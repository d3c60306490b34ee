// Devices and streams. The host engine runs work at once, in the calling thread, so there a stream is only an identity:
// it says which capture, if any, the work belongs to.
#pragma once

#include <atomic>

#include "ascendc/runtime.h"

struct AscendcStream {
  int device;
  int id;
  std::atomic<uint64_t> capture_id;    // Changed under the lock in capture.cpp.
  mutable std::atomic<void*> on_cuda;  // Made on first use.
};

namespace ascendc::runtime {

using Stream = AscendcStream;

inline constexpr int kPooledStreams = 32;
// As many again are never handed out, so that a capture on one cannot swallow another thread's work.
inline constexpr int kLastStreamId = 2 * kPooledStreams;

int current_device();
void set_device(int device);

Stream& stream_from_id(int device, int64_t id);
Stream& stream_from_pool(int device);
Stream& current_stream(int device);
void set_current_stream(Stream& stream);

// The stream behind a handle that came from outside.
Stream& resolve(Stream* handle);

}  // namespace ascendc::runtime
