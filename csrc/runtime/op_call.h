// One call of an op: what its schema lets its kernels write, and which of its outputs' bytes they have written.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "poison.h"
#include "range_map.h"
#include "report.h"

namespace ascendc::checker {

struct Span {
  bool holds(uint64_t byte) const { return byte >= begin && byte < end; }
  bool holds(uint64_t first, uint64_t stop) const { return first >= begin && stop <= end; }
  bool overlaps(uint64_t first, uint64_t stop) const { return begin < stop && first < end; }

  uint64_t begin, end;
};

inline Span span_of(const AscendcOperand& operand) {
  const uint64_t begin = reinterpret_cast<uintptr_t>(operand.address);
  return {begin, begin + operand.bytes};
}

inline Span span_of(const AscendcAllocation& allocation) {
  const uint64_t begin = reinterpret_cast<uintptr_t>(allocation.address);
  return {begin, begin + allocation.bytes};
}

class OpCall {
 public:
  enum class Role { kInput, kMutated, kOutput };

  struct Tensor {
    std::string name;
    Span span;
    Role role;
    Where last_write;
    int float_type = 0;  // ASCENDC_HOLDS_*, or 0.
  };

  // The innermost call on this thread.
  static const std::shared_ptr<OpCall>& current();
  static void begin(const char* name, bool is_declared, const AscendcOperand* arguments, size_t count);
  static void end(bool has_succeeded);

  void set_outputs(const AscendcOperand* outputs, size_t count);

  // Of those that hold this byte, the one that allows the most.
  const Tensor* tensor_at(uint64_t address) const;
  // Whether these bytes are an input's, and none of them may be written.
  bool only_reads(Span span) const;
  // Whether its outputs are known before its launches, so that any other tensor is scratch.
  bool is_declared() const { return is_declared_; }

  // Of a recorded kernel. What the call allocated for it is new memory in each replay too.
  void note_operands(const std::vector<AscendcOperand>& operands);

  // These concern the enclosing calls too.
  void note_node(const void* node, bool is_kernel, bool is_recorded);
  void note_write(const Where& where, uint64_t begin, uint64_t end);
  // The call and the input that a write to these bytes would mutate against its schema.
  std::pair<const OpCall*, const Tensor*> protected_input(uint64_t begin, uint64_t end) const;
  std::string describe_mutation(const Tensor& input) const;
  // A replay goes through the call again, between its first node and its last.
  void before_replay_of(const void* node);
  void after_replay_of(const void* node, Reporter& reporter);

  // Calls visit(offset from begin, bytes) for the parts that still hold the poison that new memory is given.
  template <class Visit>
  void for_each_unwritten(Span span, Visit visit) const {
    const auto search = [&](uint64_t begin, uint64_t end, bool is_written) {
      if (is_written) return;
      for_each_poisoned(reinterpret_cast<const void*>(begin), end - begin,
                        [&](uint64_t offset, uint64_t bytes) { visit(begin - span.begin + offset, bytes); });
    };
    written_ ? written_->visit(span.begin, span.end, search) : search(span.begin, span.end, false);
  }

  std::string name;

 private:
  void check_outputs(Reporter& reporter);

  std::shared_ptr<OpCall> parent_;
  std::vector<Tensor> tensors_;
  std::vector<Span> temporaries_;
  std::string site_;
  uint64_t first_generation_ = 0;
  bool is_declared_ = false, has_kernel_ = false, is_superseded_ = false;
  const void *first_node_ = nullptr, *last_node_ = nullptr;  // In a graph.
  std::unique_ptr<RangeMap<bool>> written_;  // Only once checked, since a graph keeps a call for each op.
};

}  // namespace ascendc::checker
