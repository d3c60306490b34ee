// One graph's life: empty, capturing, ready to replay, and empty again after a reset.
#include <utility>

#include "capture.h"
#include "error.h"
#include "kernel.h"

using namespace ascendc::runtime;

struct AscendcGraph {
  ~AscendcGraph() { drop(); }

  void drop() {
    if (capture_id != 0) abandon_capture(std::exchange(capture_id, 0));
    if (recording) recording->state = Recording::State::kDropped;  // A replay on another thread may keep it a while.
    recording.reset();
  }

  // `caller` names the method for the error that a graph with no capture gives.
  std::shared_ptr<Recording> finished_recording(const char* caller) {
    const std::lock_guard lock(state_mutex);
    if (!recording) fail(ASCENDC_GRAPH_ERROR, "Called NPUGraph::", caller, " without a preceding successful capture.");
    return recording;
  }

  ForkSafeMutex state_mutex;
  uint64_t capture_id = 0;
  std::shared_ptr<Recording> recording;
};

AscendcPoolId ascendc_new_shared_pool() {
  static std::atomic<uint64_t> last{0};
  return {0, ++last};
}

AscendcStatus ascendc_graph_create(AscendcGraph** graph) {
  return guarded([&] { *graph = new AscendcGraph(); });
}

void ascendc_graph_destroy(AscendcGraph* graph) { delete graph; }

AscendcStatus ascendc_graph_begin(AscendcGraph* graph, Stream* handle, AscendcPoolId pool, AscendcCaptureMode mode) {
  return guarded([&] {
    const std::string site = script_site();
    const std::lock_guard lock(graph->state_mutex);
    if (graph->recording || graph->capture_id != 0) {
      fail(ASCENDC_GRAPH_ERROR, "This NPUGraph instance already owns a captured graph. Call reset() or use a new one.");
    }
    graph->capture_id = begin_capture(resolve(handle), pool, mode, site);
  });
}

AscendcStatus ascendc_graph_end(AscendcGraph* graph, Stream* handle) {
  return guarded([&] {
    auto& [state_mutex, capture_id, recording] = *graph;
    const std::lock_guard lock(state_mutex);
    if (capture_id == 0) fail(ASCENDC_GRAPH_ERROR, "Called NPUGraph::capture_end without a preceding capture_begin.");
    try {
      recording = end_capture(capture_id, resolve(handle));
      capture_id = 0;
    } catch (const Error&) {
      if (!is_capture_running(capture_id)) capture_id = 0;
      throw;
    }
    recording->state = Recording::State::kComplete;
  });
}

AscendcStatus ascendc_graph_replay(AscendcGraph* graph, Stream* handle) {
  return guarded([&] {
    const Stream& stream = resolve(handle);
    const auto recording = graph->finished_recording("replay");
    if (stream.capture_id != 0) {
      fail(ASCENDC_GRAPH_ERROR,
           "Call the original function instead: a graph cannot be replayed during NPU graph capture");
    }
    check_device_is_captured(stream, "a replay");
    Device::instance().replay(*recording, stream);
  });
}

AscendcStatus ascendc_graph_reset(AscendcGraph* graph) {
  return guarded([&] {
    const std::lock_guard lock(graph->state_mutex);
    if (graph->recording) graph->recording->replay_lock.check_not_held();
    graph->drop();
  });
}

AscendcStatus ascendc_graph_pool(AscendcGraph* graph, AscendcPoolId* pool) {
  return guarded([&] { *pool = graph->finished_recording("pool()")->pool; });
}

AscendcStatus ascendc_graph_visit(AscendcGraph* graph, void* context, void (*visit)(void*, const AscendcNode*)) {
  return guarded([&] {
    const auto recording = graph->finished_recording("explain or debug_dump");
    for (const auto& node : recording->copy_nodes()) {
      const uint32_t blocks = node->is_kernel() ? static_cast<KernelNode&>(*node).blocks : 0;
      const AscendcNode described{sizeof(described),
                                  node->name.c_str(),
                                  node->owning_op().c_str(),
                                  node->scalars.c_str(),
                                  node->site.c_str(),
                                  node->stream_id,
                                  blocks,
                                  node->operands.data(),
                                  node->operands.size(),
                                  node->task_group};
      visit(context, &described);
    }
  });
}
