#include "crew.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "fiber.h"
#include "settings.h"

namespace ascendc::runtime {
namespace {

constexpr size_t kSeatsKept = 64;

thread_local Crew* running_crew = nullptr;

}  // namespace

// What one block needs to stand in for a core.
struct Crew::Seat {
  struct alignas(64) Line {
    uint8_t bytes[64];
  };

  Seat() : ub_bytes(settings().chip->ub_bytes), ub(new Line[ub_bytes / sizeof(Line) + 1]) {
    std::memset(ub.get(), 0xFF, ub_bytes + sizeof(Line));  // The chip's UB holds leftovers, never a convenient zero.
  }

  const uint32_t ub_bytes;
  const std::unique_ptr<Line[]> ub;
  Fiber fiber;
  Need need;
  bool gave_up = false;
  char fault[2048];
};

std::vector<std::unique_ptr<Crew::Seat>>& Crew::seats() {
  thread_local std::vector<std::unique_ptr<Seat>> of_this_thread;
  return of_this_thread;
}

Crew::Crew(const Job& job, Meeting& meeting, int member, int team)
    : job_(job),
      meeting_(meeting),
      team_(team),
      next_block_(uint64_t{job.core.block_count} * member / team),
      end_block_(uint64_t{job.core.block_count} * (member + 1) / team) {}

Crew::~Crew() {
  if (seats_taken_ > kSeatsKept) seats().resize(kSeatsKept);
  if (team_ > 1) meeting_.leave(team_);
}

void Crew::run() {
  running_crew = this;
  current_ = new_seat();
  work(*current_);
  if (!waiting_.empty()) resume(next_ready());  // The last fiber to finish comes back here.
}

void Crew::work(Seat& seat) {
  while (next_block_ < end_block_) {
    AscendcCore core = job_.core;
    core.block_index = next_block_++;
    core.ub = reinterpret_cast<uint8_t*>(seat.ub.get());
    core.ub_bytes = seat.ub_bytes;
    core.fault = seat.fault;
    core.fault_capacity = sizeof(seat.fault);
    core.signal = [](const AscendcCore*, uint64_t counter) { return running_crew->meeting_.signal(counter); };
    core.await = [](const AscendcCore*, uint64_t counter, uint64_t value) {
      return running_crew->await({counter, value});
    };
    core.pause = [](const AscendcCore*) { return running_crew->pause(); };
    seat.gave_up = false;
    if (job_.entry(&core, job_.arguments) != 0) {
      meeting_.report({core.block_index, seat.fault, seat.gave_up});
      next_block_ = end_block_;
    }
  }
}

const char* Crew::await(Need need) {
  if (job_.core.block_count > kMostResidentBlocks) {
    return "blocks that wait for each other must all run at once, and these are too many. Launch at most one per core.";
  }
  if (meeting_.is_met(need)) return nullptr;
  current_->need = need;
  pass_on(kMostResidentBlocks);
  current_->gave_up = !meeting_.is_met(need);
  return current_->gave_up ? "every block has finished or is waiting, so the chip would hang." : nullptr;
}

const char* Crew::pause() {
  current_->need = {};
  if (team_ > 1) std::this_thread::yield();
  pass_on(settings().chip->vector_cores);
  current_->gave_up = meeting_.has_fault();
  return current_->gave_up ? "another block had a fault." : nullptr;
}

void Crew::pass_on(uint32_t most_seats) {
  Seat* next = nullptr;
  if (next_block_ < end_block_ && seats_taken_ < most_seats) {
    next = new_seat();
    next->fiber.start(&fiber_body);
  }
  waiting_.push_back(current_);
  resume(next != nullptr ? next : next_ready());
}

Crew::Seat* Crew::new_seat() {
  auto& all = seats();
  if (seats_taken_ == all.size()) all.push_back(std::make_unique<Seat>());
  return all[seats_taken_++].get();
}

Crew::Seat* Crew::next_ready() {
  const auto can_go_on = [this](Seat* seat) { return meeting_.is_stuck() || meeting_.is_met(seat->need); };
  while (true) {
    const uint64_t epoch = meeting_.epoch();
    if (const auto found = std::find_if(waiting_.begin(), waiting_.end(), can_go_on); found != waiting_.end()) {
      Seat* const ready = *found;
      waiting_.erase(found);
      return ready;
    }
    meeting_.sleep(epoch, team_);
  }
}

void Crew::resume(Seat* next) {
  Seat* const previous = current_;
  current_ = next;
  if (next != previous) previous->fiber.switch_to(next->fiber);
}

void Crew::fiber_body() {
  Crew& crew = *running_crew;
  crew.work(*crew.current_);
  crew.resume(crew.waiting_.empty() ? seats().front().get() : crew.next_ready());
}

}  // namespace ascendc::runtime
