// Which float type each block of one core's UB holds, by the tensor that it came from or the call that computed it.
#pragma once

#include <unordered_set>
#include <vector>

#include "arguments.h"

namespace ascendc::checker {

class FloatTypes {
 public:
  FloatTypes(Reporter& reporter, const Arguments& arguments);

  // Comes before each of the others that writes UB.
  void overwrite(uint32_t begin, uint32_t end);

  void copy_in(const Argument* source, uint32_t begin, uint32_t end);
  void copy_within(uint32_t target, uint32_t source, uint32_t bytes);
  void copy_out(const Where& where, const Argument* target, uint32_t begin, uint32_t end);
  // The operands of arithmetic.
  void read(const Where& where, const lang::Place& place, uint32_t begin, uint32_t end);
  void write(const lang::Place& place, uint32_t begin, uint32_t end);

  // What the scalar unit computes is out of sight, so a store is a copy if it has the bits of an earlier load.
  void load_scalar(const lang::Place& place, const void* value);
  void store_scalar(const Where& where, const Argument* target, const lang::Place& place, const void* value);

 private:
  struct Content {
    int type = 0;                      // ASCENDC_HOLDS_*, or 0.
    const Argument* source = nullptr;  // Null if it was computed.
  };

  void check_result(const Where& where, const Argument* target, int type);

  Reporter& reporter_;
  const Arguments& arguments_;
  std::vector<Content> blocks_;  // Only as far as any has a type.
  std::unordered_set<uint64_t> loaded_scalars_;
};

}  // namespace ascendc::checker
