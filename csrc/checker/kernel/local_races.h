// Records the last accesses to each byte of one of a core's memories, and checks that each new access is ordered after
// them.
#pragma once

#include <optional>

#include "buffers.h"
#include "range_map.h"

namespace ascendc::checker {

// The writes that have rules of their own.
enum class Writer : uint8_t { kOther, kFill, kSmallProduct };

class LocalRaces {
 public:
  LocalRaces(Reporter& reporter, Pipes& pipes, Buffers& buffers)
      : reporter_(reporter), pipes_(pipes), buffers_(buffers) {}

  void access(const Where& where, uint32_t serial, pipe_t pipe, lang::Use use, uint32_t begin, uint32_t end,
              Writer writer = Writer::kOther) {
    // Scalar accesses drop their serial, so that the stores of one loop merge into a single range.
    const Access now{where, pipe, pipes_.tick(pipe), pipe == PIPE_S ? 0 : serial, writer};
    const bool is_write = use != lang::Use::kRead;
    const auto check_order = [&](const Access& earlier, bool was_write, uint32_t address) {
      if (earlier.tick != 0 && earlier.serial != serial && !is_ordered(earlier, pipe))
        report(earlier, was_write, now, is_write, address);
    };
    if (!is_write && (pipe == PIPE_S || pipe == PIPE_M)) {
      histories_.visit(begin, end,
                       [&](uint64_t at, uint64_t, const History& history) { check_order(history.write, true, at); });
      if (pipe == PIPE_M) (product_reads_ ? *product_reads_ : product_reads_.emplace()).assign(begin, end, now);
      return;
    }
    if (is_write && product_reads_) {
      product_reads_->update(begin, end, [&](uint64_t at, uint64_t, Access& read) {
        check_order(read, false, at);
        read = {};
      });
    }
    histories_.update(begin, end, [&](uint64_t at, uint64_t, History& history) {
      if (!is_write) {
        check_order(history.write, true, at);
        (pipe == PIPE_V || pipe == PIPE_MTE1 ? history.inner_read : history.outbound_read) = now;
        return;
      }
      check_order(history.outbound_read, false, at);
      check_order(history.inner_read, false, at);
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
    Writer writer = Writer::kOther;
  };

  // Besides PIPE_M, a memory is read by at most one pipe that stays in the core, and one that leads out of it.
  // Scalar reads are not recorded, because each completes before any later instruction is issued.
  struct History {
    bool operator==(const History& other) const {
      return write == other.write && inner_read == other.inner_read && outbound_read == other.outbound_read;
    }

    Access write, inner_read, outbound_read;
  };

  bool is_ordered(const Access& earlier, pipe_t pipe) {
    if (earlier.writer == Writer::kSmallProduct && !pipes_.is_automatic)
      return pipes_.has_waited(earlier.pipe, earlier.tick, pipe);
    return pipes_.orders(earlier.pipe, earlier.tick, pipe);
  }

  void report(const Access& earlier, bool was_write, const Access& now, bool is_write, uint32_t address) {
    const bool are_copies = earlier.pipe == now.pipe && now.pipe != PIPE_V && now.pipe != PIPE_M;
    // Published kernels that pass their tests load a constant with no flag, and Fixpipe's results with only a queue.
    const bool loads_results = earlier.pipe == PIPE_FIX && now.pipe == PIPE_MTE1 && buffers_.is_of_queue(address);
    const bool loads_fill = !is_write && (earlier.writer == Writer::kFill || loads_results);
    const Rule rule = are_copies ? Rule::kCopyOrder : loads_fill ? Rule::kFillOrder : Rule::kPipeRace;
    reporter_.report(rule, now.where, earlier.where, [&] {
      return text(is_write ? "writes " : "reads ", buffers_.describe(address), " on PIPE_", kPipeNames[now.pipe],
                  " while ", earlier.where, " may still be ", was_write ? "writing" : "reading", " it on PIPE_",
                  kPipeNames[earlier.pipe], ". ", pipes_.remedy(earlier.pipe, now.pipe));
    });
  }

  Reporter& reporter_;
  Pipes& pipes_;
  Buffers& buffers_;
  RangeMap<History> histories_;
  std::optional<RangeMap<Access>> product_reads_;  // Apart from the rest, so that vector kernels do not pay for them.
};

}  // namespace ascendc::checker
