#include "op_call.h"

#include <utility>

#include "error.h"
#include "node.h"

namespace ascendc::runtime {

static thread_local std::shared_ptr<OpCall> innermost;

OpCall* OpCall::current() { return innermost.get(); }

const OpCall::Tensor* OpCall::tensor_at(uint64_t address) const {
  const auto rank = [address](const Tensor& tensor) { return std::pair(tensor.span.begin == address, tensor.role); };
  const Tensor* found = nullptr;
  for (const Tensor& tensor : tensors) {
    if (tensor.span.holds(address) && (found == nullptr || rank(tensor) > rank(*found))) found = &tensor;
  }
  return found;
}

bool OpCall::only_reads(Span span) const {
  bool is_input = false;
  for (const Tensor& tensor : tensors) {
    if (tensor.role != Role::kInput && tensor.span.overlaps(span.begin, span.end)) return false;
    is_input |= tensor.span.holds(span.begin, span.end);
  }
  return is_input;
}

void OpCall::adopt(Node& node, bool is_captured) {
  node.op = innermost;
  const std::string launch_site = node.op && node.is_kernel() && has_observers() ? script_site() : "";
  for (OpCall* call = node.op.get(); call != nullptr; call = call->parent.get()) {
    if (node.is_kernel()) call->has_kernel = true, call->site = launch_site;
    if (is_captured && call->first_node == nullptr) call->first_node = &node;
    if (is_captured) call->last_node = &node;
  }
}

void OpCall::note_temporaries(const std::vector<AscendcOperand>& operands) {
  for (const AscendcOperand& operand : operands) {
    const bool is_new = operand.copy_to == ASCENDC_NOT_COPIED && operand.generation >= first_generation;
    if (!is_new || !Allocator::instance().is_in_graph_pool(operand.address)) continue;
    if (tensor_at(span_of(operand).begin) == nullptr) temporaries.push_back(span_of(operand));
  }
}

}  // namespace ascendc::runtime

using namespace ascendc::runtime;

void ascendc_op_begin(const char* name, int is_declared, const AscendcOperand* arguments, size_t count) {
  auto call = std::make_shared<OpCall>();
  call->name = name;
  call->is_declared = is_declared != 0;
  call->first_generation = Allocator::instance().next_generation();
  for (const AscendcOperand* argument = arguments; argument != arguments + count; ++argument) {
    const auto role = argument->use & ASCENDC_USE_WRITE ? OpCall::Role::kMutated : OpCall::Role::kInput;
    call->tensors.push_back({argument->name, span_of(*argument), role, argument->use & ASCENDC_HOLDS_MASK});
  }
  // The dispatcher announces every op. An op that is declared in Python then announces itself again, in more detail.
  if (innermost && innermost->name == call->name) innermost->is_superseded = true;
  call->parent = std::exchange(innermost, call);
}

void ascendc_op_set_outputs(const AscendcOperand* outputs, size_t count) {
  for (const AscendcOperand* output = outputs; innermost && output != outputs + count; ++output) {
    // An output in older memory is an alias. Its contents are defined, so it must not count as unwritten.
    const auto live = Allocator::instance().find(output->address);
    if (!live || live->generation < innermost->first_generation) continue;
    innermost->tensors.push_back({output->name, span_of(*output), OpCall::Role::kOutput});
  }
}

AscendcStatus ascendc_op_end(int has_succeeded) {
  return guarded([&] {
    if (!innermost) fail(ASCENDC_ERROR, "ascendc_op_end has no ascendc_op_begin.");
    const std::shared_ptr<OpCall> call = std::exchange(innermost, innermost->parent);
    if (has_succeeded) for_each_observer([&](Observer& observer) { observer.on_op_end(*call); });
  });
}
