#include "replay_lock.h"

#include <map>

#include "error.h"

namespace ascendc::runtime {
namespace {

ForkSafeMutex waiters_mutex;
auto& waiters = *new std::map<std::thread::id, const ReplayLock*>();

}  // namespace

void ReplayLock::lock() {
  check_not_held();
  if (!mutex_.try_lock()) wait_for_owner();
  owner_ = std::this_thread::get_id();
}

void ReplayLock::unlock() {
  owner_ = std::thread::id();
  mutex_.unlock();
}

void ReplayLock::check_not_held() const {
  if (mutex_.is_inherited() || owner_ != std::this_thread::get_id()) return;
  fail(ASCENDC_GRAPH_ERROR,
       "A host callback cannot replay, update or reset the graph that is running it. Do that after replay() returns.");
}

void ReplayLock::wait_for_owner() {
  const std::thread::id self = std::this_thread::get_id();
  std::unique_lock lock(waiters_mutex);
  // Follow the chain of owners that are themselves waiting. If it leads back to this thread, waiting would deadlock.
  for (auto next = waiters.find(owner_); next != waiters.end(); next = waiters.find(next->second->owner_)) {
    if (next->second->owner_ != self) continue;
    fail(ASCENDC_GRAPH_ERROR,
         "Host callbacks on different threads are waiting for each other's graphs, so neither replay could end. Replay "
         "and update graphs outside their callbacks.");
  }
  waiters.emplace(self, this);
  lock.unlock();
  mutex_.lock();
  lock.lock();
  waiters.erase(self);
}

}  // namespace ascendc::runtime
