// Task groups mark some of a capture's launches as replaceable. An update is a capture of its own, whose nodes then
// take the places of the group's.
#include <algorithm>
#include <utility>

#include "capture.h"
#include "error.h"

namespace ascendc::runtime {
namespace {

using Nodes = std::vector<std::shared_ptr<Node>>;

TaskGroup* open_group_of(Recording& recording, const Stream& stream) {
  // A stream's groups do not nest, so only its last can be open.
  const auto is_on_stream = [&](const TaskGroup& group) { return group.stream_id == stream.id; };
  const auto last = std::find_if(recording.groups.rbegin(), recording.groups.rend(), is_on_stream);
  return last != recording.groups.rend() && last->is_open ? &*last : nullptr;
}

// A kernel's operands do not say how they are used, so any of them may be written.
bool may_be_written(const AscendcOperand& operand) {
  return operand.copy_to == ASCENDC_NOT_COPIED && operand.use != ASCENDC_USE_READ;
}

void note_results(TaskGroup& group, const Node& node) {
  for (const AscendcOperand& operand : node.operands) {
    if (!may_be_written(operand) || operand.generation < group.first_generation) continue;
    if (const auto live = Allocator::instance().find(operand.address, operand.generation))
      group.results.push_back(*live);
  }
}

std::shared_ptr<Recording> graph_of(const AscendcTaskGroup& handle) {
  auto graph = handle.recording.lock();
  if (!graph || graph->state == Recording::State::kDropped) {
    fail(ASCENDC_GRAPH_ERROR,
         "This task group's graph has been reset or deleted, or its capture failed. Use a handle from the capture that "
         "you replay.");
  }
  if (graph->state == Recording::State::kCapturing) {
    fail(ASCENDC_GRAPH_ERROR, "This task group's graph is still being captured. End the capture before updating it.");
  }
  return graph;
}

// The capture id of the stream's open update, or 0.
uint64_t update_id_of(Stream& stream) {
  const auto [lock, recording] = lock_recording(stream);
  return recording && recording->replaces ? stream.capture_id.load() : 0;
}

std::string names_of(const Nodes& nodes) {
  std::string names;
  for (const auto& node : nodes) names += (names.empty() ? "" : ", ") + node->name;
  return nodes.empty() ? "nothing" : "[" + names + "]";
}

void check_same_launches(const Nodes& captured, const Nodes& issued) {
  const auto has_same_name = [](const auto& a, const auto& b) { return a->name == b->name; };
  if (std::equal(captured.begin(), captured.end(), issued.begin(), issued.end(), has_same_name)) return;
  fail(ASCENDC_GRAPH_ERROR, "An update must issue the same launches as its task group, but the group has ",
       names_of(captured), " and the update issued ", names_of(issued), ". ",
       captured.empty() || issued.empty() ? "Call the op while the stream that you passed is the current one."
                                          : "Call the same op with the same dtypes and layouts, or capture again.");
}

void check_results_are_written(const TaskGroup& group, const Nodes& issued) {
  for (const AscendcAllocation& result : group.results) {
    const auto writes_result = [span = span_of(result)](const auto& node) {
      return std::any_of(node->operands.begin(), node->operands.end(), [&](const AscendcOperand& operand) {
        return may_be_written(operand) && span.holds(span_of(operand).begin);
      });
    };
    if (std::any_of(issued.begin(), issued.end(), writes_result)) continue;
    fail(ASCENDC_GRAPH_ERROR, "The task group of ", names_of(issued), " allocated a result (", result.bytes,
         " bytes at ", result.address,
         ") that this update does not write, so it would be stale in every replay. Use the op's out= form, or an op "
         "that mutates its argument, with the same tensor each time. If that tensor is only scratch memory, allocate "
         "it before the group.");
  }
}

void begin_task_group(Stream& stream) {
  Device::instance().require(Device::Feature::kTaskGroups);
  const auto [lock, recording] = lock_recording(stream);
  if (!recording) {
    fail(ASCENDC_GRAPH_ERROR, "A task group is part of a capture, but stream ", stream.id,
         " is not being captured. Inside `with torch.npu.graph(g):`, pass torch.npu.current_stream().");
  }
  if (recording->replaces || open_group_of(*recording, stream)) {
    fail(ASCENDC_GRAPH_ERROR, "Task groups cannot be nested, in each other or in an update. End the open one first.");
  }
  recording->groups.push_back({stream.id, recording->nodes.size(), Allocator::instance().next_generation()});
}

AscendcTaskGroup end_task_group(Stream& stream) {
  const auto [lock, recording] = lock_recording(stream);
  TaskGroup* const group = recording ? open_group_of(*recording, stream) : nullptr;
  if (group == nullptr) {
    fail(ASCENDC_GRAPH_ERROR, "Stream ", stream.id,
         " has no open task group. Call graph_task_group_begin first, with the same stream.");
  }
  group->is_open = false;
  const AscendcTaskGroup handle{recording, static_cast<size_t>(group - recording->groups.data())};
  for (size_t position = group->first_position; position < recording->nodes.size(); ++position) {
    Node& node = *recording->nodes[position];
    if (node.stream_id != stream.id) continue;
    node.task_group = handle.index;
    group->positions.push_back(position);
    note_results(*group, node);
  }
  return handle;
}

void begin_update(Stream& stream, const AscendcTaskGroup& group) {
  const auto graph = graph_of(group);
  graph->replay_lock.check_not_held();
  if (stream.id == 0) {
    fail(ASCENDC_GRAPH_ERROR,
         "A task group cannot be updated on the default stream. Pass a torch.npu.Stream(), and make it current.");
  }
  if (stream.device != graph->device) {
    fail(ASCENDC_GRAPH_ERROR, "This task group was captured on npu:", graph->device,
         ", but the stream is on npu:", stream.device, ". Pass a stream of the graph's device.");
  }
  // The update gets its own pool, since free blocks of the graph's pool hold other nodes' values during a replay.
  begin_capture(stream, kDefaultPool, ASCENDC_CAPTURE_THREAD_LOCAL, script_site(), group);
}

void end_update(Stream& stream) {
  const uint64_t id = update_id_of(stream);
  if (id == 0) {
    fail(ASCENDC_GRAPH_ERROR, "Stream ", stream.id,
         " has no open update. Call graph_task_update_begin first, with the same stream.");
  }
  std::shared_ptr<Recording> update = end_capture(id, stream);
  const auto graph = graph_of(*update->replaces);
  TaskGroup& group = graph->groups[update->replaces->index];
  const Nodes issued = std::move(update->nodes);
  Nodes replaced;  // These nodes, and the previous update, are destroyed after the locks are released.

  const std::lock_guard no_replay(graph->replay_lock);
  const std::lock_guard no_reader(graph->nodes_mutex);
  for (size_t position : group.positions) replaced.push_back(graph->nodes[position]);
  check_same_launches(replaced, issued);
  check_results_are_written(group, issued);
  for (size_t index = 0; index < issued.size(); ++index) {
    issued[index]->stream_id = group.stream_id;
    issued[index]->task_group = replaced[index]->task_group;
    graph->nodes[group.positions[index]] = issued[index];
  }
  std::swap(group.update, update);
}

}  // namespace

void check_outside_task_group(Stream& stream, const char* work) {
  if (stream.capture_id == 0) return;
  const auto [lock, recording] = lock_recording(stream);
  if (!recording || !(recording->replaces || open_group_of(*recording, stream))) return;
  fail(ASCENDC_GRAPH_ERROR, work, " cannot be part of a task group or of its update. Move it before or after.");
}

}  // namespace ascendc::runtime

using namespace ascendc::runtime;

AscendcStatus ascendc_task_group_begin(Stream* stream) {
  return guarded([&] { begin_task_group(resolve(stream)); });
}

AscendcStatus ascendc_task_group_end(Stream* stream, AscendcTaskGroup** group) {
  return guarded([&] { *group = new AscendcTaskGroup(end_task_group(resolve(stream))); });
}

void ascendc_task_group_destroy(AscendcTaskGroup* group) { delete group; }

AscendcStatus ascendc_check_outside_task_group(Stream* stream, const char* work) {
  return guarded([&] { check_outside_task_group(resolve(stream), work); });
}

AscendcStatus ascendc_task_update_begin(Stream* stream, const AscendcTaskGroup* group) {
  return guarded([&] { begin_update(resolve(stream), *group); });
}

AscendcStatus ascendc_task_update_end(Stream* stream) {
  return guarded([&] { end_update(resolve(stream)); });
}

AscendcStatus ascendc_task_update_abandon(Stream* stream) {
  return guarded([&] { abandon_capture(update_id_of(resolve(stream))); });
}
