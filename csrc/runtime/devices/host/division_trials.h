// Finds out whether a block uses the result of an integer division that has none, as one by zero.
//
// The rest of the block runs several times with different placeholders for the result, and each such trial is undone.
// The result is unused if every trial has the same effects: the same accesses to GM, the same bytes there at each
// signal and at the end, and the same printed text. Comparing memory also catches writes through raw pointers.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ascendc/kernel_abi.h"

namespace ascendc::runtime::host {

class DivisionTrials {
 public:
  // Saves the operands. No other block of the launch may run while this object exists.
  DivisionTrials(const std::vector<AscendcOperand>& operands, const AscendcDivision& first);

  // `run` runs the rest of the block, and returns why it did not reach its end, if it did not. After such a trial it is
  // not called again. This returns the block's error, if there is one.
  std::optional<std::string> judge(const std::function<std::optional<std::string>()>& run);

  bool is_saved(const void* address, uint64_t bytes) const;

  // The block calls these during a trial.
  uint64_t placeholder_for(const AscendcDivision& division);
  // Returns false once the block has made more accesses than in the first trial, since it might never stop.
  bool on_access(const void* address, uint64_t bytes);
  void on_signal(uint64_t counter);
  void on_print(const char* text);

  static std::string describe(const AscendcDivision& division, const std::string& finding);

 private:
  struct Saved {
    char* address;
    std::string bytes;
  };

  struct Effects {
    void add(uint64_t value) { hash = (hash ^ value ^ hash >> 29) * 0x9E3779B97F4A7C15; }

    uint64_t hash = 1, accesses = 0;
    bool has_changed_memory = false;
  };

  void save(const void* address, uint64_t bytes);
  void note_changes();
  void undo();

  std::vector<Saved> saved_;  // The operands, and then any other bytes that this trial has accessed.
  size_t operand_count_;
  std::vector<AscendcDivision> divisions_;  // One for each line, in the order of the first trial.
  std::optional<Effects> expected_;
  Effects effects_;
  size_t varied_ = 0;  // The index of the line whose result this trial varies. One past the last stands for all.
  uint64_t placeholder_ = 0, results_varied_ = 0;
};

}  // namespace ascendc::runtime::host
