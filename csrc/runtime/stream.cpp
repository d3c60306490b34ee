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
  std::atomic<unsigned> next_pooled[kMaxDevices]{};
} streams;

thread_local struct {
  int device;
  int stream_ids[kMaxDevices];
} current;

}  // namespace

Stream& stream_from_id(int device, int64_t id) {
  check_device(device);
  if (id < 0 || id > kLastStreamId) {
    fail(ASCENDC_ERROR, "npu:", device, " has no stream with id ", id, ". Get one from torch.npu.Stream().");
  }
  return streams.table[device][id];
}

Stream& current_stream(int device) {
  if (device == -1) device = current.device;
  check_device(device);
  return streams.table[device][current.stream_ids[device]];
}

Stream& resolve(Stream* handle) {
  if (handle == nullptr) return streams.table[current.device][0];
  const uintptr_t offset = reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(streams.table);
  if (offset >= sizeof(streams.table) || offset % sizeof(Stream) != 0) {
    fail(ASCENDC_ERROR, handle,
         " is not a stream. Pass c10_npu::getCurrentNPUStream().stream(), or one from aclrtCreateStream.");
  }
  return *handle;
}

}  // namespace ascendc::runtime

using namespace ascendc::runtime;

int ascendc_current_device() { return current.device; }

AscendcStatus ascendc_check_device(int device) {
  return guarded([&] { check_device(device); });
}

AscendcStatus ascendc_set_device(int device) {
  return guarded([&] {
    check_device(device);
    current.device = device;
  });
}

AscendcStatus ascendc_stream_from_id(int device, int64_t id, Stream** stream) {
  return guarded([&] { *stream = &stream_from_id(device, id); });
}

AscendcStatus ascendc_stream_from_pool(int device, Stream** stream) {
  return guarded([&] {
    check_device(device);
    // Skip streams that are being captured: the caller's work on one would be recorded instead of run.
    for (int tries = 0; tries < kPooledStreams; ++tries) {
      *stream = &streams.table[device][1 + streams.next_pooled[device]++ % kPooledStreams];
      if ((*stream)->capture_id == 0) return;
    }
  });
}

AscendcStatus ascendc_current_stream(int device, Stream** stream) {
  return guarded([&] { *stream = &current_stream(device); });
}

void ascendc_set_current_stream(Stream* stream) {
  current.stream_ids[ascendc_stream_device(stream)] = ascendc_stream_id(stream);
}

AscendcStatus ascendc_check_stream(Stream* stream) {
  return guarded([&] { resolve(stream); });
}

int ascendc_stream_device(Stream* stream) { return stream ? stream->device : current.device; }
int64_t ascendc_stream_id(Stream* stream) { return stream ? stream->id : 0; }
uint64_t ascendc_stream_capture_id(Stream* stream) { return (stream ? *stream : resolve(nullptr)).capture_id; }
