// npu generators on the CPU backing. As on real hardware, the state is a seed and an offset, so a graph need store only
// offsets. Each random op advances the offset by a step, and seeds torch's CPU generator with a mix of the two.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include <cstring>
#include <map>

#include "generators.h"

namespace ascendc::bridge::cpu {

// The range of one generator's sequence that one graph uses.
struct GraphSequence {
  uint64_t length = 0;            // Grows during capture.
  uint64_t seed = 0, offset = 0;  // Where the running replay starts.
};

inline constexpr uint64_t kOffsetStep = 4;  // Philox offsets, which users may set, come in fours.

class Generator final : public c10::GeneratorImpl {
 public:
  explicit Generator(c10::Device device) : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  uint64_t current_seed() const override { return state_.seed; }

  // In a capture, the seed that is already set is accepted and changes nothing.
  void set_current_seed(uint64_t seed) override {
    if (seed != state_.seed || capture_id() == 0) restore({seed, 0});
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state_.seed;
  }

  uint64_t get_offset() const override {
    refuse_in_capture(device_, "read a generator's offset");
    return state_.offset;
  }

  void set_offset(uint64_t offset) override {
    refuse_in_capture(device_, "set a generator's offset");
    restore({state_.seed, offset});
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    State state = state_;
    if (const auto found = sequences_.find(capture_id()); found != sequences_.end()) {
      if (const auto sequence = found->second.lock()) state.offset += sequence->length;
    }
    at::TensorBase bytes = at::detail::empty_cpu({sizeof(State)}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state, sizeof(State));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    check_state_size(bytes);
    State state;
    std::memcpy(&state, bytes.data(), sizeof(State));
    restore(state);
  }

  // Reserves a range of `length`, and returns the seed and the offset at which it starts.
  std::pair<uint64_t, uint64_t> advance(uint64_t length) {
    return {state_.seed, std::exchange(state_.offset, state_.offset + length)};
  }

  // Null outside a capture. The first call in a capture records a node that reserves the graph's range at each replay.
  std::shared_ptr<GraphSequence> sequence_in_capture() {
    const uint64_t id = capture_id();
    if (id == 0) return nullptr;
    // An update of a task group would draw from a different range. `check` would take the GIL while `mutex_` is held.
    const AscendcStatus status = ascendc_check_outside_task_group(current_stream(device_), "A random op");
    TORCH_CHECK(status == ASCENDC_OK, ascendc_last_error());
    if (auto known = sequences_[id].lock()) return known;
    std::erase_if(sequences_, [](const auto& entry) { return entry.second.expired(); });

    const auto sequence = std::make_shared<GraphSequence>();
    launch_task(device_, "advance_generator", [self = c10::intrusive_ptr<Generator>::reclaim_copy(this), sequence] {
      const std::lock_guard lock(self->mutex_);
      std::tie(sequence->seed, sequence->offset) = self->advance(sequence->length);
    });
    sequences_[id] = sequence;
    return sequence;
  }

 private:
  struct State {
    uint64_t seed, offset;
  };

  uint64_t capture_id() const { return ascendc_stream_capture_id(current_stream(device_)); }

  void restore(State state) {
    TORCH_CHECK(state.offset % kOffsetStep == 0, "offset must be a multiple of ", kOffsetStep);
    if (capture_id() == 0) {
      state_ = state;
      return;
    }
    TORCH_CHECK(state.seed == state_.seed, kNewSeedInCapture);
    sequence_in_capture()->length = state.offset - state_.offset;  // Wraps when it rewinds past the graph's start.
  }

  GeneratorImpl* clone_impl() const override {
    refuse_in_capture(device_, "clone a generator");
    auto* copy = new Generator(device_);
    copy->state_ = state_;
    return copy;
  }

  State state_{c10::default_rng_seed_val, 0};
  std::map<uint64_t, std::weak_ptr<GraphSequence>> sequences_;  // By capture id.
};

// One random op's position in a generator's sequence.
class RandomStep {
 public:
  // Takes the next step of `given`, or of the device's default generator. A capture leaves that to each replay.
  RandomStep(const std::optional<at::Generator>& given, c10::Device device) {
    const at::Generator& chosen = given && given->defined() ? *given : default_generator(device);
    check_generator_is_on(device, chosen);
    auto& generator = *chosen.get<Generator>();
    const std::lock_guard lock(generator.mutex_);
    if (const auto sequence = generator.sequence_in_capture()) {
      offset_ = std::exchange(sequence->length, sequence->length + kOffsetStep);
      sequence_ = sequence;
    } else {
      std::tie(seed_, offset_) = generator.advance(kOffsetStep);
    }
  }

  // Returns this thread's CPU generator, seeded to produce the op's numbers.
  at::Generator cpu_generator() const {
    thread_local at::Generator generator = at::detail::createCPUGenerator();
    const uint64_t seed = sequence_ ? sequence_->seed : seed_;
    const uint64_t step = ((sequence_ ? sequence_->offset : 0) + offset_) / kOffsetStep;
    // The CPU generator reads 32 bits of its seed. An odd multiplier keeps those distinct for 2^32 steps.
    generator.set_current_seed(seed + (seed >> 32) * 0x85EBCA6B + step * 0x9E3779B97F4A7C15);
    return generator;
  }

 private:
  std::shared_ptr<const GraphSequence> sequence_;  // In a graph: supplies the seed, and the offset to count from.
  uint64_t seed_ = 0, offset_ = 0;
};

}  // namespace ascendc::bridge::cpu
