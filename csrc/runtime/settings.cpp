#include "settings.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "checker/rules.h"
#include "error.h"

namespace ascendc::runtime {
namespace {

constexpr AscendcChip atlas_a2(const char* name, uint32_t soc_version, uint32_t cube_cores, uint32_t l2_mib = 192) {
  return {name,     soc_version, cube_cores, 2 * cube_cores, 192 << 10,
          16 << 20, 512 << 10,   64 << 10,   128 << 10,      l2_mib << 20};
}

// The first row is the default.
constexpr AscendcChip kChips[] = {
    atlas_a2("Ascend910B1", 220, 24), atlas_a2("Ascend910B2", 221, 24),     atlas_a2("Ascend910B2C", 222, 24),
    atlas_a2("Ascend910B3", 223, 20), atlas_a2("Ascend910B4", 224, 20, 96),
};

constexpr const char* kVariantNames[] = {"portable", "avx2", "avx512"};

AscendcVariant best_variant() {
#if defined(__x86_64__)
  // Every processor with AVX2 and FMA also has F16C, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? ASCENDC_VARIANT_AVX512 : ASCENDC_VARIANT_AVX2;
  }
#endif
  return ASCENDC_VARIANT_PORTABLE;
}

// The position of the variable's value among `name_of(0 .. count - 1)`.
template <class NameOf>
int choice(const char* variable, int count, int fallback, NameOf name_of, std::string& problem) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return fallback;
  std::string names;
  for (int index = 0; index < count; ++index) {
    if (std::string_view(value) == name_of(index)) return index;
    names += text(index == 0 ? "" : ", ", name_of(index));
  }
  problem = text(variable, "=", value, " is not available here. Unset it, or set it to one of: ", names, ".");
  return fallback;
}

AscendcCheckOptions read_check_options(std::string& problem) {
  static constexpr const char* kLevels[] = {"0", "1", "strict"};
  const int level = choice("ASCENDC_CHECK", 3, 0, [](int index) { return kLevels[index]; }, problem);
  AscendcCheckOptions options{level > 0, level == 2, 0};
  const char* const names = std::getenv("ASCENDC_CHECK_IGNORE");
  for (std::string_view name : checker::split_names(names != nullptr ? names : "")) {
    const auto is_it = [name](const checker::RuleInfo& rule) { return name == rule.name; };
    const auto* const found = std::find_if(std::begin(checker::kRules), std::end(checker::kRules), is_it);
    if (found != std::end(checker::kRules)) {
      options.ignored |= uint64_t{1} << (found - checker::kRules);
      continue;
    }
    problem = text("ASCENDC_CHECK_IGNORE names ", name, ", which is no rule that can be silenced. Use any of:");
    for (const checker::RuleInfo& rule : checker::kRules) problem += text(" ", rule.name);
  }
  return options;
}

// As many as the launcher or the user's mask says. The host has two by default, so that code for several can be tried.
int default_device_count() {
  const auto variable = [](const char* name) { return std::string_view(std::getenv(name) ? std::getenv(name) : ""); };
  const std::string_view visible = variable("ASCEND_RT_VISIBLE_DEVICES");
  const int least = variable("ASCENDC_ENGINE") == "cuda" ? 1 : 2;
  const int count = visible.empty() ? std::max(least, std::atoi(variable("LOCAL_WORLD_SIZE").data()))
                                    : 1 + std::count(visible.begin(), visible.end(), ',');
  return std::min(count, kMaxDevices);
}

Settings read_settings() {
  Settings read{};
  const auto chip_name = [](int index) { return kChips[index].name; };
  const auto variant_name = [](int index) { return kVariantNames[index]; };
  const auto count_name = [](int index) { return std::to_string(index + 1); };
  const int best = best_variant();
  read.chip = &kChips[choice("ASCENDC_SOC", std::size(kChips), 0, chip_name, read.problem)];
  read.variant = static_cast<AscendcVariant>(choice("ASCENDC_ISA", best + 1, best, variant_name, read.problem));
  read.device_count =
      1 + choice("ASCENDC_DEVICE_COUNT", kMaxDevices, default_device_count() - 1, count_name, read.problem);
  const char* const blocking = std::getenv("ASCEND_LAUNCH_BLOCKING");  // The vendor's, so no value is refused.
  read.launches_block = blocking != nullptr && *blocking != '\0' && std::string(blocking) != "0";
  static constexpr const char* kCudaModes[] = {"auto", "plain", "scalar", "specialised"};
  read.cuda_mode = static_cast<CudaMode>(
      choice("ASCENDC_CUDA_MODE", 4, 0, [](int index) { return kCudaModes[index]; }, read.problem));
  read.check = read_check_options(read.problem);
  return read;
}

}  // namespace

const Settings& settings() {
  static const Settings* const read = new Settings(read_settings());
  return *read;
}

void check_device(int device) {
  const int count = settings().device_count;
  if (device < 0 || device >= count) {
    fail(ASCENDC_ERROR, "Invalid device npu:", device, ": this process has ", count,
         " npu device(s). Use a lower index, or set ASCENDC_DEVICE_COUNT before it starts.");
  }
}

}  // namespace ascendc::runtime
