#include "block_scheduler.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "block_context.h"
#include "crash.h"
#include "error.h"
#include "read_only_inputs.h"
#include "settings.h"

namespace ascendc::runtime::host {
namespace {

constexpr size_t kContextsKept = 64;
constexpr std::chrono::milliseconds kTickPeriod{100}, kTickAgainSoon{1};

}  // namespace

struct BlockScheduler::Thread {
  ThreadSignals& signals = ThreadSignals::of_this_thread();
  BlockScheduler* running = nullptr;
  // Reused from launch to launch. One of the interpreter's signal handlers may launch in the middle of another launch,
  // and then takes the contexts after those in use.
  std::vector<std::unique_ptr<BlockContext>> contexts;
  size_t contexts_in_use = 0;
};

BlockScheduler::BlockContext::BlockContext(Thread& thread, AscendcCoreKind kind) : fiber(&fiber_body, &thread) {
  core.size = sizeof(core);
  core.kind = kind;
  for (int space = 0; space < ASCENDC_LOCAL_SPACES; ++space) {
    const uint32_t bytes = settings().chip->cores[kind].bytes[space];
    if (bytes != 0) core.memory[space] = {memories[space].emplace(bytes).start(), bytes};
  }
  core.system_workspace_bytes = settings().chip->system_workspace_bytes;
  core.fault = fault;
  core.fault_capacity = sizeof(fault);
  core.validate_access = &validate_access;
  core.signal = [](const AscendcCore*, uint64_t counter) { return running().signal(counter); };
  core.await = [](const AscendcCore*, uint64_t counter, uint64_t value) { return running().await({counter, value}); };
  core.pause = [](const AscendcCore*) { return running().pause(); };
  core.checkpoint = &checkpoint;
  core.divide = [](AscendcCore* own, const AscendcDivision* division) { return running().divide(*own, *division); };
}

BlockScheduler& BlockScheduler::running() { return *this_thread().running; }

BlockScheduler::Thread& BlockScheduler::this_thread() {
  thread_local Thread thread;
  return thread;
}

void BlockScheduler::run() {
  first_context_ = thread_.contexts_in_use;
  try {
    if (next_block_ < end_block_) run_contexts();
  } catch (const std::bad_alloc&) {
    sync_.report({next_block_, "there is no memory for another block's stack. Launch fewer blocks.", false});
    sync_.cancel();
  }
  for (BlockContext* context : waiting_) abandon(*context);

  if (auto& contexts = thread_.contexts; sync_.has_fault() || contexts.size() > first_context_ + kContextsKept) {
    const auto is_abandoned = [](const std::unique_ptr<BlockContext>& context) { return context->is_abandoned; };
    contexts.erase(std::remove_if(contexts.begin() + first_context_, contexts.end(), is_abandoned), contexts.end());
    contexts.resize(std::min(contexts.size(), first_context_ + kContextsKept));
  }
  thread_.contexts_in_use = first_context_;

  if (thread_count_ == 1) return;
  sync_.finish_thread(thread_count_);
  if (is_launching_thread_) sync_.wait_for_threads(thread_count_, [this] { poll(); });
}

void BlockScheduler::run_contexts() {
  for (BlockContext* context = new_context(); context != nullptr;) {
    const Stop reason = resume(*context);
    if (reason == Stop::kDone && waiting_.empty()) return;
    if (reason == Stop::kPolls) {
      poll();
      if (sync_.is_cancelled()) return abandon(*context);
      continue;
    }
    std::optional<std::string> error;
    if (reason == Stop::kDivides && !(error = run_trials(*context))) continue;
    if (reason == Stop::kCrashed || error) {
      abandon(*context);
      sync_.report({context->core.block_index, error ? *error : explain_crash(*context), false});
      next_block_ = end_block_;
    } else if (reason != Stop::kDone) {
      waiting_.push_back(context);
    }
    // Blocks that only poll need no more fibers than the chip has cores. Blocks that wait must all get to start.
    const uint32_t max_contexts =
        reason == Stop::kPauses ? settings().chip->cores[job_.node.core_kind].count : kMaxResidentBlocks;
    const bool starts_another = next_block_ < end_block_ && thread_.contexts_in_use - first_context_ < max_contexts;
    if (is_poll_due_) poll();
    context = sync_.is_cancelled() ? nullptr : starts_another ? new_context() : next_ready();
  }
}

BlockScheduler::Stop BlockScheduler::resume(BlockContext& context) {
  const bool is_gated = thread_count_ > 1 && trials_ == nullptr;
  if (is_gated) sync_.gate.enter();
  current_ = &context;
  thread_.running = this;
  context.notify_engine(ASCENDC_BLOCK_RESUMES);
  thread_fiber_.switch_to(context.fiber);
  context.notify_engine(ASCENDC_BLOCK_STOPS);
  if (is_gated) sync_.gate.leave();
  return stop_;
}

std::string BlockScheduler::explain_crash(const BlockContext& context) const {
  const auto& ub = context.memories[ASCENDC_UB];
  return describe_crash(crash_, context.fiber, job_.entry.code, ub && ub->is_past_end(crash_.address));
}

void BlockScheduler::abandon(BlockContext& context) {
  context.is_abandoned = true;
  ThreadSignals::unblock();
  if (job_.read_only_inputs != nullptr) ReadOnlyInputs::note_abandoned_block();
}

void BlockScheduler::poll() {
  is_poll_due_ = false;
  if (is_launching_thread_ && !sync_.is_cancelled() && is_interrupted()) {
    sync_.report({current_ != nullptr ? current_->core.block_index : 0, "the launch was interrupted.", false});
    sync_.cancel();
  }
}

BlockScheduler::BlockContext* BlockScheduler::new_context() {
  const AscendcCoreKind kind = job_.node.core_kind;
  const auto next = thread_.contexts.begin() + thread_.contexts_in_use;
  if (next == thread_.contexts.end() || (*next)->core.kind != kind)
    thread_.contexts.insert(next, std::make_unique<BlockContext>(thread_, kind));
  return thread_.contexts[thread_.contexts_in_use++].get();
}

// Sleeps until a waiting block can go on. Returns null if no block is waiting, or if the launch is cancelled.
BlockScheduler::BlockContext* BlockScheduler::next_ready() {
  const auto can_go_on = [this](BlockContext* context) {
    return sync_.is_deadlocked() || sync_.is_met(context->condition);
  };
  while (!waiting_.empty() && !sync_.is_cancelled()) {
    const uint64_t epoch = sync_.epoch();
    if (const auto found = std::find_if(waiting_.begin(), waiting_.end(), can_go_on); found != waiting_.end()) {
      BlockContext* const ready = *found;
      waiting_.erase(found);
      return ready;
    }
    sync_.sleep(epoch, thread_count_, [this] { poll(); });
  }
  return nullptr;
}

// Never returns, because a context serves one launch after another.
void BlockScheduler::fiber_body(void* thread) {
  while (true) {
    BlockScheduler& scheduler = *static_cast<Thread*>(thread)->running;
    scheduler.thread_.signals.set_listener(&scheduler);
    scheduler.run_blocks(*scheduler.current_);
    scheduler.thread_.signals.set_listener(nullptr);
    scheduler.stop_ = Stop::kDone;
    scheduler.current_->fiber.switch_to(scheduler.thread_fiber_);
  }
}

void BlockScheduler::run_blocks(BlockContext& context) {
  request_tick();
  AscendcCore& core = context.core;
  core.block_count = job_.node.blocks;
  core.exceeds_caches = job_.exceeds_caches;
  core.operand_count = static_cast<uint32_t>(job_.node.operands.size());
  core.operands = job_.node.operands.data();
  core.read_only_inputs = job_.read_only_inputs;
  core.observer = nullptr;
  while (next_block_ < end_block_) {
    core.block_index = next_block_++;
    context.gave_up = context.has_passed_trials = false;
    if (job_.entry.function(&core, job_.arguments) != 0) {
      sync_.report({core.block_index, context.fault, context.gave_up});
      next_block_ = end_block_;
    }
    if (is_poll_due_) stop(Stop::kPolls);
  }
}

void BlockScheduler::checkpoint() {
  Fiber::require_room();
  if (BlockScheduler& scheduler = *this_thread().running; scheduler.is_poll_due_) scheduler.stop(Stop::kPolls);
}

// A program with no interpreter needs no ticks: there, Ctrl-C ends the process as usual.
void BlockScheduler::request_tick() {
  if (!thread_.signals.is_tick_requested() && ascendc_interpreter() != nullptr)
    thread_.signals.request_tick(kTickPeriod);
}

const char* BlockScheduler::validate_access(const AscendcCore*, const void* address, uint64_t bytes) {
  checkpoint();
  // As on the chip, running past a tensor into its neighbour is no fault.
  DivisionTrials* const trials = running().trials_;
  if ((trials != nullptr && trials->is_saved(address, bytes)) || Allocator::instance().is_mapped(address, bytes)) {
    return trials == nullptr || trials->on_access(address, bytes) ? nullptr
                                                                  : "this trial has accessed more than the first.";
  }
  thread_local std::string error;
  error = text(bytes, " bytes at GM address ", address,
               " lie outside device memory. Check SetGlobalBuffer and the offset.");
  return error.c_str();
}

uint64_t BlockScheduler::signal(uint64_t counter) {
  checkpoint();
  if (trials_ == nullptr) return sync_.signal(counter);
  trials_->on_signal(counter);
  return 1;
}

const char* BlockScheduler::await(WaitCondition condition) {
  if (trials_ != nullptr) return nullptr;
  current_->has_passed_trials = false;
  if (job_.node.blocks > kMaxResidentBlocks) {
    return "blocks that wait for each other must all run at once, and these are too many. Launch at most one per core.";
  }
  checkpoint();
  if (sync_.is_met(condition)) return nullptr;
  current_->condition = condition;
  stop(Stop::kWaits);
  current_->gave_up = !sync_.is_met(condition);
  return current_->gave_up ? "every block has finished or is waiting, so the chip would hang." : nullptr;
}

const char* BlockScheduler::pause() {
  checkpoint();
  current_->condition = {};
  if (thread_count_ > 1) std::this_thread::yield();
  stop(Stop::kPauses);
  current_->gave_up = sync_.has_fault();
  return current_->gave_up ? "another block had a fault." : nullptr;
}

void BlockScheduler::stop(Stop reason) {
  thread_.signals.set_listener(nullptr);
  stop_ = reason;
  current_->fiber.switch_to(thread_fiber_);
  thread_.signals.set_listener(this);
  request_tick();
}

void BlockScheduler::on_crash(const Crash& crash) {
  if (crash.signal == SIGSEGV && job_.read_only_inputs != nullptr && ReadOnlyInputs::contains(crash.address)) {
    current_->notify_engine(ASCENDC_BLOCK_MUST_FLUSH);
    ReadOnlyInputs::unprotect_for_write(crash.address);
    return;
  }
  // This launch's output may be a read-only input of another thread's launch.
  if (crash.signal == SIGSEGV && job_.read_only_inputs == nullptr && ReadOnlyInputs::unprotect_for_write(crash.address))
    return;
  crash_ = crash;
  stop(Stop::kCrashed);
}

void BlockScheduler::on_tick(const void* instruction) {
  // The first tick may have been asked for by an earlier launch, and a short launch should run to its end.
  const bool is_long = has_had_a_tick_.exchange(true);
  if (trials_ != nullptr || (is_launching_thread_ ? is_long : sync_.is_cancelled())) is_poll_due_ = true;
  if (is_poll_due_ && job_.entry.code.holds(instruction)) return stop(Stop::kPolls);
  thread_.signals.request_tick(is_poll_due_ ? kTickAgainSoon : kTickPeriod);
}

}  // namespace ascendc::runtime::host
