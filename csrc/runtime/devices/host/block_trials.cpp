// BlockScheduler: runs the trials of division_trials.h, by rewinding a block's stack and local memories.
#include <cstring>

#include "block_context.h"
#include "error.h"

namespace ascendc::runtime::host {
namespace {

// A trial runs alone, so it never ends if the block polls for what another block writes.
constexpr std::chrono::seconds kPatience{10};

}  // namespace

// The first call stops the block. It then returns once for each trial, and a last time for the real run.
uint64_t BlockScheduler::divide(AscendcCore& core, const AscendcDivision& division) {
  static constexpr AscendcTrial kTrial{
      [](const char* printed) { running().trials_->on_print(printed); },
      [](int status) { running().stop(status == 0 ? Stop::kEndsTrial : Stop::kFailsTrial); },
  };
  checkpoint();
  if (trials_ == nullptr && !current_->has_passed_trials) {
    division_ = division;
    stop(Stop::kDivides);
  }
  if (trials_ == nullptr) return 0;
  // This is the engine's copy, which is rewound with the stack. With no operands, every access to GM is reported.
  core.trial = &kTrial, core.observer = nullptr, core.operand_count = 0;
  return trials_->placeholder_for(division);
}

std::optional<std::string> BlockScheduler::run_trials(BlockContext& context) {
  std::optional<std::string> error;
  try {
    if (sync_.gate.close(kPatience)) {
      DivisionTrials trials(job_.node.operands, division_);
      const Fiber::Snapshot stack = context.fiber.snapshot();
      std::string memories[ASCENDC_LOCAL_SPACES];
      for (int space = 0; space < ASCENDC_LOCAL_SPACES; ++space) {
        const auto [start, bytes] = context.core.memory[space];
        memories[space].assign(start, start + bytes);
      }
      trials_ = &trials;
      error = trials.judge([&]() -> std::optional<std::string> {
        if (auto failure = run_trial(context)) return failure;
        context.fiber.rewind(stack);
        for (int space = 0; space < ASCENDC_LOCAL_SPACES; ++space) {
          memories[space].copy(reinterpret_cast<char*>(context.core.memory[space].start), memories[space].size());
        }
        return std::nullopt;
      });
    } else {
      error = DivisionTrials::describe(division_, "");
    }
  } catch (const std::bad_alloc&) {
    error = DivisionTrials::describe(division_, ", and there is no memory to test whether the result is used");
  }
  trials_ = nullptr;
  sync_.gate.open();
  context.has_passed_trials = true;
  return error;
}

std::optional<std::string> BlockScheduler::run_trial(BlockContext& context) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (Stop reason; (reason = resume(context)) != Stop::kEndsTrial;) {
    if (reason == Stop::kFailsTrial) return context.fault;
    if (reason == Stop::kCrashed) return explain_crash(context);
    poll();
    if (sync_.is_cancelled()) return "the launch was interrupted.";
    if (std::chrono::steady_clock::now() > deadline) {
      return text("on its own, it does not end within ", kPatience.count(), " seconds.");
    }
  }
  return std::nullopt;
}

}  // namespace ascendc::runtime::host
