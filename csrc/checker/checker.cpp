// The checker as an observer of the runtime, with its options and its part of the C ABI. It applies the rules about
// whole nodes, ops and graphs, and hands each kernel to a LaunchCheck.
#include <mutex>

#include "graph/capture.h"
#include "graph/stale_ranges.h"
#include "kernel/block_check.h"
#include "op_check.h"

namespace ascendc::checker {
namespace {

using runtime::Node, runtime::Recording, runtime::Stream;

std::string describe(const AscendcOperand& operand, const Node& node) {
  return text("argument '", operand.name, "' of ", node.title());
}

// Checks one eager node or, if `graph` is not null, one replay.
class RunCheck final : public runtime::RunObserver {
 public:
  RunCheck(const Stream& stream, const Recording* graph) : stream_(stream), graph_(graph) {
    if (graph == nullptr) return;
    // This comes before any node runs, so that a refused replay changes nothing.
    for (const auto& node : graph->nodes) check_tensors_are_alive(*node);
  }

  void begin_node(const Node& node) override {
    graph_ != nullptr ? renew_captured_memory(node) : check_not_beside_capture(node);
    if (node.is_kernel()) {
      launch_.emplace(static_cast<const runtime::KernelNode&>(node), reporter_, graph_ ? &graph_->site : nullptr);
      return;
    }
    check_mutations(node);
    check_reads(node);
    if (graph_ != nullptr) return;
    // An eager node may be a placeholder for work that the caller has yet to do, and a warning may stop that work.
    reporter_.deliver();
    for (const AscendcOperand& operand : node.operands) {
      if (operand.use & ASCENDC_USE_WRITE) note_eager_write(span_of(operand));
    }
  }

  void end_node(const Node& node) override {
    if (launch_) {
      launch_->finish();
      launch_.reset();
    } else if (graph_ != nullptr) {
      for (const AscendcOperand& operand : node.operands) {
        if (operand.use & ASCENDC_USE_WRITE) note_replayed_write(span_of(operand), operand.generation, graph_->site);
      }
    }
    if (graph_ != nullptr) end_replayed_calls(node, reporter_);
  }

  void finish() override { reporter_.deliver(); }

  bool observes_blocks() const override { return true; }
  std::shared_ptr<lang::BlockObserver> begin_block(const runtime::KernelNode&, const AscendcCore& core) override {
    return std::make_shared<BlockCheck>(*launch_, core);
  }

 private:
  // On a card, the allocator would by now have given a freed tensor's memory to some other tensor.
  void check_tensors_are_alive(const Node& node) {
    for (const AscendcOperand& operand : node.operands) {
      if (ascendc_owner_of(&operand) != ASCENDC_OWNER_FREED) continue;
      const bool is_host = runtime::Allocator::instance().is_pinned(operand.address);
      const std::string& site = node.site.empty() ? graph_->site : node.site;
      reporter_.report(
          Rule::kFreedTensor, {script_site(), site},
          text("the replay uses ", describe(operand, node), ", captured at ", or_unknown(site), ", but that ",
               is_host ? "pinned host tensor" : "tensor",
               " has since been freed or replaced. A graph keeps addresses, ",
               "not tensors: keep it alive, and put new values in with copy_ instead of assigning another."));
    }
  }

  void check_not_beside_capture(const Node& node) {
    const auto capture_site = runtime::site_of_own_capture();
    if (!capture_site) return;
    reporter_.report(
        Rule::kOutsideCapture, {script_site()},
        text(node.title(), " goes to ", stream_.id == 0 ? "the default stream" : text("stream ", stream_.id),
             ", which is outside the capture begun at ", or_unknown(*capture_site),
             ", so it would run once now and be missing from every replay. Launch on the current stream, "
             "or have that one join the capture with wait_stream."));
  }

  // Each replay uses the memory that its capture allocated as if that memory were new.
  void renew_captured_memory(const Node& node) {
    begin_replayed_calls(node);
    for (const AscendcOperand& operand : node.operands) {
      if (operand.generation >= graph_->first_generation) clear_stale_allocation(operand.address, operand.generation);
    }
  }

  void check_mutations(const Node& node) {
    if (!node.op || !node.op->is_declared) return;
    for (const AscendcOperand& operand : node.operands) {
      if ((operand.use & ASCENDC_USE_WRITE) == 0) continue;
      if (const auto mutation = find_undeclared_mutation(*node.op, span_of(operand))) {
        reporter_.report(Rule::kUndeclaredMutation, {node.site, script_site()}, text(node.name, " ", mutation()));
      }
    }
  }

  void check_reads(const Node& node) {
    for (const AscendcOperand& operand : node.operands) {
      if ((operand.use & ASCENDC_USE_READ) == 0 || !has_stale_ranges()) continue;
      check_stale_read(
          reporter_, span_of(operand), graph_ ? operand.generation : runtime::kAnyGeneration,
          [&] { return describe(operand, node); }, [&] { return node.site.empty() ? script_site() : node.site; });
    }
  }

