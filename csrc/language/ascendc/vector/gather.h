// Calls that pick elements from UB: by strides, by offsets, or by a pattern of bits.
#pragma once

#include "mask.h"

namespace AscendC {

struct CopyRepeatParams {
  ascendc::lang::Field16 dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;

  ASCENDC_CONSTRUCTORS(CopyRepeatParams, 4, dstStride, srcStride, dstRepeatSize, srcRepeatSize)
};

struct GatherMaskParams {
  ascendc::lang::Field8 src0BlockStride = 1;
  ascendc::lang::Field16 repeatTimes = 0, src0RepeatStride = 8;
  ascendc::lang::Field8 src1RepeatStride = 8;

  ASCENDC_CONSTRUCTORS(GatherMaskParams, 4, src0BlockStride, repeatTimes, src0RepeatStride, src1RepeatStride)
};

}  // namespace AscendC

namespace ascendc::lang {

// The source of GatherMask. In counter mode a repeat has `count` lanes, however many bytes that makes.
template <class T>
struct GatherMaskSource {
  GatherMaskSource(Call call, Local<T> start, bool counts_lanes, uint32_t count,
                   const AscendC::GatherMaskParams& params)
      : src(strided<16>(call, start, fit<8>(call, "src0BlockStride", params.src0BlockStride), params.src0RepeatStride)),
        repeats(fit<16>(call, "repeatTimes", params.repeatTimes)),
        lanes(counts_lanes ? count : repeat_lanes<T>()) {
    ASCENDC_REQUIRE(GatherMask, T, ASCENDC_MOVABLE);
    if (counts_lanes) reset_mask();
  }

  Strided<T> src;
  uint32_t repeats, lanes;
};

// Patterns 1 and 2 keep one lane of each two, 3 to 6 one of each four, and 7 all.
template <class T>
uint64_t gather_by_fixed_pattern(Call call, uint32_t pattern, Local<T> dst, GatherMaskSource<T> from) {
  if (pattern < 1 || pattern > 7) engine::fault(call, "there is no pattern %u. Use 1 to 7, or a tensor.", pattern);
  const uint32_t step = pattern <= 2 ? 2 : pattern <= 6 ? 4 : 1, first = (pattern + 1) % step;
  const uint32_t kept = (uint64_t{from.lanes} + step - 1 - first) / step;
  if (kept == 0 || from.repeats == 0) return 0;
  const auto offset = [=, strides = from.src.strides](uint32_t repeat, uint32_t index) {
    return strides.offset(repeat, first + index * step);
  };
  const uint64_t span = round_up_to_block(offset(from.repeats - 1, kept - 1) + 1);
  rearrange(call, from.repeats, kept, rows_at(dst, from.repeats, kept, kept * sizeof(T)),
            Scattered{from.src.start, span, offset});
  return uint64_t{from.repeats} * kept;
}

template <class T>
uint64_t gather_by_bits(Call call, Local<uint8_t> bits, uint32_t bits_pitch, Local<T> dst, GatherMaskSource<T> from) {
  call = as_one_instruction(CostClass::kGather, from.repeats * repeats_in(bytes_of<T>(from.lanes)), call);
  uint64_t kept = 0;
  for (uint32_t repeat = 0; repeat < from.repeats; ++repeat) {
    for (uint32_t first = 0; first < from.lanes; first += 8) {
      uint32_t byte = load<uint8_t>(call, PIPE_V, bits + (repeat * bits_pitch + first / 8));
      if (from.lanes - first < 8) byte &= (1u << (from.lanes - first)) - 1;
      for (; byte != 0; byte &= byte - 1) move(call, dst + kept++, from.src.at(repeat, first + __builtin_ctz(byte)));
    }
  }
  return kept;
}

}  // namespace ascendc::lang

namespace AscendC {

template <class T, bool isSetMask = true>
ASCENDC_INLINE void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_REPEATS,
                         const CopyRepeatParams& params, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Copy, T, ASCENDC_MOVABLE);
  using namespace ascendc::lang;
  const Call call{"Copy", site};
  map(call, lanes_of<isSetMask, T>(call, mask, repeatTimes), ascendc::element::Same{},
      strided<12>(call, raw(dst.start()), params.dstStride, params.dstRepeatSize),
      strided<12>(call, raw(src.start()), params.srcStride, params.srcRepeatSize));
}

// The base and the offsets count bytes.
template <class T>
ASCENDC_INLINE void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
                           uint32_t base, int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Gather, T, ASCENDC_MOVABLE);
  using namespace ascendc::lang;
  gather({"Gather", site}, counted(count), raw(dst.start()), raw(src.start().after(base)), offsets.start());
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            ASCENDC_REPEATS, ascendc::lang::Field16 dstRepStride, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Gather, T, ASCENDC_MOVABLE);
  using namespace ascendc::lang;
  const Call call{"Gather", site};
  const auto to = strided<16>(call, raw(dst.start()), 1, dstRepStride);
  const Lanes lanes = lanes_of<true, T>(call, mask, repeatTimes);
  const Call part = as_one_instruction(CostClass::kGather, lanes.repeats, call);
  const auto gather_run = [&](uint32_t repeat, uint32_t lane, uint32_t count) {
    gather(part, count, to.at(repeat, lane), raw(src.start().after(base)),
           offsets.start() + (repeat * repeat_lanes<T>() + lane));
  };
  lanes.for_each_run(repeat_lanes<T>(), gather_run);
}

// Packs the chosen elements into dst, and stores their number in `kept`.
template <class T>
ASCENDC_INLINE void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool reduceMode,
                               uint32_t mask, const GatherMaskParams& params, uint64_t& kept, ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Call call{"GatherMask", site};
  kept = gather_by_fixed_pattern(call, pattern, dst.start(),
                                 GatherMaskSource<T>(call, src.start(), reduceMode, mask, params));
}

template <class T, class U>
ASCENDC_INLINE void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern,
                               bool reduceMode, uint32_t mask, const GatherMaskParams& params, uint64_t& kept,
                               ASCENDC_SITE) {
  using namespace ascendc::lang;
  static_assert(std::is_same_v<U, Raw<T>>,
                "GatherMask takes a uint16_t pattern for 16-bit data and a uint32_t one for 32-bit data. Use "
                "ReinterpretCast on the pattern.");
  const Call call{"GatherMask", site};
  kept = gather_by_bits(call, pattern.start().template as<uint8_t>(),
                        fit<8>(call, "src1RepeatStride", params.src1RepeatStride) * kBlockBytes, dst.start(),
                        GatherMaskSource<T>(call, src.start(), reduceMode, mask, params));
}

}  // namespace AscendC
