// Records the last accesses to each byte of one core's UB, and checks that each new access is ordered after them.
#pragma once

#include "buffers.h"
#include "range_map.h"

namespace ascendc::checker {

class UbRaces {
 public:
  UbRaces(Reporter& reporter, Pipes& pipes, Buffers& buffers) : reporter_(reporter), pipes_(pipes), buffers_(buffers) {}

  void access(const Where& where, uint32_t serial, pipe_t pipe, lang::Use use, uint32_t begin, uint32_t end);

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

  void race(const Access& earlier, bool was_write, const Access& later, bool is_write, uint32_t address);

  Reporter& reporter_;
  Pipes& pipes_;
  Buffers& buffers_;
  RangeMap<History> histories_;
};

}  // namespace ascendc::checker
