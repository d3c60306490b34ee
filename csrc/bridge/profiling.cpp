// Reports the work that passes through the launch point to torch.profiler.
#include <ATen/record_function.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include "common.h"

namespace ascendc::bridge {
namespace {

void* begin_range(const char* name) {
  auto* range = new at::RecordFunction(at::RecordScope::FUNCTION);
  if (range->isActive()) range->before(std::string_view(name));
  return range;
}

constexpr AscendcProfiler kProfiler{sizeof(AscendcProfiler),
                                    [] { return int{torch::profiler::impl::profilerEnabled()}; }, &begin_range,
                                    [](void* range) { delete static_cast<at::RecordFunction*>(range); }};

[[maybe_unused]] const bool has_profiler = (ascendc_set_profiler(&kProfiler), true);

}  // namespace
}  // namespace ascendc::bridge
