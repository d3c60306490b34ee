// The primitives that take strides and a mask, and work one 256-byte repeat at a time. One warp handles a repeat, and
// reads all of it before it writes any, as the chip does. A repeat has up to 128 lanes, so it is cut into parts of 32,
// and each thread handles one lane of every part.
#pragma once

#include "copy.h"

namespace ascendc::engine {

// Whether the mask enables this thread's lane of the part.
ASCENDC_INLINE bool is_on(Mask mask, uint32_t part) {
  return (static_cast<uint32_t>(mask >> kWarp * part) >> lane() & 1) != 0;
}

template <class T>
ASCENDC_INLINE uint8_t* address_of(Repeated<T> operand, uint32_t repeat, uint32_t part) {
  return operand.start + static_cast<uint32_t>(operand.strides.offset(repeat, part * kWarp + lane()));
}

template <class T>
ASCENDC_INLINE auto read_lane(Repeated<T> source, uint32_t repeat, uint32_t part) {
  if constexpr (std::is_same_v<T, lang::Bit>) {
    return static_cast<uint8_t>(*address_of(source, repeat, part) >> lane() % 8 & 1);
  } else {
    return widened(*reinterpret_cast<const T*>(address_of(source, repeat, part)));
  }
}

// Whether no two lanes of the target share an address.
template <class T>
ASCENDC_INLINE bool is_one_to_one(Repeated<T> target, const Lanes& lanes) {
  const uint32_t span = target.strides.span({1, lanes.mask, lanes.mask});
  return target.strides.block >= kBlockBytes && (lanes.repeats < 2 || target.strides.repeat >= span);
}

template <class D, class S>
ASCENDC_INLINE bool is_disjoint_or_same(Repeated<D> target, Repeated<S> source, const Lanes& lanes) {
  const bool is_same = lang::kElementBits<D> == lang::kElementBits<S> && target.start == source.start &&
                       target.strides.block == source.strides.block && target.strides.repeat == source.strides.repeat;
  return is_same || !overlap(target.start, target.strides.span(lanes), source.start, source.strides.span(lanes));
}

// Independent repeats are spread over the warps. Otherwise the first warp runs them all, in order.
template <class Work>
ASCENDC_INLINE void for_each_repeat(uint32_t repeats, bool are_independent, const Work& work) {
  const uint32_t warp = rank() / kWarp, step = are_independent ? worker_count() / kWarp : 1;
#pragma unroll 1
  for (uint32_t repeat = warp; warp < step && repeat < repeats; repeat += step) work(repeat), __syncwarp();
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map_repeats(Repeated<D> dst, const Lanes& lanes, Element element, Repeated<S>... sources) {
  constexpr uint32_t kParts = (lang::repeat_lanes<D, S...>() + kWarp - 1) / kWarp;
  constexpr bool kGivesBits = std::is_same_v<D, lang::Bit>;
  using Result = std::conditional_t<kGivesBits, bool, D>;
  const bool are_independent = is_one_to_one(dst, lanes) && (is_disjoint_or_same(dst, sources, lanes) && ...);
  for_each_repeat(lanes.repeats, are_independent, [&](uint32_t repeat) {
    const Mask mask = lanes.of(repeat);
    Result results[kParts] = {};
#pragma unroll
    for (uint32_t part = 0; part < kParts; ++part) {
      if (is_on(mask, part)) results[part] = narrowed<Result>(element(read_lane(sources, repeat, part)...));
    }
    __syncwarp();
#pragma unroll
    for (uint32_t part = 0; part < kParts; ++part) {
      uint8_t* const address = address_of(dst, repeat, part);
      if constexpr (kGivesBits) {  // The mask has every lane on.
        const uint32_t bits = __ballot_sync(kWholeWarp, results[part]);
        if (lane() % 8 == 0 && mask != 0) *address = bits >> lane();
      } else {
        // With a block stride of 0, the last lane that writes an address wins.
        bool is_last = is_on(mask, part);
        if (dst.strides.block == 0) {
          const uint32_t same_address = __match_any_sync(kWholeWarp, is_last ? lane() % lang::kBlockLanes<D> : kWarp);
          is_last &= same_address >> lane() == 1;
          __syncwarp();
        }
        if (is_last) *reinterpret_cast<D*>(address) = results[part];
      }
    }
  });
}

template <class D, class Element, class... S>
ASCENDC_INLINE void map(Repeated<D> dst, const Lanes& lanes, Element element, Repeated<S>... sources) {
  run_on_workers([=] { map_repeats(dst, lanes, element, sources...); });
}

// Reduces the values of each kWidth threads by repeated halving, and gives all of those threads the total.
template <uint32_t kWidth, class Combine>
ASCENDC_INLINE float fold_warp(float value, Combine combine) {
#pragma unroll
  for (uint32_t half = kWidth / 2; half != 0; half /= 2) {
    value = combine(value, __shfl_down_sync(kWholeWarp, value, half, kWidth));
  }
  return __shfl_sync(kWholeWarp, value, 0, kWidth);
}

template <uint32_t kGroup, class T, class Combine, class Result>
ASCENDC_INLINE void reduce_groups(uint8_t* dst, uint32_t pitch, const Lanes& lanes, Combine combine, Result result,
                                  Repeated<T> source) {
  constexpr uint32_t kParts = lang::repeat_lanes<T>() / kWarp, kGroups = kParts * kWarp / kGroup;
  constexpr uint32_t kWidth = kGroup < kWarp ? kGroup : kWarp;
  using R = decltype(result(0.f, 0));
  run_on_workers([=] {
    const uint32_t written = (lang::end_of(lanes.mask) + kGroup - 1) / kGroup * sizeof(R);
    const bool are_independent =
        pitch >= written && !overlap(dst, lanes.repeats * pitch, source.start, source.strides.span(lanes));
    for_each_repeat(lanes.repeats, are_independent, [&](uint32_t repeat) {
      const Mask mask = lanes.of(repeat);
      float values[kParts];
#pragma unroll
      for (uint32_t part = 0; part < kParts; ++part) {
        values[part] = is_on(mask, part) ? read_lane(source, repeat, part) : +Combine::kIdentity;
      }
      __syncwarp();
      // One bit for each lane of this thread's group that is on, and for which `holds` is true.
      const auto vote = [&](uint32_t part, bool holds) {
        return __ballot_sync(kWholeWarp, is_on(mask, part) && holds) >> lane() / kWidth * kWidth &
               ~0u >> (kWarp - kWidth);
      };
      const auto matches = [&](uint32_t part, float total) {
        return values[part] == total || values[part] != values[part];
      };
      R* const results = reinterpret_cast<R*>(dst + repeat * pitch);
      if constexpr (kGroups == 1) {
        float own = combine(values[0], values[kParts / 2]);
        if constexpr (kParts == 4) own = combine(own, combine(values[1], values[3]));
        const float total = fold_warp<kWarp>(own, combine);
        uint32_t found = 0;
#pragma unroll
        for (uint32_t part = kParts; part-- > 0;) {
          if (const uint32_t bits = vote(part, matches(part, total))) found = part * kWarp + __builtin_ctz(bits);
        }
        if (lane() == 0 && mask != 0) store_unaligned(results, result(total, found));
      } else {
#pragma unroll
        for (uint32_t part = 0; part < kParts; ++part) {
          const float total = fold_warp<kGroup>(values[part], combine);
          const uint32_t on = vote(part, true), bits = vote(part, matches(part, total));
          if (lane() % kGroup == 0 && on != 0) {
            store_unaligned(results + (part * kWarp + lane()) / kGroup,
                            result(total, bits != 0 ? __builtin_ctz(bits) : 0));
          }
        }
      }
    });
  });
}

}  // namespace ascendc::engine
