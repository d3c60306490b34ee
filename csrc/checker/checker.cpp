#include "checker.h"

#include "graph/stale_ranges.h"
#include "kernel/launch_check.h"

namespace ascendc::checker {
namespace {

using runtime::Node;

std::string describe(const AscendcOperand& operand, const std::string& title) {
  return text("argument '", operand.name, "' of ", title);
}

void check_reads(Reporter& reporter, const std::string& title, const AscendcOperand* operands, size_t count,
                 const Node* replayed) {
  for (const AscendcOperand* it = operands; it != operands + count && has_marks(); ++it) {
    if ((it->use & ASCENDC_USE_READ) == 0) continue;
    check_read(
        reporter, span_of(*it), replayed ? it->generation : kLiveGeneration, [&] { return describe(*it, title); },
        [&] { return replayed && !replayed->site.empty() ? replayed->site : script_site(); });
  }
}

void check_mutations(const OpCall* op, const std::string& title, const AscendcOperand* operands, size_t count,
                     const std::string& recorded_at) {
  for (const AscendcOperand* it = operands; op != nullptr && op->is_declared() && it != operands + count; ++it) {
    if ((it->use & ASCENDC_USE_WRITE) == 0) continue;
    if (const auto [call, input] = op->protected_input(span_of(*it).begin, span_of(*it).end); call != nullptr) {
      Reporter().report(Rule::kUndeclaredMutation, {recorded_at, script_site()},
                        text(title, " ", call->describe_mutation(*input)));
    }
  }
}

// On a card the allocator would by now have given that memory to some other tensor.
void check_alive(Reporter& reporter, const Node& node, const std::string& graph_site) {
  for (const AscendcOperand& operand : node.operands) {
    if (owner_of(operand) != ASCENDC_OWNER_FREED) continue;
    const bool is_host = runtime::Allocator::instance().is_pinned(operand.address);
    const std::string& site = node.site.empty() ? graph_site : node.site;
    reporter.report(
        Rule::kFreedTensor, {script_site(), site},
        text("the replay uses ", describe(operand, node.title()), ", captured at ", or_unknown(site), ", but that ",
             is_host ? "pinned host tensor" : "tensor", " has since been freed or replaced. A graph keeps addresses, ",
             "not tensors: keep it alive, and put new values in with copy_ instead of assigning another."));
  }
}

}  // namespace

void run(Node& node) {
  if (const auto* kernel = dynamic_cast<runtime::KernelNode*>(&node)) {
    Reporter reporter;
    LaunchCheck(*kernel, reporter, nullptr).run();
    return reporter.deliver();
  }
  check_work(node.name.c_str(), node.operands.data(), node.operands.size());
  node.run();
}

void replay(const runtime::Recording& recording) {
  Reporter reporter;
  // Before anything runs, so that a refused replay changes nothing.
  for (const auto& node : recording.nodes) check_alive(reporter, *node, recording.site);
  recording.for_each_node([&](Node& node) {
    if (node.op) node.op->before_replay_of(&node);
    for (const AscendcOperand& operand : node.operands) {
      if (operand.generation >= recording.first_generation) forget_marks_on(operand.address, operand.generation);
    }
    if (const auto* kernel = dynamic_cast<runtime::KernelNode*>(&node)) {
      LaunchCheck(*kernel, reporter, &recording.site).run();
    } else {
      check_mutations(node.op.get(), node.name, node.operands.data(), node.operands.size(), node.site);
      check_reads(reporter, node.name, node.operands.data(), node.operands.size(), &node);
      node.run();
      for (const AscendcOperand& operand : node.operands) {
        if (operand.use & ASCENDC_USE_WRITE) note_replayed_write(span_of(operand), operand.generation, recording.site);
      }
    }
    if (node.op) node.op->after_replay_of(&node, reporter);
  });
  reporter.deliver();
}

void check_work(const char* name, const AscendcOperand* operands, size_t operand_count) {
  check_mutations(OpCall::current().get(), name, operands, operand_count, "");
  if (!has_marks()) return;
  Reporter reporter;
  check_reads(reporter, name, operands, operand_count, nullptr);
  reporter.deliver();
  for (const AscendcOperand* it = operands; it != operands + operand_count; ++it) {
    if (it->use & ASCENDC_USE_WRITE) note_eager_write(span_of(*it));
  }
}

void report_outside_capture(const std::string& name, int64_t stream_id, const std::string& capture_site) {
  Reporter().report(Rule::kOutsideCapture, {script_site()},
                    text(name, " goes to ", stream_id == 0 ? "the default stream" : text("stream ", stream_id),
                         ", which is outside the capture begun at ", or_unknown(capture_site),
                         ", so it would run once now and be missing from every replay. Launch on the current stream, "
                         "or have that one join the capture with wait_stream."));
}

AscendcOwner owner_of(const AscendcOperand& operand) {
  if (operand.copy_to != ASCENDC_NOT_COPIED || operand.address == nullptr) return ASCENDC_OWNER_LAUNCH;
  runtime::Allocator& allocator = runtime::Allocator::instance();
  if (allocator.is_in_graph_pool(operand.address)) return ASCENDC_OWNER_POOL;
  AscendcAllocation live;
  const bool is_same = allocator.find(operand.address, live) && live.generation == operand.generation;
  return is_same || !allocator.is_mapped(operand.address, 0) ? ASCENDC_OWNER_TENSOR : ASCENDC_OWNER_FREED;
}

}  // namespace ascendc::checker
