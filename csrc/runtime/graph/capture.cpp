#include "capture.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "error.h"
#include "fork_safe_mutex.h"

namespace ascendc::runtime {
namespace {

using Clock = Event::Clock;

struct Capture {
  Stream* origin;
  AscendcCaptureMode mode;
  std::thread::id thread;
  std::shared_ptr<Recording> recording;
  std::map<Stream*, Clock> clocks;  // Of the origin and each stream that joined.
};

ForkSafeMutex mutex;
auto& captures = *new std::map<uint64_t, Capture>();
std::atomic<size_t> running_count{0};  // Lets host waits skip the lock when nothing is being captured.
uint64_t last_id = 0;
thread_local AscendcCaptureMode thread_mode = ASCENDC_CAPTURE_GLOBAL;

Capture* capture_of(const Stream& stream) {
  const auto found = captures.find(stream.capture_id);
  return found == captures.end() ? nullptr : &found->second;
}

// A device's own capture cannot end while a side stream is unjoined, so this joins one whatever the user has done.
void join_on_device(const Stream& side, const Stream& origin) try {
  const auto event = Device::instance().new_event();
  event->record(side);
  event->make_stream_wait(origin);
} catch (const Error&) {  // The device's capture has failed already, and reports that when it ends.
}

Capture detach(uint64_t id) {
  Capture capture = std::move(captures.extract(id).mapped());
  --running_count;
  for (auto& [stream, clock] : capture.clocks) {
    stream->capture_id = 0;
    if (stream != capture.origin) join_on_device(*stream, *capture.origin);
  }
  return capture;
}

}  // namespace

void refuse_host_wait(const char* reason) {
  fail(ASCENDC_CAPTURE_REFUSED, reason,
       " makes the host wait for the device, which is not allowed while a stream is captured (error code 107027): "
       "captured work has no results until the graph is replayed. Move it outside the capture.");
}

void check_host_may_wait(int device, const char* reason) {
  if (running_count == 0) return;
  const std::lock_guard lock(mutex);
  for (const auto& [id, capture] : captures) {
    const bool is_own = capture.thread == std::this_thread::get_id();
    const AscendcCaptureMode mode = std::max(capture.mode, thread_mode);  // The more lenient of the two.
    const bool applies = mode == ASCENDC_CAPTURE_GLOBAL || (mode == ASCENDC_CAPTURE_THREAD_LOCAL && is_own);
    if (applies && capture.origin->device == device) refuse_host_wait(reason);
  }
}

bool append_to_capture(Stream& stream, const std::shared_ptr<Node>& node) {
  const std::lock_guard lock(mutex);
  Capture* const capture = capture_of(stream);
  if (capture == nullptr) return false;
  for (AscendcOperand& operand : node->operands) operand.generation = capture->recording->memory.cover(operand.address);
  node->on_recorded(*capture->recording);
  capture->recording->nodes.push_back(node);
  ++capture->clocks[&stream][&stream];
  return true;
}

void check_device_is_captured(const Stream& stream, const char* work) {
  if (running_count == 0) return;
  const std::lock_guard lock(mutex);
  for (const auto& [id, capture] : captures) {
    if (capture.thread != std::this_thread::get_id() || capture.origin->device == stream.device) continue;
    fail(ASCENDC_GRAPH_ERROR, "A graph covers one device, and this one is captured on npu:", capture.origin->device,
         ", so ", work, " on npu:", stream.device,
         " would be missing from every replay. Capture it in a graph of its own, inside `with torch.npu.device(",
         stream.device, ")`.");
  }
}

std::optional<std::string> site_of_own_capture() {
  if (running_count == 0) return std::nullopt;
  const std::lock_guard lock(mutex);
  for (const auto& [id, capture] : captures) {
    const bool is_own = capture.thread == std::this_thread::get_id();
    if (is_own && std::max(capture.mode, thread_mode) != ASCENDC_CAPTURE_RELAXED) return capture.recording->site;
  }
  return std::nullopt;
}

uint64_t begin_capture(Stream& origin, AscendcPoolId pool, AscendcCaptureMode mode, const std::string& site,
                       const std::optional<AscendcTaskGroup>& replaces) {
  if (origin.id == 0) {
    fail(ASCENDC_GRAPH_ERROR,
         "NPU graphs must be captured on a non-default stream. Use `with torch.npu.graph(g):`, which switches to one. "
         "A captured graph may be replayed on the default stream.");
  }
  const std::lock_guard lock(mutex);
  if (const Capture* running = capture_of(origin)) {
    fail(ASCENDC_GRAPH_ERROR,
         running->recording->replaces
             ? "This stream is already updating a task group. Call graph_task_update_end first."
             : "This stream is already being captured. End that capture before beginning another.");
  }
  const uint64_t id = ++last_id;
  if (pool.own == 0 && pool.shared == 0) pool.own = id;
  auto recording = std::make_shared<Recording>(origin.device, pool);
  recording->replaces = replaces;
  recording->site = site;
  captures.emplace(id, Capture{&origin, mode, std::this_thread::get_id(), std::move(recording), {{&origin, {}}}});
  ++running_count;
  return origin.capture_id = id;
}

std::shared_ptr<Recording> end_capture(uint64_t id, Stream& stream) {
  std::unique_lock lock(mutex);
  if (captures.count(id) == 0) fail(ASCENDC_GRAPH_ERROR, "Another thread has ended this capture. End it only once.");
  if (captures.at(id).origin != &stream) {
    fail(ASCENDC_GRAPH_ERROR, "Capture must end on the same stream it began on. Switch back to that stream first.");
  }
  Capture capture = detach(id);
  lock.unlock();
  Clock& seen = capture.clocks[&stream];
  for (auto& [side, clock] : capture.clocks) {
    if (seen[side] < clock[side]) {
      fail(ASCENDC_CAPTURE_REFUSED,
           "The capture model contains a stream that was not joined to the original stream (error code 107025). Call "
           "wait_stream on the capturing stream, with stream ",
           side->id, " as its argument, before the capture ends.");
    }
  }
  for (const TaskGroup& group : capture.recording->groups) {
    if (!group.is_open) continue;
    fail(ASCENDC_GRAPH_ERROR, "The capture ended while stream ", group.stream_id,
         " had an open task group, so it was dropped. Call graph_task_group_end before the capture ends.");
  }
  return std::move(capture.recording);
}

void abandon_capture(uint64_t id) {
  std::unique_lock lock(mutex);
  if (captures.count(id) == 0) return;
  const Capture capture = detach(id);
  lock.unlock();  // Destroying nodes runs their owners' code.
}

bool is_capture_running(uint64_t id) {
  const std::lock_guard lock(mutex);
  return captures.count(id) != 0;
}

bool is_any_capture_running() { return running_count != 0; }

std::pair<std::unique_lock<ForkSafeMutex>, std::shared_ptr<Recording>> lock_recording(const Stream& stream) {
  std::unique_lock lock(mutex);
  const Capture* capture = capture_of(stream);
  return {std::move(lock), capture != nullptr ? capture->recording : nullptr};
}

void record_event(Event& event, Stream& stream) {
  const std::lock_guard lock(mutex);
  event.device_event->record(stream);
  Capture* const capture = capture_of(stream);
  event.has_time = capture == nullptr;
  event.capture_id = capture != nullptr ? stream.capture_id.load() : 0;
  event.clock = capture != nullptr ? capture->clocks[&stream] : Clock();
}

void wait_event(const Event& event, Stream& stream) {
  const std::lock_guard lock(mutex);
  const auto found = captures.find(event.capture_id);
  if (found == captures.end()) {
    // A graph cannot wait for what came before its capture, and nothing can wait for a capture that is over.
    if (event.capture_id == 0 && stream.capture_id == 0) event.device_event->make_stream_wait(stream);
    return;
  }
  if (stream.capture_id != 0 && stream.capture_id != event.capture_id) {
    fail(ASCENDC_GRAPH_ERROR, "A capturing stream cannot wait for an event of another capture. End one of them first.");
  }
  if (stream.device != found->second.origin->device) {
    fail(ASCENDC_GRAPH_ERROR, "A graph covers one device, so a stream of npu:", stream.device,
         " cannot join a capture on npu:", found->second.origin->device, ". Capture one graph per device.");
  }
  if (stream.id == 0) Device::instance().require(Device::Feature::kCapturedDefaultStream);
  event.device_event->make_stream_wait(stream);
  stream.capture_id = event.capture_id;
  Clock& clock = found->second.clocks[&stream];
  for (const auto& [other, nodes] : event.clock) clock[other] = std::max(clock[other], nodes);
}

}  // namespace ascendc::runtime

AscendcCaptureMode ascendc_exchange_thread_capture_mode(AscendcCaptureMode mode) {
  return std::exchange(ascendc::runtime::thread_mode, mode);
}
