#include "block_scheduler.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "memory/allocator.h"
#include "crash.h"
#include "error.h"
#include "read_only_inputs.h"
#include "settings.h"

namespace ascendc::runtime {
namespace {

constexpr size_t kSeatsKept = 64;
constexpr std::chrono::milliseconds kTickPeriod{100}, kTickAgainSoon{1};

}  // namespace

struct Crew::Thread {
  ThreadSignals& signals = ThreadSignals::of_this_thread();
  Crew* running = nullptr;
  // A signal handler of the host's may launch in the middle of a launch, and then takes the seats after that one's.
  std::vector<std::unique_ptr<Seat>> seats;
  size_t seats_taken = 0;
};

// What one block needs to stand in for a core.
struct Crew::Seat {
  struct alignas(64) Line {
    uint8_t bytes[64];
  };

  explicit Seat(Thread& thread)
      : ub(new Line[settings().chip->ub_bytes / sizeof(Line) + 1]), fiber(&fiber_body, &thread) {
    core.size = sizeof(core);
    core.memory[ASCENDC_UB].start = reinterpret_cast<uint8_t*>(ub.get());
    core.memory[ASCENDC_UB].bytes = settings().chip->ub_bytes;
    std::memset(
        core.memory[ASCENDC_UB].start, 0xFF,
        core.memory[ASCENDC_UB].bytes + sizeof(Line));  // The chip's UB holds leftovers, never a convenient zero.
    core.system_workspace_bytes = settings().chip->system_workspace_bytes;
    core.fault = fault;
    core.fault_capacity = sizeof(fault);
    core.validate_access = &validate_access;
    core.signal = [](const AscendcCore*, uint64_t counter) {
      checkpoint();
      return this_thread().running->meeting_.signal(counter);
    };
    core.await = [](const AscendcCore*, uint64_t counter, uint64_t value) {
      return this_thread().running->await({counter, value});
    };
    core.pause = [](const AscendcCore*) { return this_thread().running->pause(); };
    core.checkpoint = &checkpoint;
  }

  void tell_engine(AscendcBlockEvent event) const {
    if (core.engine != nullptr) core.notify_engine(core.engine, event);
  }

