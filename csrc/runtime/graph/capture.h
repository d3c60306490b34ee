// The captures in progress, which record the work of their streams instead of running it.
//
// A capture belongs to streams, not threads: autograd runs a captured backward pass on a thread of its own.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "devices/device.h"
#include "recording.h"

struct AscendcEvent {
  // A vector clock: for each stream of a capture, how many of its nodes precede some point.
  using Clock = std::map<AscendcStream*, uint64_t>;

  const std::unique_ptr<ascendc::runtime::DeviceEvent> device_event;
  std::atomic<bool> has_time{false};  // Whether it was last recorded outside a capture.
  uint64_t capture_id = 0;            // Of the capture in which it was last recorded, or 0.
  Clock clock{};
};

namespace ascendc::runtime {

using Event = AscendcEvent;

// Returns the capture's id. An update of a task group is a capture too, and passes that group as `replaces`.
uint64_t begin_capture(Stream& origin, AscendcPoolId pool, AscendcCaptureMode mode, const std::string& site,
                       const std::optional<AscendcTaskGroup>& replaces = std::nullopt);
// If this is called with the wrong stream, the capture goes on. After any other error the capture is over.
std::shared_ptr<Recording> end_capture(uint64_t id, Stream& stream);
void abandon_capture(uint64_t id);
bool is_capture_running(uint64_t id);
bool is_any_capture_running();

// A lock that stops every capture from changing, and the recording that the stream adds to, or null.
std::pair<std::unique_lock<ForkSafeMutex>, std::shared_ptr<Recording>> lock_recording(const Stream& stream);

// Adds the node to the stream's recording. Returns false if another thread has just ended the capture.
bool append_to_capture(Stream& stream, const std::shared_ptr<Node>& node);

// Where this thread began a capture that forbids work outside it, if it did.
std::optional<std::string> site_of_own_capture();

// Refuses work that would run now while this thread is capturing another device, since no replay would repeat it.
void check_device_is_captured(const Stream& stream, const char* work);

// `reason` names the action that would wait. The check applies the modes of the captures running on that device.
void check_host_may_wait(int device, const char* reason);
[[noreturn]] void refuse_host_wait(const char* reason);

// Waiting for an event that was recorded in a capture makes the stream join that capture.
void record_event(Event& event, Stream& stream);
void wait_event(const Event& event, Stream& stream);

}  // namespace ascendc::runtime