  const Stream& stream_;
  const Recording* const graph_;
  Reporter reporter_;
  std::optional<LaunchCheck> launch_;  // Set while a kernel runs.
};

struct Checker final : runtime::Observer {
  std::unique_ptr<runtime::RunObserver> begin_run(const Stream& stream, const Recording* graph) override {
    return std::make_unique<RunCheck>(stream, graph);
  }

  // A captured call has written nothing yet. Its outputs are checked in each replay instead.
  void on_op_end(OpCall& op) override {
    if (op.last_node != nullptr) return;
    Reporter reporter;
    check_outputs(op, reporter);
  }

  // Poison shows what an op leaves unwritten. A capture runs nothing, so each replay poisons a graph's memory.
  void on_allocate(const AscendcAllocation& allocation, bool is_in_graph_pool) override {
    if (!is_in_graph_pool && OpCall::current()) poison(allocation.address, allocation.bytes);
  }
} checker;

runtime::ForkSafeMutex options_mutex;
AscendcCheckOptions current_options{};
std::atomic<bool> is_on{false};  // A copy of the option that can be read without the lock.
void (*current_listener)(int) = nullptr;

void apply(AscendcCheckOptions options) {
  const std::lock_guard lock(options_mutex);
  const bool is_switched = is_on != (options.is_on != 0);
  if (is_switched) options.is_on ? runtime::add_observer(checker) : runtime::remove_observer(checker);
  current_options = options;
  is_on = options.is_on;
  if (!is_switched) return;
  clear_stale_ranges();  // Writes go unseen while the checker is off, so the ranges would be out of date.
  if (current_listener != nullptr) current_listener(options.is_on);
}

void read_options(std::string& problem) {
  const int level = runtime::read_choice("ASCENDC_CHECK", {"0", "1", "strict"}, 0, problem);
  AscendcCheckOptions options{level > 0, level == 2, 0};
  const std::string ignored = runtime::environment("ASCENDC_CHECK_IGNORE");
  for (std::string_view name : split_names(ignored)) {
    const auto has_name = [name](const RuleInfo& rule) { return name == rule.name; };
    if (const auto* found = std::find_if(std::begin(kRules), std::end(kRules), has_name); found != std::end(kRules)) {
      options.ignored |= uint64_t{1} << (found - kRules);
      continue;
    }
    problem = text("ASCENDC_CHECK_IGNORE names ", name, ", which is no rule that can be silenced. Use any of:");
    for (const RuleInfo& rule : kRules) problem += text(" ", rule.name);
  }
  apply(options);
}

// The first call of runtime::settings() runs read_options, so each function below that uses the options calls it first.
[[maybe_unused]] const bool reads_options = (runtime::settings_readers.push_back(&read_options), true);

}  // namespace
}  // namespace ascendc::checker

using namespace ascendc::checker;
namespace runtime = ascendc::runtime;

AscendcCheckOptions ascendc_check_options() {
  runtime::settings();
  const std::lock_guard lock(options_mutex);
  return current_options;
}

AscendcStatus ascendc_set_check_options(AscendcCheckOptions options) {
  runtime::settings();
  return runtime::guarded([&] { apply(options); });
}

int ascendc_is_checking() {
  runtime::settings();
  return is_on.load(std::memory_order_relaxed);
}

void ascendc_listen_to_checker(void (*listener)(int)) {
  runtime::settings();
  const std::lock_guard lock(options_mutex);
  current_listener = listener;
  listener(current_options.is_on);
}

const char* ascendc_rule_name(int rule) {
  return static_cast<size_t>(rule) < std::size(kRules) ? kRules[rule].name : nullptr;
}

void ascendc_mark_outdated(const void* address, uint64_t generation) {
  const auto live = ascendc_is_checking() ? runtime::Allocator::instance().find(address, generation) : std::nullopt;
  if (!live) return;
  const std::string site = script_site();
  mark_stale(
      span_of(*live), Rule::kOverwrittenResult, site,
      text("is the result of an earlier call of a graphed or npugraph_ex function. It is intact here, but on a card "
           "the later call",
           site.empty() ? "" : " at " + site, " would have overwritten it. Clone it before that call."));
}

AscendcStatus ascendc_note_graphed_call(const char* difference, const void* address, size_t bytes) {
  return runtime::guarded([&] {
    if (!ascendc_is_checking()) return;
    const auto begin = reinterpret_cast<uint64_t>(address);
    if (address != nullptr) return mark_stale({begin, begin + bytes}, Rule::kGraphedCall, script_site(), difference);
    Reporter reporter;
    reporter.report(Rule::kGraphedCall, {script_site()}, difference);
    reporter.deliver();
  });
}
