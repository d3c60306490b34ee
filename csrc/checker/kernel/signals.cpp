// The rules about flags between cores: too many blocks, too many sets at once, and sets that nothing waits for.
#include "signals.h"

#include "settings.h"

namespace ascendc::checker {
namespace {

using lang::CounterKind;

constexpr uint32_t kMostPendingSets = 15;

bool is_for_one_round(const lang::Counter& counter) {
  return counter.kind == CounterKind::kFlagArrivals || counter.kind == CounterKind::kBarrierArrivals;
}

uint64_t flag_of_core(const CoreClock& clock, const lang::Counter& counter) {
  return uint64_t{clock.core.value} << 32 | counter.id;
}

}  // namespace

void Signals::signal(CoreClock& clock, const Where& where, const lang::Counter& counter, pipe_t pipe) {
  // Such blocks cannot wait, so signals order nothing.
  if (!clock.is_mixed && clock.hardware.block_count > runtime::kMaxResidentBlocks) return;
  Sequence& sequence = sequence_of(clock, counter);
  std::vector<Signal>& signals = sequence.signals;
  // The setter may run far ahead here. On the chip it can do so too, unless it has heard from the waiter since.
  for (const auto& [waiter, epochs] : sequence.waiters) {
    if (signals.size() < kMostPendingSets) break;
    const size_t needed = signals.size() - kMostPendingSets;
    if (needed >= epochs.size() || clock.known.of(waiter).epoch < epochs[needed])
      report_pending(where, counter, waiter.describe(true));
  }
  if (counter.kind == CounterKind::kFlagArrivals) latest_rounds_[flag_of_core(clock, counter)] = counter.round;

  if (signals.empty() || !is_for_one_round(counter)) signals.push_back({where, clock.core, {}});
  if (pipe == PIPE_ALL) clock.pipes.barrier(PIPE_ALL);
  // The scalar unit issues the signal, so its own work comes first whichever pipe the signal names.
  const PipeClock complete = latest(clock.pipes.release(pipe), clock.pipes.release(PIPE_S));
  signals.back().published.join(clock.known);
  signals.back().published.join({clock.core, clock.epoch++, complete});
}

void Signals::awaited(CoreClock& clock, const Where& where, const lang::Counter& counter, uint64_t value) {
  check_block_count(clock, where, counter);
  Sequence& sequence = sequence_of(clock, counter);
  const uint64_t count = std::min<uint64_t>(value, sequence.signals.size());
  if (count == 0) return;
  Signal& signal = sequence.signals[count - 1];
  clock.known.join(signal.published);
  // The signal may answer one of this core's own, and then shows that some of this core's work is complete.
  clock.pipes.acquire(PIPE_S, clock.known.of(clock.core).complete);
  if (++signal.waits == sequence.waiters.size()) signal.published = {};
  for (auto& [waiter, epochs] : sequence.waiters) {
    if (waiter == clock.core) epochs.push_back(clock.epoch);
  }
  if (counter.kind == CounterKind::kFlagArrivals &&
      latest_rounds_[flag_of_core(clock, counter)] >= counter.round + kMostPendingSets) {
    report_pending(where, counter, "this core");
  }
}

void Signals::finish(const std::function<void(CoreNumber)>& enter) {
  for (const auto& entry : sequences_) {
    const Sequence& sequence = entry.second;
    const auto report = [&](const Signal& signal, const std::string& who) {
      enter(signal.core);
      reporter_.report(Rule::kStrayFlag, signal.where, {}, [&] {
        return text("cross-core flag ", sequence.counter.flag(), " is still set when the kernel ends, because ", who,
                    " for this set. The next kernel may take it for its own. Wait once for each set.");
      });
    };
    if (sequence.counter.kind == CounterKind::kFlagArrivals && !sequence.signals.empty() &&
        sequence.signals[0].waits == 0) {
      report(sequence.signals[0], "no core waits");
    }
    for (const auto& [waiter, epochs] : sequence.waiters) {
      if (epochs.size() < sequence.signals.size())
        report(sequence.signals[epochs.size()], waiter.describe(true) + " does not wait");
    }
  }
}

Signals::Sequence& Signals::sequence_of(const CoreClock& clock, const lang::Counter& counter) {
  const auto [entry, is_new] = sequences_.try_emplace(counter.packed());
  Sequence& sequence = entry->second;
  if (!is_new) return sequence;
  sequence.counter = counter;
  if (counter.kind != CounterKind::kFlagSetsForBlock) return sequence;
  const CoreNumber setter(counter.owner);
  const AscendcCoreKind kind = setter.is_cube() ? ASCENDC_VECTOR_CORE : ASCENDC_CUBE_CORE;
  for (uint32_t index = 0; index < clock.hardware.cores_per_block[kind]; ++index)
    sequence.waiters.push_back({{setter.block(), kind, index}, {}});
  return sequence;
}

// A block of a mixed kernel takes a cube core, and may wait within itself however many blocks there are.
void Signals::check_block_count(const CoreClock& clock, const Where& where, const lang::Counter& counter) {
  const bool is_of_pair = counter.kind == CounterKind::kFlagArrivals && (counter.id & 16) != 0;
  if (clock.is_mixed && (is_of_pair || counter.kind == CounterKind::kFlagSetsForBlock)) return;
  const AscendcChip& chip = *runtime::settings().chip;
  const uint32_t cores = chip.cores[clock.is_mixed ? ASCENDC_CUBE_CORE : ASCENDC_VECTOR_CORE].count;
  if (clock.hardware.block_count <= cores) return;
  reporter_.report(Rule::kTooManyBlocks, where, {}, [&] {
    return text(clock.hardware.block_count, " blocks wait for each other, but an ", chip.name, " runs only ", cores,
                " at once, so it would hang. Launch at most one block per ", clock.is_mixed ? "cube core." : "core.");
  });
}

void Signals::report_pending(const Where& where, const lang::Counter& counter, const std::string& waiter) {
  reporter_.report(Rule::kPendingFlags, where, {}, [&] {
    return text("cross-core flag ", counter.flag(), " can be set more than ", kMostPendingSets, " times before ",
                waiter, " waits for it, and the chip may count no further. Make the setter wait for an answer at ",
                "least every ", kMostPendingSets, " sets.");
  });
}

}  // namespace ascendc::checker
