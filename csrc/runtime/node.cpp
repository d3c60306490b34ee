#include "node.h"

#include <array>
#include <cstring>

#include "devices/cuda/device.h"
#include "error.h"

namespace ascendc::runtime {
namespace {

const char* or_empty(const char* string) { return string != nullptr ? string : ""; }

std::array<AscendcOperand, 2> copy_operands(void* target, const void* source, size_t bytes) {
  return {{{"target", target, bytes, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_WRITE},
           {"source", source, bytes, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_READ}}};
}

}  // namespace

Node::Node(int device, const char* name, const char* op_name, const AscendcOperand* given, size_t operand_count)
    : device(device), name(or_empty(name)), op_name(or_empty(op_name)), operands(given, given + operand_count) {
  operand_names_.reserve(operand_count);
  for (AscendcOperand& operand : operands) operand.name = operand_names_.emplace_back(or_empty(operand.name)).c_str();
}

void Node::claim_memory(Allocator::Lease& lease) {
  for (AscendcOperand& operand : operands) operand.generation = lease.cover(operand.address);
}

TaskNode::TaskNode(int device, const AscendcTask& task)
    : Node(device, task.name, nullptr, task.operands, task.operand_count),
      run_(task.run),
      destroy_(task.destroy),
      context_(task.context) {
  scalars = or_empty(task.scalars);
}

void TaskNode::run() {
  if (const char* error = run_(context_)) fail(ASCENDC_ERROR, name, ": ", error);
}

CopyNode::CopyNode(int device, void* target, const void* source, size_t bytes)
    : Node(device, "memcpy", nullptr, copy_operands(target, source, bytes).data(), 2) {}

void CopyNode::run() { std::memmove(const_cast<void*>(operands[0].address), operands[1].address, operands[0].bytes); }

void FillNode::run() { std::memset(const_cast<void*>(operands[0].address), byte_, operands[0].bytes); }

void CopyNode::issue(const Stream& stream) {
  cuda::copy(stream, const_cast<void*>(operands[0].address), operands[1].address, operands[0].bytes);
}

void FillNode::issue(const Stream& stream) {
  cuda::fill(stream, const_cast<void*>(operands[0].address), byte_, operands[0].bytes);
}

}  // namespace ascendc::runtime
