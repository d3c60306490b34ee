#include "meeting.h"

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

void Meeting::sleep(uint64_t epoch, int team) {
  std::unique_lock lock(mutex_);
  if (epoch != epoch_) return;
  ++sleepers_;
  notice_deadlock(team);
  changed_.wait(lock, [&] { return epoch != epoch_ || is_stuck_; });
}

void Meeting::leave(int team) {
  const std::lock_guard lock(mutex_);
  ++leavers_;
  notice_deadlock(team);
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
