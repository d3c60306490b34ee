// The launch point. All device work passes through here, so capture, observers and profiling live nowhere else.
#include <time.h>

#include "error.h"
#include "graph/capture.h"
#include "kernel.h"

namespace ascendc::runtime {
namespace {

std::atomic<const AscendcProfiler*> installed_profiler{nullptr};

// Null unless this thread is being profiled.
const AscendcProfiler* active_profiler() {
  const AscendcProfiler* const profiler = installed_profiler.load(std::memory_order_acquire);
  return profiler != nullptr && profiler->is_on() ? profiler : nullptr;
}

// Returns an object whose lifetime is one range in the framework's profile. `profiler` may be null.
auto profile(const AscendcProfiler* profiler, const Node& node) {
  using Range = std::unique_ptr<void, void (*)(void*)>;
  return profiler != nullptr ? Range(profiler->begin(node.name.c_str()), profiler->end) : Range(nullptr, nullptr);
}

RunObservers begin_run(const Stream& stream, const Recording* graph) {
  RunObservers observers;
  for_each_observer([&](Observer& observer) {
    if (auto run = observer.begin_run(stream, graph)) observers.push_back(std::move(run));
  });
  return observers;
}

void run_node(Node& node, const Stream& stream, const RunObservers& observers) {
  for (const auto& observer : observers) observer->begin_node(node);
  node.run(stream, observers);
  for (const auto& observer : observers) observer->end_node(node);
}

void run_observed(Node& node, const Stream& stream) {
  OpCall::adopt(node, /*is_captured=*/false);
  const RunObservers observers = begin_run(stream, nullptr);
  run_node(node, stream, observers);
  for (const auto& observer : observers) observer->finish();
}

void run_eagerly(Node& node, const Stream& stream) {
  check_device_is_captured(stream, node.name.c_str());
  const auto range = profile(active_profiler(), node);
  has_observers() ? run_observed(node, stream) : node.run(stream, {});
}

void capture(const std::shared_ptr<Node>& node, Stream& stream) {
  const bool is_enqueued = Device::instance().capture(*node, stream);
  OpCall::adopt(*node, /*is_captured=*/true);
  node->stream_id = stream.id;
  if (has_observers()) node->site = script_site();
  if (append_to_capture(stream, node)) {
    for_each_observer([&](Observer& observer) { observer.on_capture(*node, stream); });
  } else if (!is_enqueued) {
    run_eagerly(*node, stream);
  }
}

// Cheap enough to read for every node of a replay.
int64_t coarse_milliseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * int64_t{1000} + now.tv_nsec / 1000000;
}

// A long graph's nodes outgrow the caches, and fetching a tiny node takes longer than running it.
void prefetch_after(const std::vector<std::shared_ptr<Node>>& nodes, size_t position) {
  constexpr size_t kAhead = 4, kLine = 64, kNodeBytes = 6 * kLine;
  if (position + 2 * kAhead >= nodes.size()) return;
  const char* const later = reinterpret_cast<const char*>(nodes[position + 2 * kAhead].get());
  for (size_t offset = 0; offset < kNodeBytes; offset += kLine) __builtin_prefetch(later + offset);
  nodes[position + kAhead]->prefetch();
}

}  // namespace

void submit(Stream& stream, std::unique_ptr<Node> node) {
  stream.capture_id != 0 ? capture(std::move(node), stream) : run_eagerly(*node, stream);
}

void replay_nodes(Recording& graph, const Stream& stream) {
  const std::lock_guard lock(graph.replay_lock);
  if (!graph.event_nodes.empty()) check_waits_end(graph);
  const RunObservers observers = begin_run(stream, &graph);
  const bool is_observed = !observers.empty();
  const AscendcProfiler* const profiler = active_profiler();
  constexpr int64_t kPollMilliseconds = 100;  // How often to look for Ctrl-C.
  int64_t next_poll = coarse_milliseconds() + kPollMilliseconds;
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    if (coarse_milliseconds() >= next_poll) {
      if (is_interrupted()) fail(ASCENDC_ERROR, "The replay was interrupted after ", position, " nodes.");
      next_poll = coarse_milliseconds() + kPollMilliseconds;
    }
    prefetch_after(graph.nodes, position);
    Node& node = *graph.nodes[position];
    const auto range = profile(profiler, node);
    is_observed ? run_node(node, stream, observers) : node.run(stream, observers);
  }
  for (const auto& observer : observers) observer->finish();
}

void add_observer(Observer& observer) {
  Device::instance().require(Device::Feature::kObservers);
  for (auto& slot : observer_slots) {
    if (Observer* empty = nullptr; slot.compare_exchange_strong(empty, &observer)) {
      ++observer_count;
      return;
    }
  }
  fail(ASCENDC_ERROR, "The runtime has room for ", std::size(observer_slots), " observers. Remove one first.");
}

void remove_observer(Observer& observer) {
  for (auto& slot : observer_slots) {
    if (Observer* expected = &observer; slot.compare_exchange_strong(expected, nullptr)) --observer_count;
  }
}

}  // namespace ascendc::runtime

using namespace ascendc::runtime;

AscendcStatus ascendc_launch(Stream* handle, const AscendcLaunch* launch) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    submit(stream, std::make_unique<KernelNode>(stream.device, read_sized(launch, offsetof(AscendcLaunch, op_name))));
  });
}

AscendcStatus ascendc_check_work(Stream* handle, const char* name, const AscendcOperand* operands, size_t count) {
  return guarded([&] {
    const Stream& stream = resolve(handle);
    check_device_is_captured(stream, name);
    if (!has_observers()) return;
    Node node(stream.device, name, nullptr, operands, count);
    run_observed(node, stream);
  });
}

int ascendc_wants_to_check_work() { return has_observers() || is_any_capture_running(); }

void ascendc_set_profiler(const AscendcProfiler* profiler) { installed_profiler = profiler; }
int ascendc_is_profiling() { return active_profiler() != nullptr; }
