// npu generators. As on a card, the state is a seed and an offset; each random op takes one step of the offset and
// runs torch's CPU generator from a key made of the two. That is what lets a graph hold a position in the sequence.
#pragma once

#include <ATen/core/Generator.h>

#include <memory>
#include <optional>

#include "common.h"

namespace ascendc::bridge {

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
