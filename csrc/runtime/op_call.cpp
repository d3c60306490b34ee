#include "op_call.h"

#include <utility>

#include "memory/allocator.h"
#include "graph/stale_ranges.h"

namespace ascendc::checker {
namespace {

thread_local std::shared_ptr<OpCall> innermost;

}  // namespace

const std::shared_ptr<OpCall>& OpCall::current() { return innermost; }

void OpCall::begin(const char* name, bool is_declared, const AscendcOperand* arguments, size_t count) {
  auto call = std::make_shared<OpCall>();
  call->name = name;
  call->is_declared_ = is_declared;
  call->first_generation_ = runtime::Allocator::instance().next_generation();
  for (const AscendcOperand* it = arguments; it != arguments + count; ++it) {
    call->tensors_.push_back({it->name,
                              span_of(*it),
                              it->use & ASCENDC_USE_WRITE ? Role::kMutated : Role::kInput,
                              {},
                              it->use & ASCENDC_HOLDS_MASK});
  }
  // The dispatcher announces every op, and one declared in Python then announces itself, with more to tell.
  if (innermost && innermost->name == call->name) innermost->is_superseded_ = true;
  call->parent_ = std::exchange(innermost, call);
}

void OpCall::end(bool has_succeeded) {
  const std::shared_ptr<OpCall> call = std::exchange(innermost, innermost->parent_);
  if (!has_succeeded || call->last_node_ != nullptr || !is_on()) return;
  Reporter reporter;
  call->check_outputs(reporter);
}

void OpCall::set_outputs(const AscendcOperand* outputs, size_t count) {
  for (const AscendcOperand* it = outputs; it != outputs + count; ++it) {
    // Only new memory holds poison, or may be given it.
    AscendcAllocation allocation;
    if (runtime::Allocator::instance().find(it->address, allocation) && allocation.generation >= first_generation_) {
      tensors_.push_back({it->name, span_of(*it), Role::kOutput, {}});
    }
  }
}

const OpCall::Tensor* OpCall::tensor_at(uint64_t address) const {
  const Tensor* found = nullptr;
  for (const Tensor& tensor : tensors_) {
    if (!tensor.span.holds(address)) continue;
    const auto rank = [address](const Tensor& it) { return std::pair(it.span.begin == address, it.role); };
    if (found == nullptr || rank(tensor) > rank(*found)) found = &tensor;
  }
  return found;
}

bool OpCall::only_reads(Span span) const {
  bool is_input = false;
  for (const Tensor& tensor : tensors_) {
    if (tensor.role != Role::kInput && tensor.span.overlaps(span.begin, span.end)) return false;
    is_input |= tensor.span.holds(span.begin, span.end);
  }
  return is_input;
}

void OpCall::note_operands(const std::vector<AscendcOperand>& operands) {
  for (const AscendcOperand& it : operands) {
    const bool is_new = it.copy_to == ASCENDC_NOT_COPIED && it.generation >= first_generation_;
    if (!is_new || !runtime::Allocator::instance().is_in_graph_pool(it.address)) continue;
    if (tensor_at(span_of(it).begin) == nullptr) temporaries_.push_back(span_of(it));
  }
}

void OpCall::note_node(const void* node, bool is_kernel, bool is_recorded) {
  const std::string site = is_kernel && is_on() ? script_site() : "";
  for (OpCall* call = this; call != nullptr; call = call->parent_.get()) {
    call->has_kernel_ |= is_kernel;
    if (is_kernel) call->site_ = site;
    if (is_recorded && call->first_node_ == nullptr) call->first_node_ = node;
    if (is_recorded) call->last_node_ = node;
  }
}

void OpCall::note_write(const Where& where, uint64_t begin, uint64_t end) {
  for (OpCall* call = this; call != nullptr; call = call->parent_.get()) {
    if (call->is_superseded_) continue;
    if (!call->written_) call->written_ = std::make_unique<RangeMap<bool>>();
    call->written_->assign(begin, end, true);
    for (Tensor& tensor : call->tensors_) {
      if (tensor.span.holds(begin)) tensor.last_write = where;
    }
  }
}

std::pair<const OpCall*, const OpCall::Tensor*> OpCall::protected_input(uint64_t begin, uint64_t end) const {
  for (const OpCall* call = this; call != nullptr; call = call->parent_.get()) {
    const Tensor* input = nullptr;
    bool is_allowed = false;
    for (const Tensor& tensor : call->tensors_) {
      if (tensor.role == Role::kInput && tensor.span.overlaps(begin, end)) input = &tensor;
      is_allowed |= tensor.role != Role::kInput && tensor.span.holds(begin, end);
    }
    if (input != nullptr && !is_allowed) return {call, input};
  }
  return {};
}

std::string OpCall::describe_mutation(const Tensor& input) const {
  return text("writes to argument '", input.name, "' of ", name,
              ", which its schema does not mark as mutated, so autograd and compiled graphs would miss it. Mark it "
              "(mutates=, or Tensor(a!)), or write to an output.");
}

void OpCall::before_replay_of(const void* node) {
  for (OpCall* call = this; call != nullptr && call->first_node_ == node; call = call->parent_.get()) {
    call->written_.reset();
    for (const Span& it : call->temporaries_) poison(reinterpret_cast<const void*>(it.begin), it.end - it.begin);
    for (const Tensor& tensor : call->tensors_) {
      if (tensor.role != Role::kOutput || !call->has_kernel_) continue;
      poison(reinterpret_cast<const void*>(tensor.span.begin), tensor.span.end - tensor.span.begin);
    }
  }
}

void OpCall::after_replay_of(const void* node, Reporter& reporter) {
  for (OpCall* call = this; call != nullptr && call->last_node_ == node; call = call->parent_.get()) {
    if (call->has_kernel_) call->check_outputs(reporter);
  }
}

void OpCall::check_outputs(Reporter& reporter) {
  if (is_superseded_ || !(has_kernel_ || is_declared_)) return;
  for (const Tensor& output : tensors_) {
    if (output.role != Role::kOutput) continue;
    std::vector<Span> holes;
    uint64_t missing = 0;
    for_each_unwritten(output.span, [&](uint64_t offset, uint64_t bytes) {
      holes.push_back({output.span.begin + offset, output.span.begin + offset + bytes});
      missing += bytes;
    });
    if (holes.empty()) continue;
    const std::string description =
        text("no kernel of ", name, " wrote ", missing, " of the ", output.span.end - output.span.begin,
             " bytes of its ", output.name, ", the first being bytes ", holes[0].begin - output.span.begin, " to ",
             holes[0].end - output.span.begin,
             ". Check the tail and how the work is shared between blocks, or allocate the output with zeros.");
    const std::string write_site =
        output.last_write.file ? text(output.last_write.file, ":", output.last_write.line) : "";
    if (is_declared_) {
      reporter.report(Rule::kUnwrittenOutput, {write_site, site_.empty() ? script_site() : site_}, description);
    } else {
      for (const Span& hole : holes) mark(hole, Rule::kUnwrittenOutput, site_, "is read, but " + description);
    }
  }
}

}  // namespace ascendc::checker
