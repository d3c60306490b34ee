// The mask register, and the arguments with which a vector call says which lanes it works on.
#pragma once

#include <ascendc/core/tensor.h>

namespace AscendC {

// In both structs, a stride is the distance from one start to the next, in blocks of 32 bytes.
struct UnaryRepeatParams {
  ascendc::lang::Field16 dstBlkStride = 1, srcBlkStride = 1;
  ascendc::lang::Field8 dstRepStride = 8, srcRepStride = 8;

  ASCENDC_CONSTRUCTORS(UnaryRepeatParams, 4, dstBlkStride, srcBlkStride, dstRepStride, srcRepStride)
};

struct BinaryRepeatParams {
  ascendc::lang::Field8 dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  ascendc::lang::Field8 dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;

  ASCENDC_CONSTRUCTORS(BinaryRepeatParams, 6, dstBlkStride, src0BlkStride, src1BlkStride, dstRepStride, src0RepStride,
                       src1RepStride)
};

}  // namespace AscendC

namespace ascendc::lang {

// The `mask` argument of a call: a number of lanes, or a pointer to two words with one bit per lane.
class MaskArgument {
 public:
  ASCENDC_FROM(Number, std::is_convertible_v<Number, uint64_t>)
  constexpr MaskArgument(Number count) : value_(static_cast<uint64_t>(count)), is_count_(true) {}
  constexpr MaskArgument(const uint64_t* words) : value_(Mask{words[1]} << 64 | words[0]), is_count_(false) {}

  ASCENDC_INLINE Mask load_register(Call call, uint32_t lanes, bool counts_lanes) const {
    const bool is_prefix = is_count_ && !counts_lanes;
    if (is_prefix) report_if_too_large(call, "mask", value_, lanes);
    return engine::registers().mask = is_prefix ? first_lanes(value_) : value_;
  }

 private:
  Mask value_;
  bool is_count_;
};

// Returns the lanes of a call in its repeat form. Unless kSetsMask, the call ignores `mask` and uses the mask register.
template <bool kSetsMask, class... Operands>
ASCENDC_INLINE Lanes lanes_of(Call call, MaskArgument mask, int64_t repeats) {
  static_assert(((kElementBits<Operands> >= 16) || ...),
                "An A2 has no repeats of 8-bit lanes. Use ReinterpretCast<uint16_t>.");
  constexpr uint32_t kLanes = repeat_lanes<Operands...>();
  const bool counts_lanes = engine::registers().counts_lanes;
  const Mask held = kSetsMask ? mask.load_register(call, kLanes, counts_lanes) : Mask(engine::registers().mask);
  if (counts_lanes) return Lanes::counting(static_cast<uint32_t>(held), kLanes);
  const Mask on = held & first_lanes(kLanes);
  return {fit<8>(call, "repeatTimes", repeats), on, on};
}

ASCENDC_INLINE void reset_mask() {
  engine::registers().mask = ~Mask{0};
  engine::registers().counts_lanes = false;
}

// Returns the number of elements of a call in its count form. On the chip that form switches counter mode on and off
// again, which resets the mask. With isSetMask = false in counter mode, the call ignores `count` and uses the count
// that the kernel has put in the mask register.
template <bool kSetsMask = true>
ASCENDC_INLINE int64_t counted(int64_t count) {
  if constexpr (kSetsMask) reset_mask();
  if (kSetsMask || !engine::registers().counts_lanes) return count;
  return static_cast<uint32_t>(Mask(engine::registers().mask));
}

// The same, expressed as repeats, for an instruction that engines implement only in the repeat form.
template <bool kSetsMask, class T>
ASCENDC_INLINE Lanes counted_lanes(int64_t count) {
  const uint64_t lanes = counted<kSetsMask>(count);
  return Lanes::counting(lanes >> 32 != 0 ? ~0u : lanes, repeat_lanes<T>());
}

template <uint32_t kRepeatBits = 8, class T>
ASCENDC_INLINE Strided<T> strided(Call call, Local<T> start, int64_t block_stride, int64_t repeat_stride) {
  return {start,
          {fit<16>(call, "a block stride", block_stride) * kBlockBytes,
           fit<kRepeatBits>(call, "a repeat stride", repeat_stride) * kBlockBytes}};
}

template <class T>
ASCENDC_INLINE Strided<T> dense(Local<T> start, uint32_t lanes) {
  return {start, Strides<T>::dense(lanes)};
}

enum Role { kTarget, kSource, kSecondSource };

// These pair an operand with the two strides that `params` has for its role.
template <class T>
ASCENDC_INLINE Strided<T> in_role(Call call, Role role, Local<T> start, const AscendC::UnaryRepeatParams& params) {
  if (role == kTarget) return strided(call, start, params.dstBlkStride, params.dstRepStride);
  return strided(call, start, params.srcBlkStride, params.srcRepStride);
}

template <class T>
ASCENDC_INLINE Strided<T> in_role(Call call, Role role, Local<T> start, const AscendC::BinaryRepeatParams& params) {
  if (role == kTarget)
    return strided(call, start, fit<8>(call, "dstBlkStride", params.dstBlkStride), params.dstRepStride);
  if (role == kSource)
    return strided(call, start, fit<8>(call, "src0BlkStride", params.src0BlkStride), params.src0RepStride);
  return strided(call, start, fit<8>(call, "src1BlkStride", params.src1BlkStride), params.src1RepStride);
}

}  // namespace ascendc::lang

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

// The high word comes first, the reverse of a call's `mask[2]`.
template <class T, MaskMode = MaskMode::NORMAL>
ASCENDC_INLINE void SetVectorMask(uint64_t high, uint64_t low) {
  ascendc::engine::registers().mask = ascendc::lang::Mask{high} << 64 | low;
}

template <class T, MaskMode mode = MaskMode::NORMAL>
ASCENDC_INLINE void SetVectorMask(int32_t lanes, ASCENDC_SITE) {
  const bool counts_lanes = mode == MaskMode::COUNTER || ascendc::engine::registers().counts_lanes;
  ascendc::lang::MaskArgument(lanes).load_register({"SetVectorMask", site}, ascendc::lang::repeat_lanes<T>(),
                                                   counts_lanes);
}

ASCENDC_INLINE void SetMaskCount() { ascendc::engine::registers().counts_lanes = true; }
ASCENDC_INLINE void SetMaskNorm() { ascendc::engine::registers().counts_lanes = false; }
ASCENDC_INLINE void ResetMask() { ascendc::engine::registers().mask = ~ascendc::lang::Mask{0}; }

inline void InitSocState() {
  ascendc::lang::reset_mask();
  ascendc::engine::clear_atomic_mode();
}

}  // namespace AscendC

// The mask and the number of repeats, which every repeat form takes.
#define ASCENDC_REPEATS ::ascendc::lang::MaskArgument mask, ::ascendc::lang::Field8 repeatTimes

// A tensor as an operand of a repeat form that has `call` and `params` in scope.
#define ASCENDC_STRIDED(role, tensor) in_role(call, role, tensor.start(), params)
