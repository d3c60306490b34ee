// The happens-before order between the cores of a launch, as vector clocks that have an entry for each pipe.
#pragma once

#include <vector>

#include "kernel.h"
#include "pipes.h"

namespace ascendc::checker {

// Numbers the cores of a launch, as the owners of counters are numbered (core/cross_core.h).
struct CoreNumber {
  CoreNumber() = default;
  explicit CoreNumber(uint32_t value) : value(value) {}
  CoreNumber(uint32_t block, AscendcCoreKind kind, uint32_t sub_block)
      : value(4 * block + (kind == ASCENDC_CUBE_CORE ? 2 : sub_block)) {}

  bool operator==(CoreNumber other) const { return value == other.value; }
  bool operator!=(CoreNumber other) const { return value != other.value; }

  uint32_t block() const { return value / 4; }
  bool is_cube() const { return value % 4 == 2; }

  runtime::CoreId id(bool is_mixed) const {
    return {block(), is_mixed, is_cube() ? ASCENDC_CUBE_CORE : ASCENDC_VECTOR_CORE, value % 2};
  }

  // As in "block 3", or "vector core 1 of block 3".
  std::string describe(bool is_mixed) const {
    if (!is_mixed) return text("block ", block());
    return text(is_cube() ? "the cube core" : text("vector core ", value % 2), " of block ", block());
  }

  uint32_t value = 0;
};

// What is known about one core. Its epoch rises with each signal that it gives.
struct Progress {
  CoreNumber core;
  uint32_t epoch = 0;    // The core has issued the work of this epoch.
  PipeClock complete{};  // A signal waits for only one pipe, so some of that work may still be running.
};

// Holds only the cores that something is known about, since the cores of a mixed kernel often stay within their block.
class Knowledge {
 public:
  Progress of(CoreNumber core) const {
    const auto found = std::lower_bound(entries_.begin(), entries_.end(), core, is_before);
    return found != entries_.end() && found->core == core ? *found : Progress{};
  }

  void join(const Progress& news) { join_from(entries_.begin(), news); }

  void join(const Knowledge& other) {
    if (entries_.empty()) return void(entries_ = other.entries_);
    auto next = entries_.begin();
    for (const Progress& news : other.entries_) next = join_from(next, news) + 1;
  }

 private:
  using Position = std::vector<Progress>::iterator;

  static bool is_before(const Progress& entry, CoreNumber core) { return entry.core.value < core.value; }

  Position join_from(Position at, const Progress& news) {
    if (at != entries_.end() && at->core != news.core) at = std::lower_bound(at, entries_.end(), news.core, is_before);
    if (at == entries_.end() || at->core != news.core) return entries_.insert(at, news);
    at->epoch = std::max(at->epoch, news.epoch);
    at->complete = latest(at->complete, news.complete);
    return at;
  }

  std::vector<Progress> entries_;  // Sorted by core.
};

struct CoreClock {
  CoreClock(const AscendcCore& hardware, Pipes& pipes)
      : hardware(hardware),
        core(hardware.block_index, hardware.kind, hardware.sub_block_index),
        is_mixed(hardware.cores_per_block[ASCENDC_CUBE_CORE] != 0),
        pipes(pipes) {}

  const AscendcCore& hardware;
  const CoreNumber core;
  const bool is_mixed;
  Pipes& pipes;
  uint32_t epoch = 1;
  Knowledge known;  // A wait stops the scalar unit, so this holds for every pipe.
};

}  // namespace ascendc::checker
