// What the blocks of one launch share: counters to wait on, and the fault to report.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "kernel.h"
#include "thread_gate.h"

namespace ascendc::runtime::host {

struct BlockFault {
  CoreId core;
  std::string description;
  bool is_consequence;  // Set if another block's fault could explain this one, as when a block gives up waiting.
};

// Holds once the counter has reached the value.
struct WaitCondition {
  uint64_t counter = 0, value = 0;
};

class LaunchSync {
 public:
  uint64_t signal(uint64_t counter) {
    const std::lock_guard lock(mutex_);
    ++epoch_;
    if (sleeping_threads_ != 0) changed_.notify_all();
    sleeping_threads_ = 0;
    return ++counters_[counter];
  }

  bool is_met(WaitCondition condition) {
    if (condition.value == 0) return true;
    const std::lock_guard lock(mutex_);
    const auto found = counters_.find(condition.counter);
    return found != counters_.end() && found->second >= condition.value;
  }

  // Changes with every signal. Read it before testing the conditions, and pass it to `sleep` if none is met.
  uint64_t epoch() const { return epoch_; }

  // Called by a thread whose blocks are all waiting. Returns after the next signal, or once no thread could give one.
  // Like `wait_for_threads`, it calls `poll` a few times a second.
  void sleep(uint64_t epoch, int thread_count, const std::function<void()>& poll) {
    std::unique_lock lock(mutex_);
    if (epoch != epoch_) return;
    ++sleeping_threads_;
    notice_deadlock(thread_count);
    wait(lock, poll, [&] { return epoch != epoch_ || is_deadlocked_ || is_cancelled_; });
  }

  // Called by a thread that has no blocks left.
  void finish_thread(int thread_count) {
    const std::lock_guard lock(mutex_);
    if (++finished_threads_ == thread_count) changed_.notify_all();
    notice_deadlock(thread_count);
  }

  // In OpenMP's own barrier no thread could notice Ctrl-C. Like that barrier, this one spins before it sleeps.
  void wait_for_threads(int thread_count, const std::function<void()>& poll) {
    using namespace std::chrono;
    const auto start = steady_clock::now();
    while (finished_threads_ != thread_count) {
      const auto waited = steady_clock::now() - start;
      if (waited > microseconds(50)) std::this_thread::yield();
      if (waited < milliseconds(2)) continue;
      std::unique_lock lock(mutex_);
      wait(lock, poll, [&] { return finished_threads_ == thread_count; });
    }
  }

  // Tells every thread to abandon its blocks.
  void cancel() {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    changed_.notify_all();
  }

  bool is_cancelled() const { return is_cancelled_; }

  bool is_deadlocked() const { return is_deadlocked_; }

  void report(BlockFault fault) {
    const std::lock_guard lock(mutex_);
    faults_.push_back(std::move(fault));
    has_fault_ = true;
  }

  bool has_fault() const { return has_fault_; }

  // Causes come first, and then the lowest core, so that the error does not depend on the number of threads.
  const std::vector<BlockFault>& sorted_faults() {
    const auto rank = [](const BlockFault& fault) { return std::pair(fault.is_consequence, fault.core.order()); };
    std::stable_sort(faults_.begin(), faults_.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
    return faults_;
  }

  ThreadGate gate;

 private:
  void notice_deadlock(int thread_count) {
    if (sleeping_threads_ == 0 || sleeping_threads_ + finished_threads_ < thread_count) return;
    is_deadlocked_ = true;
    changed_.notify_all();
  }

  template <class Condition>
  void wait(std::unique_lock<std::mutex>& lock, const std::function<void()>& poll, Condition is_over) {
    while (!changed_.wait_for(lock, std::chrono::milliseconds(100), is_over)) {
      lock.unlock();
      poll();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<uint64_t, uint64_t> counters_;
  std::atomic<uint64_t> epoch_{0};
  int sleeping_threads_ = 0;
  std::atomic<int> finished_threads_{0};
  std::atomic<bool> is_deadlocked_{false}, has_fault_{false}, is_cancelled_{false};
  std::vector<BlockFault> faults_;
};

}  // namespace ascendc::runtime::host