  const std::unique_ptr<Line[]> ub;
  Fiber fiber;
  AscendcCore core{};
  Need need;
  bool gave_up = false, is_left_behind = false;
  char fault[2048];
};

Crew::Thread& Crew::this_thread() {
  thread_local Thread thread;
  return thread;
}

Crew::Crew(const Job& job, Meeting& meeting, int member, int team)
    : job_(job),
      meeting_(meeting),
      thread_(this_thread()),
      is_first_(member == 0),
      team_(team),
      next_block_(uint64_t{job.blocks} * member / team),
      end_block_(uint64_t{job.blocks} * (member + 1) / team),
      first_seat_(thread_.seats_taken) {}

void Crew::run() {
  try {
    if (next_block_ < end_block_) run_seats();
  } catch (const std::bad_alloc&) {
    meeting_.report({next_block_, "there is no memory for another block's stack. Launch fewer blocks.", false});
    meeting_.cancel();
  }
  for (Seat* seat : waiting_) leave_behind(*seat);

  if (auto& seats = thread_.seats; meeting_.has_fault() || seats.size() > first_seat_ + kSeatsKept) {
    const auto is_spent = [](const std::unique_ptr<Seat>& seat) { return seat->is_left_behind; };
    seats.erase(std::remove_if(seats.begin() + first_seat_, seats.end(), is_spent), seats.end());
    seats.resize(std::min(seats.size(), first_seat_ + kSeatsKept));
  }
  thread_.seats_taken = first_seat_;

  if (team_ == 1) return;
  meeting_.leave(team_);
  if (is_first_) meeting_.wait_for_team(team_, [this] { poll(); });
}

void Crew::run_seats() {
  for (Seat* seat = new_seat(); seat != nullptr;) {
    const Stop reason = resume(*seat);
    if (reason == Stop::kDone && waiting_.empty()) return;
    if (reason == Stop::kPolls) {
      poll();
      if (meeting_.is_cancelled()) return leave_behind(*seat);
      continue;
    }
    if (reason == Stop::kCrashed) {
      leave_behind(*seat);
      meeting_.report({seat->core.block_index, describe_crash(crash_, seat->fiber, job_.code), false});
      next_block_ = end_block_;
    } else if (reason != Stop::kDone) {
      waiting_.push_back(seat);
    }
    const uint32_t most_seats = reason == Stop::kPauses ? settings().chip->vector_cores : kMostResidentBlocks;
    const bool starts_another = next_block_ < end_block_ && thread_.seats_taken - first_seat_ < most_seats;
    if (is_poll_due_) poll();
    seat = meeting_.is_cancelled() ? nullptr : starts_another ? new_seat() : next_ready();
  }
}

Crew::Stop Crew::resume(Seat& seat) {
  current_ = &seat;
  thread_.running = this;
  seat.tell_engine(ASCENDC_BLOCK_RESUMES);
  home_.switch_to(seat.fiber);
  seat.tell_engine(ASCENDC_BLOCK_STOPS);
  return stop_;
}

void Crew::leave_behind(Seat& seat) {
  seat.is_left_behind = true;
  ThreadSignals::unblock();
  if (job_.read_only_inputs != nullptr) Lending::write_off();
}

void Crew::poll() {
  is_poll_due_ = false;
  const AscendcInterpreter* const host = ascendc_interpreter();
  if (is_first_ && host != nullptr && !meeting_.is_cancelled() && host->is_interrupted()) {
    meeting_.report({current_ != nullptr ? current_->core.block_index : 0, "the launch was interrupted.", false});
    meeting_.cancel();
  }
}

Crew::Seat* Crew::new_seat() {
  if (thread_.seats_taken == thread_.seats.size()) thread_.seats.push_back(std::make_unique<Seat>(thread_));
  return thread_.seats[thread_.seats_taken++].get();
}

// Null if no block waits, or the launch is cancelled.
Crew::Seat* Crew::next_ready() {
  const auto can_go_on = [this](Seat* seat) { return meeting_.is_stuck() || meeting_.is_met(seat->need); };
  while (!waiting_.empty() && !meeting_.is_cancelled()) {
    const uint64_t epoch = meeting_.epoch();
    if (const auto found = std::find_if(waiting_.begin(), waiting_.end(), can_go_on); found != waiting_.end()) {
      Seat* const ready = *found;
      waiting_.erase(found);
      return ready;
    }
    meeting_.sleep(epoch, team_, [this] { poll(); });
  }
  return nullptr;
}

// A seat serves one launch after another.
void Crew::fiber_body(void* thread) {
  while (true) {
    Crew& crew = *static_cast<Thread*>(thread)->running;
    crew.thread_.signals.set_listener(&crew);
    crew.work(*crew.current_);
    crew.thread_.signals.set_listener(nullptr);
    crew.stop_ = Stop::kDone;
    crew.current_->fiber.switch_to(crew.home_);
  }
}

void Crew::work(Seat& seat) {
  request_tick();
  AscendcCore& core = seat.core;
  core.block_count = job_.blocks;
  core.exceeds_caches = job_.exceeds_caches;
  core.operand_count = static_cast<uint32_t>(job_.operands.size());
  core.operands = job_.operands.data();
  core.read_only_inputs = job_.read_only_inputs;
  core.observer = nullptr;
  while (next_block_ < end_block_) {
    core.block_index = next_block_++;
    seat.gave_up = false;
    if (job_.entry(&core, job_.arguments) != 0) {
      meeting_.report({core.block_index, seat.fault, seat.gave_up});
      next_block_ = end_block_;
    }
    if (is_poll_due_) stop(Stop::kPolls);
  }
}

void Crew::checkpoint() {
  Fiber::require_room();
  if (Crew& crew = *this_thread().running; crew.is_poll_due_) crew.stop(Stop::kPolls);
}

// In a program with no host, Ctrl-C has its usual effect.
void Crew::request_tick() {
  if (!thread_.signals.is_tick_requested() && ascendc_interpreter() != nullptr)
    thread_.signals.request_tick(kTickPeriod);
}

const char* Crew::validate_access(const AscendcCore*, const void* address, uint64_t bytes) {
  checkpoint();
  // As on the chip, running past a tensor into its neighbour is no fault.
  if (Allocator::instance().is_mapped(address, bytes)) return nullptr;
  thread_local std::string verdict;
  verdict = text(bytes, " bytes at GM address ", address,
                 " lie outside device memory. Check SetGlobalBuffer and the offset.");
  return verdict.c_str();
}

const char* Crew::await(Need need) {
  if (job_.blocks > kMostResidentBlocks) {
    return "blocks that wait for each other must all run at once, and these are too many. Launch at most one per core.";
  }
  checkpoint();
  if (meeting_.is_met(need)) return nullptr;
  current_->need = need;
  stop(Stop::kWaits);
  current_->gave_up = !meeting_.is_met(need);
  return current_->gave_up ? "every block has finished or is waiting, so the chip would hang." : nullptr;
}

const char* Crew::pause() {
  checkpoint();
  current_->need = {};
  if (team_ > 1) std::this_thread::yield();
  stop(Stop::kPauses);
  current_->gave_up = meeting_.has_fault();
  return current_->gave_up ? "another block had a fault." : nullptr;
}

void Crew::stop(Stop reason) {
  thread_.signals.set_listener(nullptr);
  stop_ = reason;
  current_->fiber.switch_to(home_);
  thread_.signals.set_listener(this);
  request_tick();
}

void Crew::on_crash(const Crash& crash) {
  if (crash.signal == SIGSEGV && job_.read_only_inputs != nullptr && Lending::is_lent(crash.address)) {
    current_->tell_engine(ASCENDC_BLOCK_MUST_FLUSH);
    Lending::recall_for_write(crash.address);
    return;
  }
  // What another thread's launch borrows may be an output of this one.
  if (crash.signal == SIGSEGV && job_.read_only_inputs == nullptr && Lending::recall_for_write(crash.address)) return;
  crash_ = crash;
  stop(Stop::kCrashed);
}

void Crew::on_tick(const void* instruction) {
  // The first tick may have been asked for by an earlier launch, and a short launch should run to its end.
  const bool is_long = has_had_a_tick_.exchange(true);
  if (is_first_ ? is_long : meeting_.is_cancelled()) is_poll_due_ = true;
  if (is_poll_due_ && job_.code.holds(instruction)) return stop(Stop::kPolls);
  thread_.signals.request_tick(is_poll_due_ ? kTickAgainSoon : kTickPeriod);
}

}  // namespace ascendc::runtime
