// The unit-flag rule. With a unitFlag, Mmad and Fixpipe wait for each other through L0C itself, in place of events.
// Each 512 bytes there are full or empty. Mmad waits until they are empty and Fixpipe until they are full, and a
// unitFlag of 3 then changes their state.
#pragma once

#include "buffers.h"
#include "footprint.h"

namespace ascendc::checker {

class UnitFlags {
 public:
  UnitFlags(Reporter& reporter, Pipes& pipes) : reporter_(reporter), pipes_(pipes) {}

  // Call this before checking the tile for races.
  void synchronise(const Where& where, pipe_t pipe, uint8_t flag, lang::MatrixAccess tile, Buffers& buffers) {
    if (flag != 2 && flag != 3) {
      return reporter_.report(Rule::kUnitFlag, where, {}, [&] {
        return text("there is no unitFlag ", int{flag}, ". Use 0 for none, 3 for a tile's last step, or 2 before it.");
      });
    }
    const bool is_product = pipe == PIPE_M;
    tile.layout.rows.count = lang::round_up(tile.layout.rows.count, lang::kFractalRows);
    for_each_unit(tile, [&](Unit& unit, uint32_t address) {
      if (unit.is_full == is_product) {
        reporter_.report(Rule::kUnitFlag, where, unit.changed_by, [&] {
          return is_product ? text("waits for a Fixpipe to take what ", unit.changed_by, " left in ",
                                   buffers.describe(address), ", so the chip would hang. Give unitFlag 3 only to a ",
                                   "tile's last Mmad, and to a Fixpipe that covers the whole tile.")
                            : text("waits for an Mmad to finish ", buffers.describe(address),
                                   ", so the chip would hang. Give the tile's last Mmad a unitFlag of 3.");
        });
      }
      pipes_.acquire(pipe, unit.clock);
    });
    if (flag != 3) return;
    // The clock covers this instruction too. The caller ends its tick once it has recorded the accesses.
    for_each_unit(tile, [&](Unit& unit, uint32_t) { unit = {is_product, where, pipes_.issued(pipe)}; });
  }

  void finish() {
    for (const Unit& unit : units_) {
      if (!unit.is_full) continue;
      reporter_.report(Rule::kUnitFlag, unit.changed_by, {}, [] {
        return "the kernel ends before a Fixpipe with unitFlag 3 has taken all of this result, so the next kernel "
               "would hang. Give the Fixpipe a unitFlag of 3, and let it cover the whole tile.";
      });
    }
  }

 private:
  struct Unit {
    bool is_full = false;
    Where changed_by;
    PipeClock clock{};
  };

  template <class Visit>
  void for_each_unit(const lang::MatrixAccess& tile, Visit visit) {
    for_each_run(tile, [&](uint32_t begin, uint32_t end) {
      const size_t last = (end - 1) / lang::kFractalBytes;
      units_.resize(std::max(units_.size(), last + 1));
      for (size_t index = begin / lang::kFractalBytes; index <= last; ++index)
        visit(units_[index], index * lang::kFractalBytes);
    });
  }

  Reporter& reporter_;
  Pipes& pipes_;
  std::vector<Unit> units_;
};

}  // namespace ascendc::checker
