// The reducing instructions, and reductions of a whole tensor to its first element.
#pragma once

#include "mask.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace ascendc::lang {

using AscendC::ReduceOrder;

template <class T>
ASCENDC_INLINE uint32_t position_of(Call call, int64_t count, float extreme, Local<T> source) {
  return find(call, count, [extreme](float x) { return x == extreme || x != x; }, source);
}

// Reduces to dst[0]. If `with_index`, dst[1] receives the position of the extreme, as the bits of an unsigned integer.
template <class T, class Combine>
ASCENDC_INLINE void reduce_tensor(Call call, int64_t count, Combine combine, bool with_index, Local<T> dst,
                                  Local<T> src) {
  const float total = reduce(call, count, combine, src);
  const uint32_t index = with_index ? position_of(call, count, total, src) : 0;
  if (std::is_same_v<Combine, element::Total>) engine::registers().accumulator = raw(static_cast<T>(total));
  store(included(call), PIPE_V, dst.unaligned(), static_cast<T>(total));
  if (with_index) store(included(call), PIPE_V, raw(dst.unaligned() + 1), static_cast<Raw<T>>(index));
}

// This is a routine of several instructions on the chip, so it is not limited to 255 repeats.
template <class T, class Combine>
void reduce_tensor(Call call, MaskArgument mask, uint32_t repeats, uint32_t repeat_stride, Combine combine,
                   bool with_index, Local<T> dst, Local<T> start) {
  Lanes lanes = lanes_of<true, T>(call, mask, 0);
  if (!engine::registers().counts_lanes) lanes.repeats = repeats;
  const Strided<T> src = strided<16>(call, start, 1, repeat_stride);
  flushed_pointer(call, src, lanes);
  float total = Combine::kIdentity;
  lanes.for_each_run(repeat_lanes<T>(), [&](uint32_t repeat, uint32_t first, uint32_t count) {
    total = combine(total, reduce(call, count, combine, src.at(repeat, first)));
  });
  uint32_t index = ~0u;
  if (with_index) {
    lanes.for_each_run(repeat_lanes<T>(), [&](uint32_t repeat, uint32_t first, uint32_t count) {
      const uint32_t lane = index == ~0u ? position_of(call, count, total, src.at(repeat, first)) : count;
      if (lane < count) index = repeat * repeat_lanes<T>() + first + lane;
    });
  }
  store(included(call), PIPE_V, dst.unaligned(), static_cast<T>(total));
  if (with_index) store(included(call), PIPE_V, raw(dst.unaligned() + 1), static_cast<Raw<T>>(index));
}

// The chip overwrites the work tensor. No engine does, so this only checks its start and tells the observer.
template <class T>
ASCENDC_INLINE Call with_scratch(Call call, const AscendC::LocalTensor<T>& work) {
  require_within_ub(call, work.start().address, kBlockBytes);
  if (engine::observer()) {
    const Access start{Use::kWrite, work.start().place(), {kBlockBytes}};
    report({included(call), Operation::kScratch, PIPE_V, CostClass::kIncluded, 1}, {start});
  }
  return call;
}

// The arguments that every reducing instruction has. The unit of `dst_stride` is one repeat's results.
template <class T>
struct Reduction {
  template <uint32_t kGroup, class Combine, class Result>
  ASCENDC_INLINE void run(Combine combine, Result result) const {
    using R = decltype(result(0.f, 0));
    const uint32_t pitch = fit<16>(call, "dstRepStride", dst_stride) * (repeat_lanes<T>() / kGroup) * sizeof(R);
    reduce_groups<kGroup>(call, lanes, combine, result, dst.template as<R>(), pitch,
                          strided<16>(call, src, src_block_stride, src_repeat_stride));
  }

  template <uint32_t kGroup, class Combine>
  ASCENDC_INLINE void values(Combine combine) const {
    run<kGroup>(combine, [](float total, uint32_t) { return static_cast<T>(total); });
  }

  template <class Combine>
  ASCENDC_INLINE void extremes(Combine combine, ReduceOrder order) const {
    constexpr uint32_t kLanes = repeat_lanes<T>();
    if (order == ReduceOrder::ORDER_ONLY_VALUE) return values<kLanes>(combine);
    if (order == ReduceOrder::ORDER_ONLY_INDEX) return run<kLanes>(combine, [](float, uint32_t lane) { return lane; });
    run<kLanes>(combine, [is_value_first = order == ReduceOrder::ORDER_VALUE_INDEX](float extreme, uint32_t lane) {
      using Pair = Unsigned<2 * sizeof(T)>;
      const Pair value = raw(static_cast<T>(extreme)), index = lane;
      return is_value_first ? value | index << kElementBits<T> : index | value << kElementBits<T>;
    });
  }

  Call call;
  Lanes lanes;
  Local<T> dst, src;
  int64_t dst_stride, src_block_stride, src_repeat_stride;
};

}  // namespace ascendc::lang

