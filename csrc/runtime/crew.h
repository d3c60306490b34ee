// The blocks of a launch that fall to one thread. They run one after another on the thread's own stack; only when one
// has to wait does the next get a stack and a UB of its own.
#pragma once

#include <memory>
#include <vector>

#include "ascendc/kernel_abi.h"
#include "meeting.h"

namespace ascendc::runtime {

struct Job {
  AscendcEntry entry;
  const void* arguments;
  AscendcCore core;  // What is the same for every block.
};

class Crew {
 public:
  Crew(const Job& job, Meeting& meeting, int member, int team);
  ~Crew();

  void run();

 private:
  struct Seat;

  void work(Seat& seat);
  const char* await(Need need);
  const char* pause();
  void pass_on(uint32_t most_seats);
  Seat* new_seat();
  Seat* next_ready();
  void resume(Seat* next);
  static void fiber_body();
  static std::vector<std::unique_ptr<Seat>>& seats();

  const Job& job_;
  Meeting& meeting_;
  const int team_;
  uint32_t next_block_, end_block_;
  uint32_t seats_taken_ = 0;
  Seat* current_ = nullptr;
  std::vector<Seat*> waiting_;  // The longest first.
};

}  // namespace ascendc::runtime
