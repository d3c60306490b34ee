#include "cores.h"

#include <pthread.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <thread>

#include "access.h"
#include "settings.h"

namespace ascendc::runtime {
namespace {

// Below this much data, waking other threads costs more than it saves.
constexpr uint64_t kTinyBytes = 128 << 10;
// From here on, a result is unlikely to be in a cache when the next op reads it.
constexpr uint64_t kStreamingBytes = 64 << 20;

std::atomic<int (*)()> thread_count_source{[] { return static_cast<int>(std::thread::hardware_concurrency()); }};

// OpenMP's threads do not survive a fork, and a child that asks for them waits for ever.
bool is_forked_child = false;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

// What one thread needs to stand in for a core.
class Workbench {
 public:
  Workbench() : ub_bytes_(settings().chip->ub_bytes), ub_(new Line[ub_bytes_ / sizeof(Line)]) {
    std::memset(ub_.get(), 0xFF, ub_bytes_);  // The chip's UB holds leftovers, never a convenient zero.
  }

  // Returns the fault's description, or nullptr.
  const char* run(AscendcEntry entry, const void* arguments, AscendcCore core, uint32_t block) {
    core.block_index = block;
    core.ub = reinterpret_cast<uint8_t*>(ub_.get());
    core.ub_bytes = ub_bytes_;
    core.fault = fault_;
    core.fault_capacity = sizeof(fault_);
    return entry(&core, arguments) == 0 ? nullptr : fault_;
  }

 private:
  struct alignas(64) Line {
    uint8_t bytes[64];
  };

  uint32_t ub_bytes_;
  std::unique_ptr<Line[]> ub_;
  char fault_[2048];
};

thread_local Workbench workbench;

}  // namespace

std::optional<BlockFault> run_blocks(AscendcEntry entry, const void* arguments, uint32_t blocks,
                                     const std::vector<AscendcOperand>& operands) {
  uint64_t bytes = 0;
  for (const AscendcOperand& operand : operands) bytes += operand.bytes;

  AscendcCore core{};
  core.block_count = blocks;
  core.system_workspace_bytes = settings().chip->system_workspace_bytes;
  core.exceeds_caches = bytes >= kStreamingBytes;
  core.operand_count = static_cast<uint32_t>(operands.size());
  core.operands = operands.data();
  core.judge_access = &judge_access;

  const int threads = bytes >= kTinyBytes && blocks > 1 && !is_forked_child ? thread_count_source.load()() : 1;
  if (threads <= 1) {
    for (uint32_t block = 0; block < blocks; ++block) {
      if (const char* fault = workbench.run(entry, arguments, core, block)) return BlockFault{block, fault};
    }
    return std::nullopt;
  }

  std::optional<BlockFault> first;
  std::mutex mutex;
#pragma omp parallel for num_threads(threads) schedule(static)
  for (uint32_t block = 0; block < blocks; ++block) {
    if (const char* fault = workbench.run(entry, arguments, core, block)) {
      const std::lock_guard lock(mutex);
      if (!first || block < first->block) first = BlockFault{block, fault};
    }
  }
  return first;
}

void set_thread_count_source(int (*source)()) { thread_count_source = source; }

}  // namespace ascendc::runtime
