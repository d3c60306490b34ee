// A node is one unit of work. It owns its arguments, so it can run now or be kept in a graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memory/allocator.h"
#include "observer.h"
#include "op_call.h"
#include "stream.h"

namespace ascendc::runtime {

inline const char* or_empty(const char* string) { return string != nullptr ? string : ""; }

class Node {
 public:
  Node(int device, const char* name, const char* op_name, const AscendcOperand* given, size_t operand_count)
      : device(device), name(or_empty(name)), op_name(or_empty(op_name)), operands(given, given + operand_count) {
    operand_names_.reserve(operand_count);
    for (AscendcOperand& operand : operands) operand.name = operand_names_.emplace_back(or_empty(operand.name)).c_str();
  }
  Node(const Node&) = delete;
  virtual ~Node() = default;

  // Hands the work to the Device. A plain Node does nothing: it shows observers work that the caller does itself.
  virtual void run(const Stream&, const RunObservers&) {}

  // Prefetches the memory that `run` will read first.
  virtual void prefetch() const {}

  // Called when a graph has taken the node, and has claimed the memory of its operands.
  virtual void on_recorded(Recording&) {}

  // Whether this is a KernelNode.
  virtual bool is_kernel() const { return false; }

  // How errors name the node.
  virtual std::string title() const { return name; }

  // The name of the op that launched the node, or empty.
  const std::string& owning_op() const { return op_name.empty() && op ? op->name : op_name; }

  const int device;
  const std::string name;
  const std::string op_name;
  std::vector<AscendcOperand> operands;

  // For observers, and for explaining a graph.
  std::shared_ptr<OpCall> op;
  std::string scalars, site;
  int64_t stream_id = 0;
  int64_t task_group = ASCENDC_NO_TASK_GROUP;

 private:
  std::vector<std::string> operand_names_;
};

// The launch point: runs the node, or records it if the stream is capturing.
void submit(Stream& stream, std::unique_ptr<Node> node);

}  // namespace ascendc::runtime
