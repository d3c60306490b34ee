// Records the last accesses to each byte of one core's UB, and checks that each new access is ordered after them.
#pragma once

#include "buffers.h"
#include "range_map.h"

namespace ascendc::checker {

class UbRaces {
 public:
  UbRaces(Reporter& reporter, Pipes& pipes, Buffers& buffers) : reporter_(reporter), pipes_(pipes), buffers_(buffers) {}

  void access(const Where& where, uint32_t serial, pipe_t pipe, lang::Use use, uint32_t begin, uint32_t end) {
    // Scalar accesses drop their serial, so that the stores of one loop merge into a single range.
    const Access now{where, pipe, pipes_.tick(pipe), pipe == PIPE_S ? 0 : serial};
    const bool is_write = use != lang::Use::kRead;
    const auto check_order = [&](const Access& earlier, bool was_write, uint32_t address) {
      if (earlier.tick == 0 || earlier.serial == serial || pipes_.orders(earlier.pipe, earlier.tick, pipe)) return;
      const bool are_copies = earlier.pipe == pipe && pipe != PIPE_V;
      reporter_.report(are_copies ? Rule::kCopyOrder : Rule::kPipeRace, where, earlier.where, [&] {
        return text(is_write ? "writes " : "reads ", buffers_.describe(address), " on PIPE_", kPipeNames[pipe],
                    " while ", earlier.where, " may still be ", was_write ? "writing" : "reading", " it on PIPE_",
                    kPipeNames[earlier.pipe], ". ", Pipes::remedy(earlier.pipe, pipe));
      });
    };
    if (!is_write && pipe != PIPE_V && pipe != PIPE_MTE3) {
      return histories_.visit(
          begin, end, [&](uint64_t at, uint64_t, const History& history) { check_order(history.write, true, at); });
    }
    histories_.update(begin, end, [&](uint64_t at, uint64_t, History& history) {
      if (!is_write) {
        check_order(history.write, true, at);
        (pipe == PIPE_V ? history.vector_read : history.copy_read) = now;
        return;
      }
      check_order(history.copy_read, false, at);
      check_order(history.vector_read, false, at);
      check_order(history.write, true, at);
      history = {now, {}, {}};
    });
  }

 private:
  struct Access {
    bool operator==(const Access& other) const {
      return serial == other.serial && tick == other.tick && where == other.where;
    }

    Where where;
    pipe_t pipe = PIPE_S;
    uint32_t tick = 0, serial = 0;
  };

  // Scalar reads are not recorded, because each completes before any later instruction is issued.
  struct History {
    bool operator==(const History& other) const {
      return write == other.write && vector_read == other.vector_read && copy_read == other.copy_read;
    }

    Access write, vector_read, copy_read;
  };

  Reporter& reporter_;
  Pipes& pipes_;
  Buffers& buffers_;
  RangeMap<History> histories_;
};

}  // namespace ascendc::checker
