// npu generators. As on a card, the state is a seed and an offset; each random op takes one step of the offset and
// runs torch's CPU generator from a key made of the two. That is what lets a graph hold a position in the sequence.
#pragma once

#include <ATen/core/Generator.h>

#include <memory>
#include <optional>

#include "common.h"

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

at::Generator new_generator(c10::Device device);
const at::Generator& default_generator(c10::Device device);

struct GraphSequence;

// One random op's share of a generator's sequence.
class Draw {
 public:
  // Takes the next step of `generator`, or of the device's default one. In a capture, only replays advance it.
  Draw(const std::optional<at::Generator>& generator, c10::Device device);

  // This thread's CPU generator, set to produce the op's numbers.
  at::Generator cpu_generator() const;

 private:
  std::shared_ptr<const GraphSequence> sequence_;  // In a graph: supplies the seed, and the offset to count from.
  uint64_t seed_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace ascendc::bridge
