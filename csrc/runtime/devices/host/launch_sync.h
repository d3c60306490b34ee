// What the blocks of one launch share: counters to wait on, and the first fault.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace ascendc::runtime {

// How many blocks can wait for each other. Far more than any chip has cores, so that a launch sized for a large host
// works too.
inline constexpr uint32_t kMostResidentBlocks = 1024;

struct BlockFault {
  uint32_t block;
  std::string description;
  bool is_consequence;  // The block only gave up waiting, which another's fault would explain.
};

struct Need {
  uint64_t counter = 0, value = 0;
};

class Meeting {
 public:
  uint64_t signal(uint64_t counter);
  bool is_met(Need need);

  // Changes with every signal. Read it before looking at the needs, and pass it to `sleep` if none is met.
  uint64_t epoch() const { return epoch_; }

  // For a thread whose blocks all wait. Returns after the next signal, or once no thread of the team could give one.
  // Like `wait_for_team`, it calls `poll` a few times a second.
  void sleep(uint64_t epoch, int team, const std::function<void()>& poll);

  // For a thread that has no blocks left.
  void leave(int team);
  void wait_for_team(int team, const std::function<void()>& poll);

  // Every thread is to leave its blocks where they are.
  void cancel();
  bool is_cancelled() const { return is_cancelled_; }

  bool is_stuck() const { return is_stuck_; }

  void report(BlockFault fault);
  bool has_fault() const { return has_fault_; }
  std::optional<BlockFault> take_fault() { return std::move(fault_); }

 private:
  void notice_deadlock(int team);
  template <class Condition>
  void wait(std::unique_lock<std::mutex>& lock, const std::function<void()>& poll, Condition is_over);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<uint64_t, uint64_t> counters_;
  std::atomic<uint64_t> epoch_{0};
  int sleepers_ = 0;
  std::atomic<int> leavers_{0};
  std::atomic<bool> is_stuck_{false}, has_fault_{false}, is_cancelled_{false};
  std::optional<BlockFault> fault_;
};

}  // namespace ascendc::runtime
