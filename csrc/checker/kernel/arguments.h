// The tensors of one launch, and whether an access to GM stays inside the one that it is meant for.
#pragma once

#include <deque>

#include "ascendc/block_observer.h"
#include "kernel.h"
#include "op_call.h"

namespace ascendc::checker {

struct Argument {
  // Junk may be written to scratch, and to nothing else.
  enum class Kind { kTensor, kOutput, kScratch };

  bool may_hold_poison() const { return kind != Kind::kTensor || is_new; }

  std::string name;  // As in "argument 'x'".
  Span span;
  uint64_t generation;
  Kind kind = Kind::kTensor;
  bool is_input = false;  // By the op's schema.
  bool is_new = false;    // Not among the arguments of the op that is running, so most likely allocated by it.
  bool is_read = false, is_written = false;
  int float_type = 0;  // ASCENDC_HOLDS_*, or 0.
};

class Arguments {
 public:
  Arguments(Reporter& reporter, const runtime::KernelNode& node);

  // The argument that an access belongs to, after judging its bounds. Null if it has none but is allowed to go on.
  Argument* locate(const Where& where, lang::Use use, const lang::Place& place, const lang::Extent& extent);

  void note_workspace(const void* address);
  const std::deque<Argument>& all() const { return arguments_; }

 private:
  Argument* holding(uint64_t buffer_base, uint64_t begin, uint64_t end);
  Argument* reached_through_pointer(uint64_t buffer_base);
  Argument* nearest(uint64_t address);
  void overrun(const Where& where, lang::Use use, const lang::Place& place, const lang::Extent& extent,
               Argument& meant);

  Reporter& reporter_;
  const runtime::KernelNode& node_;
  std::deque<Argument> arguments_;
};

}  // namespace ascendc::checker
