#include "rules.h"

#include <atomic>
#include <mutex>

#include "fork_safe_mutex.h"
#include "graph/stale_ranges.h"
#include "settings.h"

namespace ascendc::checker {
namespace {

static_assert(std::size(kRules) == static_cast<size_t>(Rule::kOverwrittenResult) + 1);

struct State {
  runtime::ForkSafeMutex mutex;
  AscendcCheckOptions options = runtime::settings().check;
  std::atomic<bool> is_on{options.is_on != 0};
  void (*listener)(int) = nullptr;
};

State& state() {
  static State* const instance = new State();
  return *instance;
}

}  // namespace

bool is_on() { return state().is_on.load(std::memory_order_relaxed); }

AscendcCheckOptions options() {
  const std::lock_guard lock(state().mutex);
  return state().options;
}

void set_options(AscendcCheckOptions options) {
  const std::lock_guard lock(state().mutex);
  state().options = options;
  if (state().is_on.exchange(options.is_on) == (options.is_on != 0)) return;
  forget_marks();  // Writes are not seen while the checker is off.
  if (state().listener != nullptr) state().listener(options.is_on);
}

void listen(void (*listener)(int)) {
  const std::lock_guard lock(state().mutex);
  state().listener = listener;
  listener(state().options.is_on);
}

std::vector<std::string_view> split_names(std::string_view names) {
  std::vector<std::string_view> found;
  for (size_t start = 0; (start = names.find_first_not_of(", ", start)) != names.npos;) {
    const size_t end = names.find_first_of(", ", start);
    found.push_back(names.substr(start, end - start));
    start = end;
  }
  return found;
}

}  // namespace ascendc::checker
