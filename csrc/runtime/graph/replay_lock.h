// Keeps a graph's replays and updates apart. Host callbacks run the user's code while this lock is held, so it raises
// an error where a plain mutex would deadlock.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "error.h"
#include "fork_safe_mutex.h"

namespace ascendc::runtime {

class ReplayLock {
 public:
  void lock() {
    check_not_held();
    if (!mutex_.try_lock()) wait_for_owner();
    owner_ = std::this_thread::get_id();
  }

  void unlock() {
    owner_ = std::thread::id();
    mutex_.unlock();
  }

  // Fails if this thread is in one of the graph's own host callbacks.
  void check_not_held() const {
    if (mutex_.is_inherited() || owner_ != std::this_thread::get_id()) return;
    fail(ASCENDC_GRAPH_ERROR,
         "A host callback cannot replay, update or reset the graph that is running it. "
         "Do that after replay() returns.");
  }

 private:
  void wait_for_owner() {
    const std::thread::id self = std::this_thread::get_id();
    std::unique_lock lock(waiters_mutex_);
    // Follow the chain of owners that are themselves waiting. If it leads back to this thread, waiting would deadlock.
    for (auto next = waiters_.find(owner_); next != waiters_.end(); next = waiters_.find(next->second->owner_)) {
      if (next->second->owner_ != self) continue;
      fail(ASCENDC_GRAPH_ERROR,
           "Host callbacks on different threads are waiting for each other's graphs, so neither replay could end. "
           "Replay and update graphs outside their callbacks.");
    }
    waiters_.emplace(self, this);
    lock.unlock();
    mutex_.lock();
    lock.lock();
    waiters_.erase(self);
  }

  static inline ForkSafeMutex waiters_mutex_;
  static inline auto& waiters_ = *new std::map<std::thread::id, const ReplayLock*>();
  ForkSafeMutex mutex_;
  std::atomic<std::thread::id> owner_{std::thread::id()};
};

}  // namespace ascendc::runtime
