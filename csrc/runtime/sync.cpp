// Events, and the host's waits. Each call applies the rules of capture, then goes to the Device, then tells observers.
#include "error.h"
#include "graph/capture.h"

using namespace ascendc::runtime;

namespace {

void notify(const SyncEvent& sync) {
  for_each_observer([&](Observer& observer) { observer.on_sync(sync); });
}

bool has_happened(const Event& event) {
  if (is_capture_running(event.capture_id)) refuse_host_wait("Asking about a captured event");
  return event.capture_id != 0 || event.device_event->has_happened();
}

}  // namespace

AscendcStatus ascendc_event_create(Event** event) {
  return guarded([&] { *event = new Event{Device::instance().new_event()}; });
}

void ascendc_event_destroy(Event* event) { delete event; }

AscendcStatus ascendc_event_record(Event* event, Stream* handle) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    record_event(*event, stream);
    notify({SyncEvent::Kind::kEventRecord, stream.device, &stream, event});
  });
}

AscendcStatus ascendc_event_wait(Event* event, Stream* handle) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    wait_event(*event, stream);
    notify({SyncEvent::Kind::kEventWait, stream.device, &stream, event});
  });
}

AscendcStatus ascendc_event_synchronize(Event* event) {
  return guarded([&] {
    if (!has_happened(*event)) event->device_event->synchronize();
    notify({SyncEvent::Kind::kHostWait, -1, nullptr, event});
  });
}

AscendcStatus ascendc_event_query(Event* event, int* is_done) {
  return guarded([&] {
    *is_done = has_happened(*event);
    if (*is_done) notify({SyncEvent::Kind::kHostWait, -1, nullptr, event});
  });
}

AscendcStatus ascendc_event_elapsed_ms(Event* start, Event* end, double* milliseconds) {
  return guarded([&] {
    if (!start->has_time || !end->has_time) {
      fail(ASCENDC_GRAPH_ERROR,
           "An event recorded in a capture has no time. Record both events around replay() instead.");
    }
    *milliseconds = start->device_event->milliseconds_until(*end->device_event);
  });
}

AscendcStatus ascendc_synchronize_stream(Stream* handle, const char* reason) {
  return guarded([&] {
    const Stream& stream = resolve(handle);
    if (stream.capture_id != 0) refuse_host_wait(reason);
    check_host_may_wait(stream.device, reason);
    Device::instance().synchronize(stream);
    notify({SyncEvent::Kind::kHostWait, stream.device, &stream});
  });
}

AscendcStatus ascendc_query_stream(Stream* handle, int* is_idle) {
  return guarded([&] {
    const Stream& stream = resolve(handle);
    if (stream.capture_id != 0) refuse_host_wait("Stream.query()");
    *is_idle = Device::instance().is_idle(stream);
    if (*is_idle) notify({SyncEvent::Kind::kHostWait, stream.device, &stream});
  });
}

AscendcStatus ascendc_synchronize_device(int device) {
  return guarded([&] {
    check_device(device);
    check_host_may_wait(device, "synchronize()");
    Device::instance().synchronize_all(device);
    notify({SyncEvent::Kind::kHostWait, device});
  });
}

AscendcStatus ascendc_record_stream(Stream* handle, const void* address) {
  return guarded(
      [&] { for_each_observer([&](Observer& observer) { observer.on_record_stream(address, resolve(handle)); }); });
}
