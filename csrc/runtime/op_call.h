// One call of a framework's op, with the tensors that its schema lets it read and write. A node keeps the call that it
// was launched in, so the schema is known in a replay too.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ascendc/runtime.h"

namespace ascendc::runtime {

class Node;

// A range of addresses.
struct Span {
  bool holds(uint64_t byte) const { return byte >= begin && byte < end; }
  bool holds(uint64_t first, uint64_t stop) const { return first >= begin && stop <= end; }
  bool overlaps(uint64_t first, uint64_t stop) const { return begin < stop && first < end; }

  uint64_t begin, end;
};

// Of an AscendcOperand or an AscendcAllocation.
template <class Memory>
Span span_of(const Memory& memory) {
  const uint64_t begin = reinterpret_cast<uintptr_t>(memory.address);
  return {begin, begin + memory.bytes};
}

struct OpCall {
  enum class Role { kInput, kMutated, kOutput };

  struct Tensor {
    std::string name;
    Span span;
    Role role;
    int float_type = 0;  // ASCENDC_HOLDS_*, or 0.
  };

  // The innermost call on this thread, or null.
  static OpCall* current();
  // Ties a node that is captured or observed to the current call, if any, and to the calls that enclose it.
  static void adopt(Node& node, bool is_captured);

  // The tensor that holds this byte. Among several, prefers one that starts there, and then one that may be written.
  const Tensor* tensor_at(uint64_t address) const;
  // Whether these bytes belong to an input, and none of them may be written.
  bool only_reads(Span span) const;

  // Called with a captured kernel's operands, to fill `temporaries`.
  void note_temporaries(const std::vector<AscendcOperand>& operands);

  // An observer's own record about this call. There is one for each type, created on first use.
  template <class Record>
  Record& attached() {
    static char key;
    std::shared_ptr<void>& record = attachments[&key];
    if (!record) record = std::make_shared<Record>();
    return *static_cast<Record*>(record.get());
  }

  std::string name;
  std::shared_ptr<OpCall> parent;
  std::vector<Tensor> tensors;
  std::vector<Span> temporaries;  // Scratch memory that the call allocated in a graph's pool.
  std::string site;               // The script's line at the last kernel launch, if that was observed.
  uint64_t first_generation = 0;  // Allocations from this generation on were made during the call.
  bool is_declared = false;       // Its outputs are known before its launches, so any other tensor is scratch.
  bool has_op_def = false;        // It is an op of an operator project, whose OpDef takes the place of a schema.
  bool has_kernel = false;
  bool is_superseded = false;                              // A nested call describes the same op in more detail.
  const Node *first_node = nullptr, *last_node = nullptr;  // Set if the call was captured.
  std::map<const void*, std::shared_ptr<void>> attachments;
};

}  // namespace ascendc::runtime
