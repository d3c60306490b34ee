// The launch record: one unit of work, complete in itself, that can run now or be kept in a graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memory/allocator.h"
#include "stream.h"

namespace ascendc::checker {
class OpCall;
}

namespace ascendc::runtime {

class Node {
 public:
  Node(int device, const char* name, const char* op_name, const AscendcOperand* operands, size_t operand_count);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  virtual void run() = 0;

  // Asks the processor for what `run` will read first.
  virtual void prefetch() const {}

  // In place of `run` on the cuda engine, in a capture too.
  virtual void issue(const Stream& stream) = 0;

  // Called when a graph takes the node, to keep the memory that it refers to mapped.
  virtual void claim_memory(Allocator::Lease& lease);

  // As an error names it.
  virtual std::string title() const { return name; }

  const int device;
  const std::string name;
  const std::string op_name;
  std::vector<AscendcOperand> operands;

  // For the checker, and for explaining a graph.
  std::shared_ptr<checker::OpCall> op;
  std::string scalars, site;
  int64_t stream_id = 0;
  int64_t task_group = ASCENDC_NO_TASK_GROUP;

 private:
  std::vector<std::string> operand_names_;
};

class TaskNode final : public Node {
 public:
  TaskNode(int device, const AscendcTask& task);
  ~TaskNode() override { destroy_(context_); }
  void run() override;
  void issue(const Stream&) override { run(); }

 private:
  const char* (*run_)(void*);
  void (*destroy_)(void*);
  void* context_;
};

class CopyNode final : public Node {
 public:
  CopyNode(int device, void* target, const void* source, size_t bytes);
  void run() override;
  void issue(const Stream& stream) override;
};

class FillNode final : public Node {
 public:
  FillNode(int device, const AscendcOperand& target, int byte)
      : Node(device, "memset", nullptr, &target, 1), byte_(byte) {}
  void run() override;
  void issue(const Stream& stream) override;

 private:
  int byte_;
};

}  // namespace ascendc::runtime
