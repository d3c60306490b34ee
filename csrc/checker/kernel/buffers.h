// One core's UB buffers: that they fit, that an access stays in its own, and what their queues order.
#pragma once

#include <vector>

#include "ascendc/block_observer.h"
#include "pipes.h"
#include "report.h"

namespace ascendc::checker {

class Buffers {
 public:
  Buffers(Reporter& reporter, Pipes& pipes, uint32_t ub_bytes)
      : reporter_(reporter), pipes_(pipes), ub_bytes_(ub_bytes) {}

  void reserve(const Where& where, uint32_t address, uint32_t count, uint64_t bytes_each);
  void on_buffer_event(const Where& where, lang::BufferStep step, pipe_t from, pipe_t to, uint32_t address);

  // Of the buffer that starts here, or 0.
  uint32_t bytes_at(uint32_t address);

  // Judges an operand that reaches from `begin` to `end`.
  void check(const Where& where, lang::Use use, const lang::Place& place, uint32_t begin, uint32_t end);

  // Of the buffer that holds this byte, as in "buffer `sums` (kernel.asc:9)".
  std::string describe(uint32_t address);

 private:
  struct Buffer {
    uint32_t address, bytes;
    Where reserved, freed;
    PipeClock handed_over{};
    bool is_first;  // Of those of one InitBuffer.
  };

  Buffer* find(uint32_t address);
  [[noreturn]] void overflow(const Where& where, uint32_t address, uint32_t count, uint64_t bytes_each);
  static std::string name_at(const Where& reserved);

  Reporter& reporter_;
  Pipes& pipes_;
  const uint32_t ub_bytes_;
  std::vector<Buffer> buffers_;  // By address.
};

}  // namespace ascendc::checker
