#include "block_scheduler.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "blas.h"
#include "block_context.h"
#include "crash.h"
#include "error.h"
#include "read_only_inputs.h"
#include "settings.h"

namespace ascendc::runtime::host {
namespace {

constexpr size_t kContextsKept = 80;  // Enough for all the cores of a chip.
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
    if (bytes != 0) add_memory(AscendcSpace(space), bytes);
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
  core.multiply = [](float* c, const AscendcFloatMatrix* a, const AscendcFloatMatrix* b, int m, int n, int k,
                     int adds) {
    checkpoint();
    multiply(c, *a, *b, m, n, k, adds);
  };
}

BlockScheduler& BlockScheduler::running() { return *this_thread().running; }

BlockScheduler::Thread& BlockScheduler::this_thread() {
  thread_local Thread thread;
  return thread;
}

void BlockScheduler::run() {
  first_context_ = thread_.contexts_in_use;
  try {
    if (next_core_ < end_core_) run_contexts();
  } catch (const std::bad_alloc&) {
    sync_.report({next_core(), "there is no memory for another block's stack. Launch fewer blocks.", false});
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
    if (reason == Stop::kDone && waiting_.empty() && next_core_ == end_core_) return;
    if (reason == Stop::kPolls) {
      poll();
      if (sync_.is_cancelled()) return abandon(*context);
      continue;
    }
    std::optional<std::string> error;
    if (reason == Stop::kDivides && !(error = run_trials(*context))) continue;
    if (reason == Stop::kCrashed || error) {
      abandon(*context);
      sync_.report({CoreId::of(context->core), error ? *error : explain_crash(*context), false});
      next_core_ = end_core_;
    } else {
      (reason == Stop::kDone ? idle_ : waiting_).push_back(context);
    }
    if (is_poll_due_) poll();
    context = sync_.is_cancelled() ? nullptr : next_to_run(reason);
  }
}

BlockScheduler::BlockContext* BlockScheduler::next_to_run(Stop reason) {
  if (next_core_ == end_core_) return next_ready();
  // A block's cores get as far as they can before the next block starts, so that few need memories at once.
  if (const CoreId next = next_core(); job_.build.cores() > 1 && next.kind == ASCENDC_CUBE_CORE) {
    const auto can_go_on = [&](BlockContext* context) {
      return context->core.block_index + 1 == next.block && context->condition.value != 0 &&
             sync_.is_met(context->condition);
    };
    if (const auto found = std::find_if(waiting_.begin(), waiting_.end(), can_go_on); found != waiting_.end()) {
      BlockContext* const ready = *found;
      waiting_.erase(found);
      return ready;
    }
  }
  // Blocks that only poll need no more fibers than the chip has cores. Blocks that wait must all get to start.
  const uint32_t chip_cores =
      settings().vector_cores().count + (job_.build.is_mixed() ? settings().chip->cores[ASCENDC_CUBE_CORE].count : 0);
  return waiting_.size() < (reason == Stop::kPauses ? chip_cores : kMaxResidentBlocks) ? new_context() : next_ready();
}

CoreId BlockScheduler::next_core() const {
  if (!job_.build.is_mixed()) return {next_core_};
  const uint32_t block = next_core_ / job_.build.cores(), place = next_core_ % job_.build.cores();
  return place == 0 ? CoreId{block, true, ASCENDC_CUBE_CORE} : CoreId{block, true, ASCENDC_VECTOR_CORE, place - 1};
}

const LoadedCode& BlockScheduler::code_of(const BlockContext& context) const {
  return job_.build.entries[context.core.kind].code;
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
  return describe_crash(crash_, context.fiber, code_of(context), ub && ub->is_past_end(crash_.address));
}

void BlockScheduler::abandon(BlockContext& context) {
  context.is_abandoned = true;
  ThreadSignals::unblock();
  if (job_.read_only_inputs != nullptr) ReadOnlyInputs::note_abandoned_block();
}

void BlockScheduler::poll() {
  is_poll_due_ = false;
  if (is_launching_thread_ && !sync_.is_cancelled() && is_interrupted()) {
    sync_.report({current_ != nullptr ? CoreId::of(current_->core) : CoreId{}, "the launch was interrupted.", false});
    sync_.cancel();
  }
}

// Returns a context for the next core.
BlockScheduler::BlockContext* BlockScheduler::new_context() {
  const AscendcCoreKind kind = next_core().kind;
  const auto is_of_kind = [kind](const auto& context) { return context->core.kind == kind; };
  if (const auto found = std::find_if(idle_.begin(), idle_.end(), is_of_kind); found != idle_.end()) {
    BlockContext* const context = *found;
    idle_.erase(found);
    return context;
  }
  auto& contexts = thread_.contexts;
  const size_t next = thread_.contexts_in_use;
  const size_t found = std::find_if(contexts.begin() + next, contexts.end(), is_of_kind) - contexts.begin();
  if (found == contexts.size()) contexts.push_back(std::make_unique<BlockContext>(thread_, kind));
  std::swap(contexts[next], contexts[found]);
  BlockContext& context = *contexts[thread_.contexts_in_use++];
  if (job_.build.is_mixed() && !context.memories[ASCENDC_L1])
    context.add_memory(ASCENDC_L1, settings().chip->cores[ASCENDC_CUBE_CORE].bytes[ASCENDC_L1]);
  return &context;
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
  std::copy_n(job_.build.cores_per_block, ASCENDC_CORE_KINDS, core.cores_per_block);
  while (next_core_ < end_core_) {
    const CoreId next = next_core();
    if (next.kind != core.kind) return;
    ++next_core_;
    core.block_index = next.block, core.sub_block_index = next.sub_block;
    context.gave_up = context.has_passed_trials = false;
    if (job_.build.entries[core.kind].function(&core, job_.arguments) != 0) {
      sync_.report({next, context.fault, context.gave_up});
      next_core_ = end_core_;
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
  if (running().code_of(*running().current_).has_data(address, bytes)) return nullptr;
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
  // The cores of a mixed kernel may wait within their block alone, which any number of blocks can do.
  if (job_.node.blocks > kMaxResidentBlocks && !job_.build.is_mixed()) {
    return "blocks that wait for each other must all run at once, and these are too many. Launch at most one per core.";
  }
  checkpoint();
  if (sync_.is_met(condition)) return nullptr;
  current_->condition = condition;
  stop(Stop::kWaits);
  current_->gave_up = !sync_.is_met(condition);
  if (!current_->gave_up) return nullptr;
  return next_core_ < end_core_ && !sync_.has_fault()
             ? "more blocks wait than can run at once, so the chip would hang. Launch at most one per core."
             : "every block has finished or is waiting, so the chip would hang.";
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
  if (is_poll_due_ && code_of(*current_).holds(instruction)) return stop(Stop::kPolls);
  thread_.signals.request_tick(is_poll_due_ ? kTickAgainSoon : kTickPeriod);
}

}  // namespace ascendc::runtime::host