// `lanes` declares the mask and the repeats, in this call's order. The last argument is a method of Reduction.
#define ASCENDC_REDUCING_INSTRUCTION(name, lanes, options, ...)                                                      \
  template <class T, bool isSetMask = true>                                                                          \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_LIST lanes,                 \
                           int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, ASCENDC_LIST options) { \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                        \
    using namespace ::ascendc::lang;                                                                                 \
    using namespace ::ascendc::element;                                                                              \
    const Call call{#name, site};                                                                                    \
    const Lanes on = lanes_of<isSetMask, T>(call, mask, repeatTimes);                                                \
    const Reduction<T> reduction{call, on, dst.start(), src.start(), dstRepStride, srcBlkStride, srcRepStride};      \
    reduction.__VA_ARGS__;                                                                                           \
  }

#define ASCENDC_MASK_FIRST (::ascendc::lang::MaskArgument mask, int32_t repeatTimes)
#define ASCENDC_MASK_LAST (int32_t repeatTimes, ::ascendc::lang::MaskArgument mask)
#define ASCENDC_ORDERED (ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDC_SITE)

#define ASCENDC_TENSOR_REDUCTION(name, Combine, options, with_index)                                              \
  template <class T, bool isSetMask = true>                                                                       \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,      \
                           int64_t count, ASCENDC_LIST options) {                                                 \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                     \
    reduce_tensor(::ascendc::lang::with_scratch({#name, site}, work), ::ascendc::lang::counted<isSetMask>(count), \
                  ::ascendc::element::Combine{}, with_index, dst.start(), src.start());                           \
  }                                                                                                               \
  template <class T>                                                                                              \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,      \
                           ::ascendc::lang::MaskArgument mask, int32_t repeatTimes, int32_t srcRepStride,         \
                           ASCENDC_LIST options) {                                                                \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                     \
    reduce_tensor(::ascendc::lang::with_scratch({#name, site}, work), mask, repeatTimes, srcRepStride,            \
                  ::ascendc::element::Combine{}, with_index, dst.start(), src.start());                           \
  }

namespace AscendC {

// clang-format off
ASCENDC_TENSOR_REDUCTION(ReduceSum, Total, (ASCENDC_SITE), false)
ASCENDC_TENSOR_REDUCTION(ReduceMax, Larger, (bool calIndex = false, ASCENDC_SITE), calIndex)
ASCENDC_TENSOR_REDUCTION(ReduceMin, Smaller, (bool calIndex = false, ASCENDC_SITE), calIndex)

ASCENDC_REDUCING_INSTRUCTION(WholeReduceSum, ASCENDC_MASK_FIRST, (ASCENDC_SITE), template values<repeat_lanes<T>()>(Total{}))
ASCENDC_REDUCING_INSTRUCTION(WholeReduceMax, ASCENDC_MASK_FIRST, ASCENDC_ORDERED, extremes(Larger{}, order))
ASCENDC_REDUCING_INSTRUCTION(WholeReduceMin, ASCENDC_MASK_FIRST, ASCENDC_ORDERED, extremes(Smaller{}, order))
ASCENDC_REDUCING_INSTRUCTION(BlockReduceSum, ASCENDC_MASK_LAST, (ASCENDC_SITE), template values<kBlockLanes<T>>(Total{}))
ASCENDC_REDUCING_INSTRUCTION(BlockReduceMax, ASCENDC_MASK_LAST, (ASCENDC_SITE), template values<kBlockLanes<T>>(Larger{}))
ASCENDC_REDUCING_INSTRUCTION(BlockReduceMin, ASCENDC_MASK_LAST, (ASCENDC_SITE), template values<kBlockLanes<T>>(Smaller{}))
ASCENDC_REDUCING_INSTRUCTION(PairReduceSum, ASCENDC_MASK_LAST, (ASCENDC_SITE), template values<2>(Total{}))
// clang-format on

// Returns the result of the last ReduceSum in count form, as a value of a float type or as its bits.
template <class T = int64_t>
ASCENDC_INLINE T GetAccVal(ASCENDC_SITE) {
  const int64_t bits = ascendc::engine::registers().accumulator;
  if (bits < 0) ascendc::engine::fault({"GetAccVal", site}, "there is no sum yet. Call ReduceSum with a count first.");
  return __builtin_bit_cast(T, static_cast<ascendc::lang::Raw<T>>(bits));
}

template <class T, bool isSetMask = true>
ASCENDC_INLINE void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTimes,
                                    int32_t lanes, int32_t /*dstBlkStride*/, int32_t srcBlkStride, int32_t dstRepStride,
                                    int32_t srcRepStride, ASCENDC_SITE) {
  WholeReduceSum<T, isSetMask>(dst, src, lanes, repeatTimes, dstRepStride, srcBlkStride, srcRepStride, site);
}

}  // namespace AscendC
