#include "graph.h"

#include <utility>

#include "capture.h"
#include "checker/report.h"
#include "checker/checker.h"
#include "error.h"
#include "external_event.h"

using namespace ascendc::runtime;
namespace checker = ascendc::checker;

void AscendcGraph::begin(Stream& stream, AscendcPoolId pool, AscendcCaptureMode mode) {
  const std::string site = checker::script_site();
  const std::lock_guard lock(state_mutex_);
  if (recording_ || capture_id_ != 0) {
    fail(ASCENDC_GRAPH_ERROR, "This NPUGraph instance already owns a captured graph. Call reset() or use a new one.");
  }
  capture_id_ = begin_capture(stream, pool, mode, site);
}

void AscendcGraph::end(Stream& stream) {
  const std::lock_guard lock(state_mutex_);
  if (capture_id_ == 0) fail(ASCENDC_GRAPH_ERROR, "Called NPUGraph::capture_end without a preceding capture_begin.");
  try {
    recording_ = end_capture(capture_id_, stream);
    capture_id_ = 0;
  } catch (const Error&) {
    if (!is_capture_running(capture_id_)) capture_id_ = 0;
    throw;
  }
  for (const auto& node : recording_->nodes) {
    if (auto event = std::dynamic_pointer_cast<ExternalEventNode>(node)) recording_->event_nodes.push_back(event);
  }
  recording_->state = Recording::State::kComplete;
}

void AscendcGraph::replay(Stream& stream) {
  const auto held = recording("replay");
  if (stream.capture_id != 0) {
    fail(ASCENDC_GRAPH_ERROR,
         "Call the original function instead: a graph cannot be replayed during NPU graph capture");
  }
  check_device_is_captured(stream, "a replay");
  if (cuda::is_on()) return cuda::raise_any_fault();
  const std::lock_guard lock(held->replay_lock);
  if (!held->event_nodes.empty()) check_waits_end(*held);
  if (checker::is_on()) return checker::replay(*held);
  held->for_each_node([](Node& node) { node.run(); });
}

void AscendcGraph::reset() {
  const std::lock_guard lock(state_mutex_);
  if (recording_) recording_->replay_lock.check_not_held();
  drop();
}

void AscendcGraph::drop() {
  if (capture_id_ != 0) abandon_capture(std::exchange(capture_id_, 0));
  if (recording_) recording_->state = Recording::State::kDropped;  // A replay on another thread may keep it a while.
  recording_.reset();
}

std::shared_ptr<Recording> AscendcGraph::recording(const char* caller) {
  const std::lock_guard lock(state_mutex_);
  if (!recording_) fail(ASCENDC_GRAPH_ERROR, "Called NPUGraph::", caller, " without a preceding successful capture.");
  return recording_;
}
