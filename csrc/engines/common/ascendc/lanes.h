// How a vector instruction addresses its operands in UB, and the registers that calls keep in a core.
#pragma once

#include <ascendc/lane_mask.h>

#include "numbers.h"

namespace ascendc::lang {

template <class T>
inline constexpr uint32_t kBlockLanes = 8 * kBlockBytes / kElementBits<T>;

// The widest operand decides how many lanes a repeat has.
template <class... Operands>
constexpr uint32_t repeat_lanes() {
  uint32_t widest = 16;
  ((widest = kElementBits<Operands> > widest ? kElementBits<Operands> : widest), ...);
  return 8 * kRepeatBytes / widest;
}

// The bytes from the start of one block, and of one repeat, to the start of the next.
template <class T>
struct Strides {
  static constexpr Strides dense(uint32_t lanes) { return {kBlockBytes, lanes * kElementBits<T> / 8}; }

  constexpr uint64_t offset(uint64_t repeat_index, uint32_t lane) const {
    return repeat_index * repeat + lane / kBlockLanes<T> * block + lane % kBlockLanes<T> * kElementBits<T> / 8;
  }

  // The offset one past the last byte that these lanes access.
  constexpr uint64_t span(const Lanes& lanes) const {
    const auto end_in = [this](uint32_t repeat_index, uint32_t end) -> uint64_t {
      if (end == 0) return 0;
      if (block == 0 && end > kBlockLanes<T>) end = kBlockLanes<T>;
      return offset(repeat_index, end - 1) + (kElementBits<T> + 7) / 8;
    };
    const uint64_t last = lanes.repeats < 1 ? 0 : end_in(lanes.repeats - 1, end_of(lanes.last));
    const uint64_t before = lanes.repeats < 2 ? 0 : end_in(lanes.repeats - 2, end_of(lanes.mask));
    return last > before ? last : before;
  }

  // The most lanes that are adjacent in memory.
  constexpr uint32_t run_lanes() const { return block == kBlockBytes ? 128 : kBlockLanes<T>; }

  uint32_t block, repeat;
};

// An operand with strides, as an engine receives it.
template <class T>
struct Repeated {
  uint8_t* start;
  Strides<T> strides;
};

// The state that one call leaves in a core for a later call. The engine supplies StateField, which can only be read or
// assigned whole. Its arguments are the field's type, its initial value and its unique number.
template <template <class, int, int> class StateField>
struct Registers {
  StateField<Mask, -1, 0> mask;
  StateField<bool, 0, 1> counts_lanes;  // Counter mode, in which `mask` is a number of lanes.
  StateField<bool, 0, 2> has_dequantisation_scale;
  StateField<uint32_t, 0, 3> dequantisation_scale;  // A float's bits.
  StateField<uint64_t, 0, 4> merged;       // How many records the last MrgSort took from each list, in 16 bits each.
  StateField<int64_t, -1, 5> accumulator;  // The bits of the last ReduceSum, or -1.
  // Buffers that were freed through another queue, and that their own queue has not reclaimed yet. Each entry has 16
  // bits, and holds the buffer's address in blocks, plus 1.
  StateField<__uint128_t, 0, 6> foreign_frees;
  StateField<__uint128_t, 0, 7> flag_sets;  // See cross_core.h.
  StateField<uintptr_t, 0, 8> system_workspace;
  StateField<bool, 0, 11> is_hf32;
  StateField<uint64_t, 1, 12> fixpipe_matrices;  // What set_nd_para was given.
};

}  // namespace ascendc::lang
