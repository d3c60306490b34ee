// The result of a capture: its nodes, its task groups and its claim on memory.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "fork_safe_mutex.h"
#include "node.h"
#include "replay_lock.h"

// A handle, which does not keep its graph alive.
struct AscendcTaskGroup {
  std::weak_ptr<ascendc::runtime::Recording> recording;
  size_t index;
};

namespace ascendc::runtime {

struct ExternalEventNode;

// The nodes that one stream recorded between ascendc_task_group_begin and its end, which an update may replace.
struct TaskGroup {
  int64_t stream_id;
  size_t first_position;
  uint64_t first_generation;
  bool is_open = true;
  std::vector<size_t> positions{};
  std::vector<AscendcAllocation> results{};  // Allocated and written inside the group, and still alive at its end.
  std::shared_ptr<Recording> update{};       // The newest update, kept for its claim on memory.
};

// Program order respects every fork and join, so a flat list is the whole graph.
struct Recording {
  enum class State { kCapturing, kComplete, kDropped };

  Recording(int device, AscendcPoolId pool) : device(device), pool(pool), memory(device, pool) {}

  // For a reader that does not hold the replay lock.
  std::vector<std::shared_ptr<Node>> copy_nodes() {
    const std::lock_guard lock(nodes_mutex);
    return nodes;
  }

  const int device;
  const AscendcPoolId pool;
  Allocator::Lease memory;
  const uint64_t first_generation = Allocator::instance().next_generation();
  std::string site;  // Where the user's script began the capture.
  std::vector<std::shared_ptr<Node>> nodes;
  std::vector<const ExternalEventNode*> event_nodes;  // A subset of `nodes`.
  std::vector<TaskGroup> groups;
  std::optional<AscendcTaskGroup> replaces;  // Set if this is the update of a task group rather than a graph.
  std::atomic<State> state{State::kCapturing};

  // An update holds both locks.
  ReplayLock replay_lock;  // Two replays at once would share their temporaries.
  ForkSafeMutex nodes_mutex;
};

// Runs a graph's nodes in order. This is the replay of a Device that has no graphs of its own.
void replay_nodes(Recording& graph, const Stream& stream);

// Goes through a graph's event nodes without running them, and fails if a replay would stop at one.
void check_waits_end(const Recording& recording);

// Refuses `work` that an update could not replace, such as "A host callback".
void check_outside_task_group(Stream& stream, const char* work);

}  // namespace ascendc::runtime
