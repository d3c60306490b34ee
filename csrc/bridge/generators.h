// What the npu generators of both backings have in common: the default ones, and the rules of their use.
#pragma once

#include "backing.h"

namespace ascendc::bridge {

inline constexpr const char* kNewSeedInCapture =
    "NPUGeneratorImpl::set_current_seed can be called during stream capture only if new seed is the same as the "
    "original seed.";

inline void refuse_in_capture(c10::Device device, const char* action) {
  TORCH_CHECK(!is_capturing(current_stream(device)), "Do it before the capture begins: cannot ", action,
              " during NPU graph capture");
}

inline void check_generator_is_on(c10::Device device, const at::Generator& generator) {
  TORCH_CHECK(generator.device() == device, "Expected a generator on ", device, " but found one on ",
              generator.device(), ". Create it with torch.Generator(device=\"", device, "\").");
}

inline void check_state_size(const c10::TensorImpl& bytes) {
  TORCH_CHECK(bytes.numel() == 16, "An npu RNG state has 16 bytes, but this one has ", bytes.numel(),
              ". Pass what torch.npu.get_rng_state() returned.");
}

inline const at::Generator& default_generator(c10::Device device) {
  static const auto& generators = *[] {
    auto* const all = new std::vector<at::Generator>();
    for (int index = 0; index < ascendc_device_count(); ++index) {
      all->push_back(backing().make_default_generator(npu_device(index)));
    }
    return all;
  }();
  check(ascendc_check_device(device.index()));
  return generators[device.index()];
}

}  // namespace ascendc::bridge
