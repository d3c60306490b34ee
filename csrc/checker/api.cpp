// The checker's part of the C ABI.
#include "graph/capture.h"
#include "graph/stale_ranges.h"
#include "guarded.h"
#include "checker.h"

using namespace ascendc::checker;
using ascendc::runtime::guarded;

void ascendc_set_interpreter(const AscendcInterpreter* host) { set_host(host); }

const AscendcInterpreter* ascendc_interpreter() { return host(); }

AscendcOwner ascendc_owner_of(const AscendcOperand* operand) { return owner_of(*operand); }

AscendcCheckOptions ascendc_check_options() { return options(); }

void ascendc_set_check_options(AscendcCheckOptions options) { set_options(options); }

int ascendc_is_checking() { return is_on(); }

const char* ascendc_rule_name(int rule) {
  return static_cast<size_t>(rule) < std::size(kRules) ? kRules[rule].name : nullptr;
}

void ascendc_listen_to_checker(void (*listener)(int)) { listen(listener); }

AscendcStatus ascendc_check_work(AscendcStream* stream, const char* name, const AscendcOperand* operands,
                                 size_t count) {
  return guarded([&] {
    ascendc::runtime::check_device_is_captured(ascendc::runtime::resolve(stream), name);
    if (!is_on()) return;
    ascendc::runtime::check_not_capturing(ascendc::runtime::resolve(stream), name);
    check_work(name, operands, count);
  });
}

int ascendc_wants_to_check_work() { return is_on() || ascendc::runtime::is_any_capture_running(); }

void ascendc_op_begin(const char* name, int is_declared, const AscendcOperand* arguments, size_t count) {
  OpCall::begin(name, is_declared != 0, arguments, count);
}

void ascendc_op_set_outputs(const AscendcOperand* outputs, size_t count) {
  if (OpCall::current()) OpCall::current()->set_outputs(outputs, count);
}

AscendcStatus ascendc_op_end(int has_succeeded) {
  return guarded([&] {
    if (!OpCall::current()) ascendc::runtime::fail(ASCENDC_ERROR, "ascendc_op_end has no ascendc_op_begin.");
    OpCall::end(has_succeeded != 0);
  });
}

void ascendc_mark_outdated(const void* address, uint64_t generation) {
  AscendcAllocation live;
  if (!is_on() || !ascendc_find_allocation(address, &live) || live.generation != generation) return;
  const std::string site = script_site();
  mark(span_of(live), Rule::kOverwrittenResult, site,
       text("is the result of an earlier call of a graphed or npugraph_ex function. It is intact here, but on a card "
            "the later call",
            site.empty() ? "" : " at " + site, " would have overwritten it. Clone it before that call."));
}

AscendcStatus ascendc_note_graphed_call(const char* difference, const void* address, size_t bytes) {
  return guarded([&] {
    if (!is_on()) return;
    const auto begin = reinterpret_cast<uint64_t>(address);
    if (address != nullptr) return mark({begin, begin + bytes}, Rule::kGraphedCall, script_site(), difference);
    Reporter reporter;
    reporter.report(Rule::kGraphedCall, {script_site()}, difference);
    reporter.deliver();
  });
}
