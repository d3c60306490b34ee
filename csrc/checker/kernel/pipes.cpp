// The vector clocks of one core's pipes.
#include "pipes.h"

#include <algorithm>

#include "error.h"

namespace ascendc::checker {

using runtime::text;

PipeClock Pipes::release(pipe_t pipe) {
  PipeClock clock = known_[pipe];
  clock[pipe] = ticks_[pipe]++;
  return clock;
}

void Pipes::acquire(pipe_t pipe, const PipeClock& clock) {
  // The scalar unit issues all instructions, so once it has waited for some work, every pipe has.
  for (int waiter = 0; waiter < kPipes; ++waiter) {
    if (waiter != pipe && pipe != PIPE_S) continue;
    for (int other = 0; other < kPipes; ++other) known_[waiter][other] = std::max(known_[waiter][other], clock[other]);
  }
}

void Pipes::barrier(pipe_t pipe) {
  if (pipe != PIPE_ALL) {
    known_[pipe][pipe] = ticks_[pipe]++;
    return;
  }
  known_.fill(ticks_);
  for (uint32_t& tick : ticks_) ++tick;
}

bool Pipes::insert_flag(pipe_t earlier, pipe_t later) {
  if (!is_automatic || (earlier != PIPE_S && later != PIPE_S)) return false;
  acquire(later, release(earlier));
  return true;
}

std::string Pipes::remedy(pipe_t earlier, pipe_t later) {
  if (earlier == later) return text("Put PipeBarrier<PIPE_", kPipeNames[later], ">() between them.");
  const bool has_queue = earlier != PIPE_S && later != PIPE_S;
  return text("The event ", kPipeNames[earlier], "_", kPipeNames[later],
              " is missing: put SetFlag and WaitFlag of HardEvent::", kPipeNames[earlier], "_", kPipeNames[later],
              " between them", has_queue ? ", or pass the buffer through a queue." : ".");
}

}  // namespace ascendc::checker
