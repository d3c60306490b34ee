// Tracks the float type in each 32-byte block of UB. The type is that of the tensor that the block was copied from, or
// of the call that computed it.
#pragma once

#include <unordered_set>
#include <vector>

#include "arguments.h"

namespace ascendc::checker {

class FloatTypes {
 public:
  FloatTypes(Reporter& reporter, const Arguments& arguments);

  // Forgets the types of these bytes. Call this before any other method that describes a write to UB.
  void overwrite(uint32_t begin, uint32_t end);

  void copy_in(const Argument* source, uint32_t begin, uint32_t end);
  void copy_within(uint32_t target, uint32_t source, uint32_t bytes);
  void copy_out(const Where& where, const Argument* target, uint32_t begin, uint32_t end);
  // For the sources and the target of an arithmetic instruction.
  void read(const Where& where, const lang::Place& place, uint32_t begin, uint32_t end);
  void write(const lang::Place& place, uint32_t begin, uint32_t end);

  // The checker cannot see scalar arithmetic, so a store counts as a plain copy if an earlier load had the same bits.
  void load_scalar(const lang::Place& place, const void* value);
  void store_scalar(const Where& where, const Argument* target, const lang::Place& place, const void* value);

 private:
  struct Content {
    int type = 0;                      // ASCENDC_HOLDS_*, or 0.
    const Argument* source = nullptr;  // Null if a call computed the data.
  };

  void check_result(const Where& where, const Argument* target, int type);

  Reporter& reporter_;
  const Arguments& arguments_;
  std::vector<Content> blocks_;  // Ends at the last block that has had a type.
  std::unordered_set<uint64_t> loaded_scalars_;
};

}  // namespace ascendc::checker
