// What the blocks of one launch share: counters to wait on, and the fault to report.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace ascendc::runtime::host {

struct BlockFault {
  uint32_t block;
  std::string description;
  bool is_consequence;  // Set if another block's fault could explain this one, as when a block gives up waiting.
};

// Holds once the counter has reached the value.
struct WaitCondition {
  uint64_t counter = 0, value = 0;
};

class LaunchSync {
 public:
  uint64_t signal(uint64_t counter);
  bool is_met(WaitCondition condition);

  // Changes with every signal. Read it before testing the conditions, and pass it to `sleep` if none is met.
  uint64_t epoch() const { return epoch_; }

  // Called by a thread whose blocks are all waiting. Returns after the next signal, or once no thread could give one.
  // Like `wait_for_threads`, it calls `poll` a few times a second.
  void sleep(uint64_t epoch, int thread_count, const std::function<void()>& poll);

  // Called by a thread that has no blocks left.
  void finish_thread(int thread_count);
  void wait_for_threads(int thread_count, const std::function<void()>& poll);

  // Tells every thread to abandon its blocks.
  void cancel();
  bool is_cancelled() const { return is_cancelled_; }

  bool is_deadlocked() const { return is_deadlocked_; }

  // Keeps the fault of the lowest block, so that the error does not depend on the number of threads.
  void report(BlockFault fault);
  bool has_fault() const { return has_fault_; }
  const BlockFault& fault() const { return *fault_; }

 private:
  void notice_deadlock(int thread_count);
  template <class Condition>
  void wait(std::unique_lock<std::mutex>& lock, const std::function<void()>& poll, Condition is_over);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<uint64_t, uint64_t> counters_;
  std::atomic<uint64_t> epoch_{0};
  int sleeping_threads_ = 0;
  std::atomic<int> finished_threads_{0};
  std::atomic<bool> is_deadlocked_{false}, has_fault_{false}, is_cancelled_{false};
  std::optional<BlockFault> fault_;
};

}  // namespace ascendc::runtime::host
