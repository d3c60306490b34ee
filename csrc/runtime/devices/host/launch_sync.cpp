#include "launch_sync.h"

#include <chrono>
#include <thread>
#include <tuple>

namespace ascendc::runtime {

uint64_t Meeting::signal(uint64_t counter) {
  const std::lock_guard lock(mutex_);
  ++epoch_;
  if (sleepers_ != 0) changed_.notify_all();
  sleepers_ = 0;
  return ++counters_[counter];
}

bool Meeting::is_met(Need need) {
  if (need.value == 0) return true;
  const std::lock_guard lock(mutex_);
  const auto found = counters_.find(need.counter);
  return found != counters_.end() && found->second >= need.value;
}

template <class Condition>
void Meeting::wait(std::unique_lock<std::mutex>& lock, const std::function<void()>& poll, Condition is_over) {
  while (!changed_.wait_for(lock, std::chrono::milliseconds(100), is_over)) {
    lock.unlock();
    poll();
    lock.lock();
  }
}

void Meeting::sleep(uint64_t epoch, int team, const std::function<void()>& poll) {
  std::unique_lock lock(mutex_);
  if (epoch != epoch_) return;
  ++sleepers_;
  notice_deadlock(team);
  wait(lock, poll, [&] { return epoch != epoch_ || is_stuck_ || is_cancelled_; });
}

void Meeting::leave(int team) {
  const std::lock_guard lock(mutex_);
  if (++leavers_ == team) changed_.notify_all();
  notice_deadlock(team);
}

// OpenMP's own barrier would leave nobody to notice Ctrl-C. Like that one, this spins before it sleeps.
void Meeting::wait_for_team(int team, const std::function<void()>& poll) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (leavers_ != team) {
    const auto waited = steady_clock::now() - start;
    if (waited > microseconds(50)) std::this_thread::yield();
    if (waited < milliseconds(2)) continue;
    std::unique_lock lock(mutex_);
    wait(lock, poll, [&] { return leavers_ == team; });
  }
}

void Meeting::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_all();
}

void Meeting::notice_deadlock(int team) {
  if (sleepers_ == 0 || sleepers_ + leavers_ < team) return;
  is_stuck_ = true;
  changed_.notify_all();
}

void Meeting::report(BlockFault fault) {
  const auto rank = [](const BlockFault& it) { return std::tuple(it.is_consequence, it.block); };
  const std::lock_guard lock(mutex_);
  if (!fault_ || rank(fault) < rank(*fault_)) fault_ = std::move(fault);
  has_fault_ = true;
}

}  // namespace ascendc::runtime
