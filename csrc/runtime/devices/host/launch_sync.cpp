#include "launch_sync.h"

#include <chrono>
#include <thread>
#include <tuple>

namespace ascendc::runtime::host {

uint64_t LaunchSync::signal(uint64_t counter) {
  const std::lock_guard lock(mutex_);
  ++epoch_;
  if (sleeping_threads_ != 0) changed_.notify_all();
  sleeping_threads_ = 0;
  return ++counters_[counter];
}

bool LaunchSync::is_met(WaitCondition condition) {
  if (condition.value == 0) return true;
  const std::lock_guard lock(mutex_);
  const auto found = counters_.find(condition.counter);
  return found != counters_.end() && found->second >= condition.value;
}

template <class Condition>
void LaunchSync::wait(std::unique_lock<std::mutex>& lock, const std::function<void()>& poll, Condition is_over) {
  while (!changed_.wait_for(lock, std::chrono::milliseconds(100), is_over)) {
    lock.unlock();
    poll();
    lock.lock();
  }
}

void LaunchSync::sleep(uint64_t epoch, int thread_count, const std::function<void()>& poll) {
  std::unique_lock lock(mutex_);
  if (epoch != epoch_) return;
  ++sleeping_threads_;
  notice_deadlock(thread_count);
  wait(lock, poll, [&] { return epoch != epoch_ || is_deadlocked_ || is_cancelled_; });
}

void LaunchSync::finish_thread(int thread_count) {
  const std::lock_guard lock(mutex_);
  if (++finished_threads_ == thread_count) changed_.notify_all();
  notice_deadlock(thread_count);
}

// In OpenMP's own barrier no thread could notice Ctrl-C. Like that barrier, this one spins before it sleeps.
void LaunchSync::wait_for_threads(int thread_count, const std::function<void()>& poll) {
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

void LaunchSync::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_all();
}

void LaunchSync::notice_deadlock(int thread_count) {
  if (sleeping_threads_ == 0 || sleeping_threads_ + finished_threads_ < thread_count) return;
  is_deadlocked_ = true;
  changed_.notify_all();
}

void LaunchSync::report(BlockFault fault) {
  const auto rank = [](const BlockFault& candidate) { return std::tuple(candidate.is_consequence, candidate.block); };
  const std::lock_guard lock(mutex_);
  if (!fault_ || rank(fault) < rank(*fault_)) fault_ = std::move(fault);
  has_fault_ = true;
}

}  // namespace ascendc::runtime::host
