// The blocks of a launch that fall to one thread. They run one after another on a fiber, so that one which crashes or
// never ends can be left behind. Only when one has to wait does the next get another fiber, and a UB of its own.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "ascendc/kernel_abi.h"
#include "code.h"
#include "fiber.h"
#include "launch_sync.h"
#include "signals.h"

namespace ascendc::runtime {

struct Job {
  AscendcEntry entry;
  const void* arguments;
  CodeRange code;  // Where the kernel can be broken into, as it holds no lock there.
  uint32_t blocks;
  const std::vector<AscendcOperand>& operands;
  bool exceeds_caches;
  AscendcReadOnlyInputs* read_only_inputs;
};

class Crew final : SignalListener {
 public:
  // Member 0 is the thread that launched. It asks the host whether the user wants the launch to stop.
  Crew(const Job& job, Meeting& meeting, int member, int team);

  void run();

  // For a block that is about to call a library. The launch may end here, if it is to stop or its stack is nearly full.
  static void checkpoint();

 private:
  struct Seat;
  struct Thread;
  enum class Stop { kDone, kWaits, kPauses, kPolls, kCrashed };

  // On the thread's own stack.
  void run_seats();
  Stop resume(Seat& seat);
  void leave_behind(Seat& seat);
  void poll();
  Seat* new_seat();
  Seat* next_ready();

  // On a fiber.
  static void fiber_body(void* thread);
  void work(Seat& seat);
  void request_tick();
  static const char* validate_access(const AscendcCore*, const void* address, uint64_t bytes);
  const char* await(Need need);
  const char* pause();
  void stop(Stop reason);
  void on_crash(const Crash& crash) override;
  void on_tick(const void* instruction) override;

  static Thread& this_thread();

  const Job& job_;
  Meeting& meeting_;
  Thread& thread_;
  const bool is_first_;
  const int team_;
  uint32_t next_block_, end_block_;
  size_t first_seat_;
  Fiber home_;
  Seat* current_ = nullptr;
  std::vector<Seat*> waiting_;  // The longest first.
  Stop stop_ = Stop::kDone;
  Crash crash_{};
  std::atomic<bool> has_had_a_tick_{false}, is_poll_due_{false};
};

}  // namespace ascendc::runtime
