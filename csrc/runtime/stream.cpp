#include "stream.h"

#include "error.h"
#include "settings.h"

namespace ascendc::runtime {
namespace {

struct Streams {
  Streams() {
    for (int device = 0; device < kMaxDevices; ++device) {
      for (int id = 0; id <= kLastStreamId; ++id) {
        table[device][id].device = device;
        table[device][id].id = id;
      }
    }
  }

  Stream table[kMaxDevices][kLastStreamId + 1]{};
  std::atomic<unsigned> on_buffer_handed_out[kMaxDevices]{};
} streams;

thread_local struct {
  int device;
  int stream_ids[kMaxDevices];
} current;

}  // namespace

int current_device() { return current.device; }

void set_device(int device) {
  check_device(device);
  current.device = device;
}

Stream& stream_from_id(int device, int64_t id) {
  check_device(device);
  if (id < 0 || id > kLastStreamId) {
    fail(ASCENDC_ERROR, "npu:", device, " has no stream with id ", id, ". Get one from torch.npu.Stream().");
  }
  return streams.table[device][id];
}

Stream& stream_from_pool(int device) {
  check_device(device);
  // A "new" stream that is in fact part of a running capture would swallow its owner's work.
  Stream* stream = nullptr;
  for (int tries = 0; tries < kPooledStreams && (stream == nullptr || stream->capture_id != 0); ++tries) {
    stream = &streams.table[device][1 + streams.on_buffer_handed_out[device]++ % kPooledStreams];
  }
  return *stream;
}

Stream& current_stream(int device) {
  if (device == -1) device = current.device;
  check_device(device);
  return streams.table[device][current.stream_ids[device]];
}

void set_current_stream(Stream& stream) { current.stream_ids[stream.device] = stream.id; }

Stream& resolve(Stream* handle) {
  if (handle == nullptr) return streams.table[current.device][0];
  const uintptr_t offset = reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(streams.table);
  if (offset >= sizeof(streams.table) || offset % sizeof(Stream) != 0) {
    fail(ASCENDC_ERROR, handle, " is not a stream. Pass c10_npu::getCurrentNPUStream().stream().");
  }
  return *handle;
}

}  // namespace ascendc::runtime
