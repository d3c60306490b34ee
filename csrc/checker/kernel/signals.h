// The flags and barriers between the cores of a launch: the order that they impose, and the rules about their use.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "ascendc/counter.h"
#include "core_clock.h"

namespace ascendc::checker {

class Signals {
 public:
  explicit Signals(Reporter& reporter) : reporter_(reporter) {}

  void signal(CoreClock& clock, const Where& where, const lang::Counter& counter, pipe_t pipe);
  void awaited(CoreClock& clock, const Where& where, const lang::Counter& counter, uint64_t value);

  // Reports flags that are still set. `enter` makes a core the one that a report names.
  void finish(const std::function<void(CoreNumber)>& enter);

 private:
  struct Signal {
    Where where;
    CoreNumber core;
    Knowledge published;
    uint32_t waits = 0;
  };

  // The signals of one counter. The n-th wait follows only the first n, however many have come.
  struct Sequence {
    lang::Counter counter;
    std::vector<Signal> signals;  // A counter that serves one round of a group has one, which joins all its arrivals.
    // For a flag of mode 2, the cores that wait, each with its epoch at every wait so far.
    std::vector<std::pair<CoreNumber, std::vector<uint32_t>>> waiters;
  };

  Sequence& sequence_of(const CoreClock& clock, const lang::Counter& counter);
  void check_block_count(const CoreClock& clock, const Where& where, const lang::Counter& counter);
  void report_pending(const Where& where, const lang::Counter& counter, const std::string& waiter);

  Reporter& reporter_;
  std::map<uint64_t, Sequence> sequences_;                // By counter.
  std::unordered_map<uint64_t, uint32_t> latest_rounds_;  // Of a flag of mode 0 or 1, by setter and flag.
};

}  // namespace ascendc::checker
