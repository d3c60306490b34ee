#include "capture.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "op_call.h"
#include "checker/checker.h"
#include "error.h"
#include "fork_safe_mutex.h"
#include "kernel.h"
#include "profiler.h"

namespace ascendc::runtime {
namespace {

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

Capture* capture_of(const Stream& stream) {
  const auto found = captures.find(stream.capture_id);
  return found == captures.end() ? nullptr : &found->second;
}

// Whatever the user left undone, CUDA's capture must be able to end.
void join_on_cuda(const Stream& side, const Stream& origin) try {
  cuda::Event event;
  event.record(side);
  event.hold_back(origin);
} catch (const Error&) {  // That capture has failed already, and its end says so.
}

Capture detach(uint64_t id) {
  Capture capture = std::move(captures.extract(id).mapped());
  --running_count;
  for (auto& [stream, clock] : capture.clocks) {
    stream->capture_id = 0;
    if (cuda::is_on() && stream != capture.origin) join_on_cuda(*stream, *capture.origin);
  }
  return capture;
}

[[noreturn]] void reject_wait(const char* reason) {
  fail(ASCENDC_GRAPH_ERROR, reason,
       " makes the host wait for the device, which is not allowed while a stream is captured (error code 107027): "
       "captured work has no results until the graph is replayed. Move it outside the capture.");
}

void apply_capture_modes(int device, const char* reason) {
  if (running_count == 0) return;
  const std::lock_guard lock(mutex);
  for (const auto& [id, capture] : captures) {
    const bool is_own = capture.thread == std::this_thread::get_id();
    const bool applies =
        capture.mode == ASCENDC_CAPTURE_GLOBAL || (capture.mode == ASCENDC_CAPTURE_THREAD_LOCAL && is_own);
    if (applies && capture.origin->device == device) reject_wait(reason);
  }
}

}  // namespace

void submit(Stream& stream, std::unique_ptr<Node> node) {
  const bool is_checked = checker::is_on(), is_recorded = stream.capture_id != 0;
  if (!is_recorded) check_device_is_captured(stream, node->name.c_str());
  const ProfiledRange range(is_recorded ? nullptr : active_profiler(), *node);
  if (cuda::is_on()) node->issue(stream);
  if (cuda::is_on() && !is_recorded) return;
  if (!is_checked && !is_recorded) return node->run();

  node->op = checker::OpCall::current();
  const bool is_kernel = dynamic_cast<KernelNode*>(node.get()) != nullptr;
  if (node->op) node->op->note_node(node.get(), is_kernel, is_recorded);
  if (is_recorded) {
    node->stream_id = stream.id;
    if (is_checked) node->site = checker::script_site();  // It takes the interpreter's lock, so before ours.
    const std::lock_guard lock(mutex);
    if (Capture* capture = capture_of(stream)) {
      Recording& recording = *capture->recording;
      node->claim_memory(recording.memory);
      if (node->op && is_kernel) node->op->note_operands(node->operands);
      recording.nodes.push_back(std::move(node));
      ++capture->clocks[&stream][&stream];
      return;
    }
  }
  if (cuda::is_on()) return;
  if (!is_checked) return node->run();
  check_not_capturing(stream, node->title());
  checker::run(*node);
}

void check_device_is_captured(const Stream& stream, const char* work) {
  if (running_count == 0) return;
  const std::lock_guard lock(mutex);
  for (const auto& [id, capture] : captures) {
    if (capture.thread != std::this_thread::get_id() || capture.origin->device == stream.device) continue;
    fail(ASCENDC_GRAPH_ERROR, "A graph covers one device, and this one is captured on npu:", capture.origin->device,
         ", so ", work, " on npu:", stream.device,
         " would be missing from every replay. Capture it in a graph of its "
         "own, inside `with torch.npu.device(",
         stream.device, ")`.");
  }
}

void check_not_capturing(const Stream& stream, const std::string& work) {
  if (running_count == 0) return;
  std::unique_lock lock(mutex);
  for (const auto& [id, capture] : captures) {
    if (capture.thread != std::this_thread::get_id() || capture.mode == ASCENDC_CAPTURE_RELAXED) continue;
    const std::string site = capture.recording->site;
    lock.unlock();
    return checker::report_outside_capture(work, stream.id, site);
  }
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
      fail(ASCENDC_GRAPH_ERROR,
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

void with_recording(const Stream& stream, const std::function<void(const std::shared_ptr<Recording>&)>& action) {
  const std::lock_guard lock(mutex);
  const Capture* capture = capture_of(stream);
  action(capture != nullptr ? capture->recording : nullptr);
}

AscendcPoolId pool_for(Stream& stream) {
  if (stream.capture_id == 0) return kDefaultPool;
  const std::lock_guard lock(mutex);
  const Capture* capture = capture_of(stream);
  return capture != nullptr ? capture->recording->pool : kDefaultPool;
}

void record_event(Event& event, Stream& stream) {
  const std::lock_guard lock(mutex);
  if (cuda::is_on()) event.on_cuda.record(stream);
  Capture* const capture = capture_of(stream);
  event.time = capture != nullptr ? std::nullopt : std::optional(std::chrono::steady_clock::now());
  event.capture_id = capture != nullptr ? stream.capture_id.load() : 0;
  event.clock = capture != nullptr ? capture->clocks[&stream] : Clock();
}

void wait_event(const Event& event, Stream& stream) {
  const std::lock_guard lock(mutex);
  const auto found = captures.find(event.capture_id);
  if (found == captures.end()) {
    // A graph cannot wait for what came before its capture, nor anything for a capture that is over.
    if (cuda::is_on() && event.capture_id == 0 && stream.capture_id == 0) event.on_cuda.hold_back(stream);
    return;
  }
  if (stream.capture_id != 0 && stream.capture_id != event.capture_id) {
    fail(ASCENDC_GRAPH_ERROR, "A capturing stream cannot wait for an event of another capture. End one of them first.");
  }
  if (stream.device != found->second.origin->device) {
    fail(ASCENDC_GRAPH_ERROR, "A graph covers one device, so a stream of npu:", stream.device,
         " cannot join a capture on npu:", found->second.origin->device, ". Capture one graph per device.");
  }
  if (cuda::is_on() && stream.id == 0) {
    fail(ASCENDC_GRAPH_ERROR,
         "On the cuda engine, the default stream cannot join a capture. A backward pass does that while an earlier "
         "result, such as a loss, still leads to the same weights. Delete that result first, or use another stream.");
  }
  if (cuda::is_on()) event.on_cuda.hold_back(stream);
  stream.capture_id = event.capture_id;
  Clock& clock = found->second.clocks[&stream];
  for (const auto& [other, nodes] : event.clock) clock[other] = std::max(clock[other], nodes);
}

double elapsed_ms(const Event& start, const Event& end) {
  std::unique_lock lock(mutex);
  if (!start.time || !end.time) {
    fail(ASCENDC_GRAPH_ERROR,
         "An event recorded in a capture has no time. Record both events around replay() instead.");
  }
  if (cuda::is_on()) return lock.unlock(), start.on_cuda.milliseconds_until(end.on_cuda);
  return std::chrono::duration<double, std::milli>(*end.time - *start.time).count();
}

void synchronize_stream(Stream& stream, const char* reason) {
  if (stream.capture_id != 0) reject_wait(reason);
  apply_capture_modes(stream.device, reason);
  if (cuda::is_on()) cuda::wait_for(stream);
}

void synchronize_device(int device) {
  check_device(device);
  apply_capture_modes(device, "synchronize()");
  if (!cuda::is_on()) return;
  if (running_count == 0) return cuda::wait_for_device(device);
  cuda::wait_for_streams(device);  // CUDA would end the capture that its mode has let this pass.
}

void synchronize_event(const Event& event) {
  if (!query_event(event)) event.on_cuda.wait();
}

bool query_stream(Stream& stream) {
  if (stream.capture_id != 0) reject_wait("Stream.query()");
  return !cuda::is_on() || cuda::is_idle(stream);
}

bool query_event(const Event& event) {
  if (is_capture_running(event.capture_id)) reject_wait("Asking about a captured event");
  return !cuda::is_on() || event.capture_id != 0 || event.on_cuda.has_happened();
}

}  // namespace ascendc::runtime
