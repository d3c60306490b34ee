#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "memory/allocator.h"
#include "fork_safe_mutex.h"
#include "interrupts.h"
#include "node.h"
#include "profiler.h"
#include "replay_lock.h"

namespace ascendc::runtime {
struct Recording;
}

// A handle, which does not keep its graph alive.
struct AscendcTaskGroup {
  std::weak_ptr<ascendc::runtime::Recording> recording;
  size_t index;
};

namespace ascendc::runtime {

class ExternalEventNode;

// The nodes that one stream recorded between two marks, and that an update may replace.
struct TaskGroup {
  int64_t stream_id;
  size_t first_position;
  uint64_t first_generation;
  bool is_open = true;
  std::vector<size_t> positions{};
  std::vector<AscendcAllocation> results{};  // Allocated and written inside, and still alive at the end.
  std::shared_ptr<Recording> update{};       // The newest, for its claim on memory.
};

// What a capture leaves behind. Program order respects every fork and join, so a flat list is the whole graph.
struct Recording {
  enum class State { kCapturing, kComplete, kDropped };

  Recording(int device, AscendcPoolId pool) : device(device), pool(pool), memory(device, pool) {}

  // For a reader that does not hold the replay lock.
  std::vector<std::shared_ptr<Node>> present_nodes() {
    const std::lock_guard lock(nodes_mutex);
    return nodes;
  }

  // One replay. The caller holds the replay lock.
  template <class Run>
  void for_each_node(Run run) const {
    const AscendcProfiler* const profiling = active_profiler();
    Interrupts interrupts;
    for (size_t position = 0; position < nodes.size(); ++position) {
      interrupts.poll(position);
      prefetch_after(position);
      const ProfiledRange range(profiling, *nodes[position]);
      run(*nodes[position]);
    }
  }

  // A long graph's nodes outgrow the caches, and fetching a tiny one takes longer than running it.
  void prefetch_after(size_t position) const {
    constexpr size_t kAhead = 4, kLine = 64, kNodeBytes = 6 * kLine;
    if (position + 2 * kAhead >= nodes.size()) return;
    const char* const later = reinterpret_cast<const char*>(nodes[position + 2 * kAhead].get());
    for (size_t offset = 0; offset < kNodeBytes; offset += kLine) __builtin_prefetch(later + offset);
    nodes[position + kAhead]->prefetch();
  }

  const int device;
  const AscendcPoolId pool;
  Allocator::Lease memory;
  const uint64_t first_generation = Allocator::instance().next_generation();
  std::string site;  // Where the user's script began the capture.
  std::vector<std::shared_ptr<Node>> nodes;
  std::vector<std::shared_ptr<const ExternalEventNode>> event_nodes;  // Those among the nodes.
  std::vector<TaskGroup> groups;
  std::optional<AscendcTaskGroup> replaces;  // Set if this is an update, and no graph of its own.
  std::atomic<State> state{State::kCapturing};

  // An update holds both.
  ReplayLock replay_lock;  // Two replays at once would share their temporaries.
  ForkSafeMutex nodes_mutex;
};

}  // namespace ascendc::runtime
