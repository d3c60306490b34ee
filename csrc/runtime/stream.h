// Streams, and each thread's current device and stream. A Stream is only an identity, which says what capture its work
// belongs to. A Device that queues work keeps its own queue for each stream.
#pragma once

#include <atomic>

#include "ascendc/runtime.h"

struct AscendcStream {
  int device;
  int id;
  std::atomic<uint64_t> capture_id;  // 0 outside a capture. Changed under the lock in capture.cpp.
};

namespace ascendc::runtime {

using Stream = AscendcStream;

inline constexpr int kPooledStreams = 32;
// The streams after the pooled ones are for the SDK's own captures. Users never get one of them, so such a capture
// cannot record another thread's work by accident.
inline constexpr int kLastStreamId = 2 * kPooledStreams;

Stream& stream_from_id(int device, int64_t id);
Stream& current_stream(int device);

// Validates a handle that came through the C ABI. Null means the current device's default stream.
Stream& resolve(Stream* handle);

}  // namespace ascendc::runtime
