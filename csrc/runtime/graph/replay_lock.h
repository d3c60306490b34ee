// Keeps a graph's replays and updates apart. Host callbacks run the user's code while this lock is held, so it raises
// an error where a plain mutex would deadlock.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "fork_safe_mutex.h"

namespace ascendc::runtime {

class ReplayLock {
 public:
  void lock();
  void unlock();

  // Fails if this thread is in one of the graph's own host callbacks.
  void check_not_held() const;

 private:
  void wait_for_owner();

  ForkSafeMutex mutex_;
  std::atomic<std::thread::id> owner_{std::thread::id()};
};

}  // namespace ascendc::runtime
