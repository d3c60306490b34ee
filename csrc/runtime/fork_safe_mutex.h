// A mutex that a forked child finds unlocked: the thread that held it does not exist there.
#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <new>

namespace ascendc::runtime {

class ForkSafeMutex {
 public:
  void lock() { renewed().lock(); }
  bool try_lock() { return renewed().try_lock(); }
  void unlock() { mutex_.unlock(); }

  // Whether the mutex still has the parent's state, because this forked process has not used it yet.
  bool is_inherited() const { return forks_seen_.load(std::memory_order_acquire) != forks_; }

 private:
  std::mutex& renewed() {
    if (!is_inherited()) return mutex_;
    const std::lock_guard lock(renewing_);
    if (is_inherited()) new (&mutex_) std::mutex;
    forks_seen_.store(forks_, std::memory_order_release);
    return mutex_;
  }

  static void enter_child() {
    ++forks_;
    new (&renewing_) std::mutex;
  }

  static inline unsigned forks_ = 0;
  static inline std::mutex renewing_;
  static inline const int fork_handler_ = pthread_atfork(nullptr, nullptr, &enter_child);

  std::mutex mutex_;
  std::atomic<unsigned> forks_seen_{0};
};

}  // namespace ascendc::runtime
