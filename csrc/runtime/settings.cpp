#include "settings.h"

#include "devices/device.h"
#include "error.h"

namespace ascendc::runtime {
namespace {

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

// As many devices as the user's list of visible ones names, or else one for each process of a distributed launch.
int default_device_count() {
  const std::string visible = environment("ASCEND_RT_VISIBLE_DEVICES");
  const int count = visible.empty()
                        ? std::max(Device::fewest_by_default(), std::atoi(environment("LOCAL_WORLD_SIZE").c_str()))
                        : 1 + std::count(visible.begin(), visible.end(), ',');
  return std::min(count, kMaxDevices);
}

Settings read_settings() {
  std::vector<std::string> chips, counts, variants{"portable", "avx2", "avx512"};
  for (const AscendcChip& chip : ascendc_chips) chips.push_back(chip.name);
  for (int count = 1; count <= kMaxDevices; ++count) counts.push_back(std::to_string(count));
  variants.resize(best_variant() + 1);

  Settings read{};
  read.chip = &ascendc_chips[read_choice("ASCENDC_SOC", chips, 0, read.problem)];
  read.variant = static_cast<AscendcVariant>(read_choice("ASCENDC_ISA", variants, best_variant(), read.problem));
  read.device_count = 1 + read_choice("ASCENDC_DEVICE_COUNT", counts, default_device_count() - 1, read.problem);
  read.waits_after_launch = read_switch("ASCEND_LAUNCH_BLOCKING");
  read.cuda_mode = static_cast<CudaMode>(
      read_choice("ASCENDC_CUDA_MODE", {"auto", "plain", "scalar", "specialised"}, 0, read.problem));
  for (const auto read_more : settings_readers) read_more(read.problem);
  return read;
}

}  // namespace

const Settings& settings() {
  static const Settings* const read = new Settings(read_settings());
  return *read;
}

int read_choice(const char* variable, const std::vector<std::string>& names, int fallback, std::string& problem) {
  const std::string value = environment(variable);
  if (value.empty()) return fallback;
  if (const auto found = std::find(names.begin(), names.end(), value); found != names.end())
    return found - names.begin();
  problem = text(variable, "=", value, " is not available here. Unset it, or set it to one of:");
  for (const std::string& name : names) problem += text(" ", name, &name == &names.back() ? "." : ",");
  return fallback;
}

void check_device(int device) {
  const int count = settings().device_count;
  if (device < 0 || device >= count) {
    fail(ASCENDC_ERROR, "Invalid device npu:", device, ": this process has ", count,
         " npu device(s). Use a lower index, or set ASCENDC_DEVICE_COUNT before it starts.");
  }
}

}  // namespace ascendc::runtime

const AscendcChip* ascendc_current_chip() { return ascendc::runtime::settings().chip; }
AscendcVariant ascendc_host_variant() { return ascendc::runtime::settings().variant; }
int ascendc_device_count() { return ascendc::runtime::settings().device_count; }
