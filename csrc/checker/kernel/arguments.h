// The tensors of one launch, and the check that an access to GM stays inside the tensor that it is meant for.
#pragma once

#include <deque>

#include "ascendc/instruction.h"
#include "kernel.h"
#include "report.h"

namespace ascendc::checker {

struct Argument {
  // A kernel may write uninitialised data only to scratch memory, which is to say a workspace.
  enum class Kind { kTensor, kOutput, kScratch };

  bool may_hold_poison() const { return kind != Kind::kTensor || is_new; }

  std::string name;  // As in "argument 'x'".
  Span span;
  uint64_t generation;
  Kind kind = Kind::kTensor;
  bool is_input = false;  // The op's schema says so.
  bool is_new = false;    // Not an argument of the running op, so the op probably allocated it.
  bool is_read = false, is_written = false;
  int float_type = 0;  // ASCENDC_HOLDS_*, or 0.
};

class Arguments {
 public:
  Arguments(Reporter& reporter, const runtime::KernelNode& node);

  // Reports an access that is out of bounds, and returns the argument that it is meant for. Returns null if there is no
  // such argument, but the memory exists, as a constant array of the kernel's does.
  Argument* check_bounds(const Where& where, const lang::Access& access);

  void note_workspace(const void* address);
  const std::deque<Argument>& all() const { return arguments_; }

 private:
  Argument* holding(uint64_t buffer_base, uint64_t begin, uint64_t end);
  Argument* reached_through_pointer(uint64_t buffer_base);
  bool is_kernel_data(uint64_t begin, uint64_t end);
  Argument* nearest(uint64_t address);
  void report_overrun(const Where& where, const lang::Access& access, const Argument& intended);

  Reporter& reporter_;
  const runtime::KernelNode& node_;
  std::deque<Argument> arguments_;
  std::vector<Span> kernel_data_;  // The parts of the kernel's libraries that it has accessed.
};

}  // namespace ascendc::checker
