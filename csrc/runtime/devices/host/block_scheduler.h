// Runs one thread's share of a launch's blocks. They run one after another on a fiber, so that a block which crashes or
// never ends can be abandoned. Only when a block has to wait does the next get its own fiber and local memories.
// The cores of a mixed kernel's block take their turns in the same way, the cube core first.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "division_trials.h"
#include "fiber.h"
#include "kernel.h"
#include "launch_sync.h"
#include "signals.h"

namespace ascendc::runtime::host {

struct Job {
  const KernelNode& node;
  const AscendcKernel::Build& build;  // A block can be interrupted anywhere in its code, where it holds no lock.
  const void* arguments;
  bool exceeds_caches;
  AscendcReadOnlyInputs* read_only_inputs = nullptr;
};

class BlockScheduler final : SignalListener {
 public:
  // Thread 0 is the one that launched. It asks the interpreter whether the user wants the launch to stop.
  BlockScheduler(const Job& job, LaunchSync& sync, int thread_index, int thread_count)
      : job_(job),
        sync_(sync),
        is_launching_thread_(thread_index == 0),
        thread_count_(thread_count),
        next_core_(uint64_t{job.node.blocks} * thread_index / thread_count * job.build.cores()),
        end_core_(uint64_t{job.node.blocks} * (thread_index + 1) / thread_count * job.build.cores()) {}

  void run();

 private:
  struct BlockContext;
  struct Thread;
  enum class Stop { kDone, kWaits, kPauses, kPolls, kCrashed, kDivides, kEndsTrial, kFailsTrial };

  // These run on the thread's own stack.
  void run_contexts();
  Stop resume(BlockContext& context);
  void abandon(BlockContext& context);
  void poll();
  CoreId next_core() const;
  const LoadedCode& code_of(const BlockContext& context) const;
  BlockContext* next_to_run(Stop reason);
  BlockContext* new_context();
  BlockContext* next_ready();
  std::string explain_crash(const BlockContext& context) const;
  // In block_trials.cpp, as `divide` is. Each returns an error, after which the block cannot go on.
  std::optional<std::string> run_trials(BlockContext& context);
  std::optional<std::string> run_trial(BlockContext& context);

  // These run on a block's fiber.
  static void fiber_body(void* thread);
  void run_blocks(BlockContext& context);
  void request_tick();
  // Called before a block enters a library. The block ends here if the launch is cancelled or its stack is nearly full.
  static void checkpoint();
  static const char* validate_access(const AscendcCore*, const void* address, uint64_t bytes);
  uint64_t divide(AscendcCore& core, const AscendcDivision& division);
  uint64_t signal(uint64_t counter);
  const char* await(WaitCondition condition);
  const char* pause();
  void stop(Stop reason);
  void on_crash(const Crash& crash) override;
  void on_tick(const void* instruction) override;

  static Thread& this_thread();
  static BlockScheduler& running();

  const Job& job_;
  LaunchSync& sync_;
  Thread& thread_ = this_thread();
  const bool is_launching_thread_;
  const int thread_count_;
  uint32_t next_core_, end_core_;  // These count every core of every block.
  size_t first_context_ = 0;
  Fiber thread_fiber_;
  BlockContext* current_ = nullptr;
  std::vector<BlockContext*> waiting_;  // The longest wait first.
  std::vector<BlockContext*> idle_;     // Each has finished, and the next core was of the other kind.
  Stop stop_ = Stop::kDone;
  Crash crash_{};
  AscendcDivision division_{};        // The one at which the block has stopped.
  DivisionTrials* trials_ = nullptr;  // Set while the current block is in its trials.
  std::atomic<bool> has_had_a_tick_{false}, is_poll_due_{false};
};

}  // namespace ascendc::runtime::host
