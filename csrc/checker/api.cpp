// The checker's options, and its part of the C ABI.
#include <mutex>

#include "checker.h"
#include "fork_safe_mutex.h"
#include "graph/stale_ranges.h"
#include "settings.h"

using namespace ascendc::checker;
namespace runtime = ascendc::runtime;

namespace {

runtime::ForkSafeMutex options_mutex;
AscendcCheckOptions current_options{};
std::atomic<bool> is_on{false};  // A copy of the option that can be read without the lock.
void (*current_listener)(int) = nullptr;

void apply(AscendcCheckOptions options) {
  const std::lock_guard lock(options_mutex);
  const bool is_switched = is_on != (options.is_on != 0);
  if (is_switched) options.is_on ? runtime::add_observer(observer()) : runtime::remove_observer(observer());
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

// So each function below that uses the options starts with runtime::settings(), which calls this the first time.
[[maybe_unused]] const bool reads_options = (runtime::add_settings_reader(&read_options), true);

}  // namespace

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
  AscendcAllocation live;
  if (!ascendc_is_checking() || !ascendc_find_allocation(address, &live) || live.generation != generation) return;
  const std::string site = script_site();
  mark_stale(
      span_of(live), Rule::kOverwrittenResult, site,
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
