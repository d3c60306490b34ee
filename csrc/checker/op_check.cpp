#include "op_check.h"

#include "graph/stale_ranges.h"

namespace ascendc::checker {

std::function<std::string()> find_undeclared_mutation(const OpCall& op, Span written) {
  for (const OpCall* call = &op; call != nullptr; call = call->parent.get()) {
    const OpCall::Tensor* input = nullptr;
    bool is_allowed = false;
    for (const OpCall::Tensor& tensor : call->tensors) {
      if (tensor.role == OpCall::Role::kInput && tensor.span.overlaps(written.begin, written.end)) input = &tensor;
      is_allowed |= tensor.role != OpCall::Role::kInput && tensor.span.holds(written.begin, written.end);
    }
    if (input == nullptr || is_allowed) continue;
    return [call, input] {
      const char* const fault =
          call->has_op_def ? "its OpDef declares only as an input" : "its schema does not mark as mutated";
      const char* const remedy =
          call->has_op_def ? "Declare an output of the same name in the OpDef" : "Mark it (mutates=, or Tensor(a!))";
      return text("writes to argument '", input->name, "' of ", call->name, ", which ", fault,
                  ", so autograd and compiled graphs would miss it. ", remedy, ", or write to an output.");
    };
  }
  return nullptr;
}

void note_write(OpCall& op, const Where& where, Span written) {
  for (OpCall* call = &op; call != nullptr; call = call->parent.get()) {
    if (call->is_superseded) continue;
    OpWrites& writes = call->attached<OpWrites>();
    if (!writes.written) writes.written = std::make_unique<RangeMap<bool>>();
    writes.written->assign(written.begin, written.end, true);
    for (size_t index = 0; index < call->tensors.size(); ++index) {
      if (call->tensors[index].span.holds(written.begin)) writes.last_writes[index] = where;
    }
  }
}

void check_outputs(OpCall& op, Reporter& reporter) {
  if (op.is_superseded || !(op.has_kernel || op.is_declared)) return;
  for (const OpCall::Tensor& output : op.tensors) {
    if (output.role != OpCall::Role::kOutput) continue;
    std::vector<Span> holes;
    uint64_t missing = 0;
    for_each_unwritten(op, output.span, [&](uint64_t offset, uint64_t bytes) {
      holes.push_back({output.span.begin + offset, output.span.begin + offset + bytes});
      missing += bytes;
    });
    if (holes.empty()) continue;
    const std::string description =
        text("no kernel of ", op.name, " wrote ", missing, " of the ", output.span.end - output.span.begin,
             " bytes of its ", output.name, ", the first being bytes ", holes[0].begin - output.span.begin, " to ",
             holes[0].end - output.span.begin,
             ". Check the tail and how the work is shared between blocks, or allocate the output with zeros.");
    if (op.is_declared) {
      const Where& last_write = op.attached<OpWrites>().last_writes[&output - op.tensors.data()];
      const std::string write_site = last_write.file ? text(last_write.file, ":", last_write.line) : "";
      reporter.report(Rule::kUnwrittenOutput, {write_site, op.site.empty() ? script_site() : op.site}, description);
    } else {
      for (const Span& hole : holes) mark_stale(hole, Rule::kUnwrittenOutput, op.site, "is read, but " + description);
    }
  }
}

void begin_replayed_calls(const runtime::Node& node) {
  // What the call allocated was new memory in the capture, so it counts as new in each replay too.
  const auto poison_span = [](Span span) { poison(reinterpret_cast<const void*>(span.begin), span.end - span.begin); };
  for (OpCall* call = node.op.get(); call != nullptr && call->first_node == &node; call = call->parent.get()) {
    call->attached<OpWrites>().written.reset();
    for (const Span& temporary : call->temporaries) poison_span(temporary);
    for (const OpCall::Tensor& tensor : call->tensors) {
      if (tensor.role == OpCall::Role::kOutput && call->has_kernel) poison_span(tensor.span);
    }
  }
}

void end_replayed_calls(const runtime::Node& node, Reporter& reporter) {
  for (OpCall* call = node.op.get(); call != nullptr && call->last_node == &node; call = call->parent.get()) {
    if (call->has_kernel) check_outputs(*call, reporter);
  }
}

}  // namespace ascendc::checker
