// The buffers in one of a core's memories. Checks that they fit and that each access stays in its own buffer, and
// tracks the order that queues impose on pipes.
#pragma once

#include <vector>

#include "ascendc/block_observer.h"
#include "pipes.h"

namespace ascendc::checker {

class Buffers {
 public:
  Buffers(Reporter& reporter, Pipes& pipes, AscendcSpace space, uint32_t capacity)
      : reporter_(reporter), pipes_(pipes), space_(space), capacity_(capacity) {}

  void reserve(const Where& where, uint32_t address, uint32_t count, uint64_t bytes_each);
  // Returns the size of the buffer that starts at `address`, or 0.
  uint32_t on_buffer_event(const Where& where, lang::BufferStep step, pipe_t from, pipe_t to, uint32_t address);

  // Checks an operand that covers the bytes from `begin` to `end`. Call this before checking those bytes for races.
  void check(const Where& where, pipe_t pipe, lang::Use use, const lang::Place& place, uint32_t begin, uint32_t end);

  void check_fractal_alignment(const Where& where, const lang::Place& place);

  // Whether this byte's buffer has been through a queue.
  bool is_of_queue(uint32_t address);

  // Names the buffer that holds this byte, as in "buffer `sums` (kernel.asc:9)".
  std::string describe(uint32_t address);

 private:
  struct Buffer {
    uint32_t address, bytes;
    Where reserved, freed;
    PipeClock released_at{};
    bool is_first;                       // Among the buffers that one InitBuffer made.
    PipeClock last_write{}, last_use{};  // Each pipe's tick when it last wrote, or accessed, any part of the buffer.
  };

  Buffer* find(uint32_t address);
  void order_scalar_access(Buffer& buffer, pipe_t pipe, lang::Use use);
  std::string describe_excess(const Where& where, uint32_t address, uint32_t count, uint64_t bytes_each);
  static std::string name_at(const Where& reserved);

  Reporter& reporter_;
  Pipes& pipes_;
  const AscendcSpace space_;
  const uint32_t capacity_;
  std::vector<Buffer> buffers_;  // Sorted by address.
};

}  // namespace ascendc::checker
