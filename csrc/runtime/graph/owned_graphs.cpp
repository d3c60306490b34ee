// The graphs that a program captures with no framework. The runtime owns them, and knows each by its capture's id.
#include <utility>

#include "capture.h"
#include "error.h"

using namespace ascendc::runtime;

namespace {

struct OwnedGraph {
  ~OwnedGraph() {
    if (recording) recording->state = Recording::State::kDropped;
  }

  std::shared_ptr<Recording> recording;
  std::unique_ptr<DeviceGraph> device_graph;  // It uses the recording's memory, so it is destroyed first.
};

struct OwnedGraphs {
  // Call this with the lock held.
  auto finished(uint64_t id) {
    const auto found = by_id.find(id);
    if (found == by_id.end() || found->second == nullptr) {
      fail(ASCENDC_ERROR, "This is not a graph from aclmdlRICaptureEnd, or it is already destroyed.");
    }
    return found;
  }

  ForkSafeMutex mutex;
  std::map<uint64_t, std::shared_ptr<OwnedGraph>> by_id;  // Null until the capture has ended.
};

auto& owned_graphs = *new OwnedGraphs();

}  // namespace

AscendcStatus ascendc_capture_begin(Stream* handle, AscendcCaptureMode mode) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    if (stream.id == 0) fail(ASCENDC_ERROR, "The default stream cannot be captured. Use one from aclrtCreateStream.");
    const uint64_t id = begin_capture(stream, {}, mode, script_site());
    try {
      Device::instance().begin_graph(stream);
    } catch (const Error&) {
      abandon_capture(id);
      throw;
    }
    const std::lock_guard lock(owned_graphs.mutex);
    owned_graphs.by_id[id] = nullptr;
  });
}

AscendcStatus ascendc_capture_end(Stream* handle, uint64_t* ended_id) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    const uint64_t id = stream.capture_id;
    if (const std::lock_guard lock(owned_graphs.mutex); owned_graphs.by_id.count(id) == 0) {
      fail(ASCENDC_ERROR, "This stream has no capture to end. Call aclmdlRICaptureBegin on it first.");
    }
    const auto graph = std::make_shared<OwnedGraph>();
    try {
      graph->recording = end_capture(id, stream);
    } catch (const Error&) {
      if (is_capture_running(id)) throw;
      guarded([&] { Device::instance().end_graph(stream); });  // Otherwise the device would go on capturing.
      const std::lock_guard lock(owned_graphs.mutex);
      owned_graphs.by_id.erase(id);
      throw;
    }
    graph->device_graph = Device::instance().end_graph(stream);
    graph->recording->state = Recording::State::kComplete;
    const std::lock_guard lock(owned_graphs.mutex);
    owned_graphs.by_id[id] = graph;
    *ended_id = id;
  });
}

AscendcStatus ascendc_capture_replay(uint64_t id, Stream* handle) {
  return guarded([&] {
    const Stream& stream = resolve(handle);
    std::unique_lock lock(owned_graphs.mutex);
    const auto graph = owned_graphs.finished(id)->second;
    lock.unlock();
    if (stream.capture_id != 0) {
      fail(ASCENDC_GRAPH_ERROR,
           "A graph cannot be replayed on a stream that is being captured. Launch its work again.");
    }
    if (stream.device != graph->recording->device) {
      fail(ASCENDC_ERROR, "This graph was captured on device ", graph->recording->device,
           ". Use a stream of that one.");
    }
    check_device_is_captured(stream, "a replay");
    Device::instance().replay(*graph->recording, stream);
    if (graph->device_graph) graph->device_graph->launch(stream);
  });
}

AscendcStatus ascendc_capture_destroy(uint64_t id) {
  return guarded([&] {
    std::unique_lock lock(owned_graphs.mutex);
    const auto entry = owned_graphs.by_id.extract(owned_graphs.finished(id));
    lock.unlock();  // Destroying nodes runs their owners' code.
  });
}
