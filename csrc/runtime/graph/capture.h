// The launch point, and the captures in progress that divert it.
//
// A capture belongs to streams, not threads: autograd runs a captured backward pass on a thread of its own.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "devices/cuda/device.h"
#include "recording.h"
#include "stream.h"

namespace ascendc::runtime {

// For each stream of a capture, how many of its nodes precede some point.
using Clock = std::map<Stream*, uint64_t>;

}  // namespace ascendc::runtime

struct AscendcEvent {
  std::optional<std::chrono::steady_clock::time_point> time;  // Only if last recorded outside a capture.
  uint64_t capture_id = 0;
  ascendc::runtime::Clock clock;
  ascendc::runtime::cuda::Event on_cuda;
};

namespace ascendc::runtime {

using Event = AscendcEvent;

// Runs the node, or records it if the stream is capturing. All device work comes through here.
void submit(Stream& stream, std::unique_ptr<Node> node);

// Refuses work that would run now while this thread is capturing another device, since no replay would repeat it.
void check_device_is_captured(const Stream& stream, const char* work);

// For the checker: work that runs now, while this thread is capturing another stream, will be missing from that graph.
void check_not_capturing(const Stream& stream, const std::string& work);

// Returns the capture's id. It `replaces` a task group if it is an update.
uint64_t begin_capture(Stream& origin, AscendcPoolId pool, AscendcCaptureMode mode, const std::string& site,
                       const std::optional<AscendcTaskGroup>& replaces = std::nullopt);
// The capture goes on after a call from the wrong stream. After any other error it is over.
std::shared_ptr<Recording> end_capture(uint64_t id, Stream& stream);
void abandon_capture(uint64_t id);
bool is_capture_running(uint64_t id);
bool is_any_capture_running();

// Calls `action` with the recording that the stream adds to, or null, while nothing else can add to it.
void with_recording(const Stream& stream, const std::function<void(const std::shared_ptr<Recording>&)>& action);

AscendcPoolId pool_for(Stream& stream);

void record_event(Event& event, Stream& stream);
void wait_event(const Event& event, Stream& stream);
double elapsed_ms(const Event& start, const Event& end);

// On the host engine all work is done by the time that its launch returns, so these only enforce the rules of capture.
void synchronize_stream(Stream& stream, const char* reason);
void synchronize_device(int device);
void synchronize_event(const Event& event);
bool query_stream(Stream& stream);
bool query_event(const Event& event);

}  // namespace ascendc::runtime
