// Cast and its relatives: which conversions an A2 has, and in which rounding modes.
#pragma once

#include "mask.h"
#include "rounding.h"

namespace ascendc::lang {

constexpr uint32_t mode_bit(RoundMode mode) { return 1u << static_cast<uint32_t>(mode); }

// Returns one bit for each RoundMode in which the chip converts this pair of types.
template <class From, class To>
constexpr uint32_t cast_modes() {
  constexpr uint32_t none = mode_bit(RoundMode::CAST_NONE), odd = mode_bit(RoundMode::CAST_ODD);
  constexpr uint32_t five = odd - 1 - none;
  if (kIsOneOf<From, float>) {
    return kIsOneOf<To, Half> ? five | odd | none : kIsOneOf<To, Bfloat, float, int64_t, int32_t, int16_t> ? five : 0;
  }
  if (kIsOneOf<From, Half>) {
    if (kIsOneOf<To, int8_t, uint8_t, Int4>) return five | none;
    return kIsOneOf<To, float> ? none : kIsOneOf<To, int32_t, int16_t> ? five : 0;
  }
  if (kIsOneOf<From, Bfloat>) return kIsOneOf<To, float> ? none : kIsOneOf<To, int32_t> ? five : 0;
  if (kIsOneOf<From, int8_t, uint8_t, Int4>) return kIsOneOf<To, Half> ? none : 0;
  if (kIsOneOf<From, int16_t>) return kIsOneOf<To, Half> ? five | none : kIsOneOf<To, float> ? none : 0;
  if (kIsOneOf<From, int32_t>)
    return kIsOneOf<To, float, Half> ? five | none : kIsOneOf<To, int64_t, int16_t> ? none : 0;
  if (kIsOneOf<From, int64_t>) return kIsOneOf<To, float> ? five : kIsOneOf<To, int32_t> ? none : 0;
  return 0;
}

// The chip's only conversion from int32_t to half multiplies by the scale of SetDeqScale, in every mode.
ASCENDC_INLINE auto dequantisation(Call call) {
  if (!engine::registers().has_dequantisation_scale) {
    engine::fault(call,
                  "an A2 converts int32_t to half only with a scale. Call SetDeqScale first, with 1 to keep the "
                  "values, or go through float.");
  }
  return [scale = float_from(engine::registers().dequantisation_scale)](int32_t x) { return x * scale; };
}

// Converts int4b_t a byte at a time, which corresponds to two halves. A run may start in the middle of a byte, if
// `skipped` is 1, and may end in the middle of one.
template <RoundMode mode>
void cast_nibbles(Call call, uint32_t skipped, int64_t count, Local<Int4> dst, Local<Half> src) {
  const auto nibble = [](uint16_t bits) {
    const int8_t whole = convert<Half, int8_t, mode>(Half::decode(bits));
    return (whole < -8 ? -8 : whole > 7 ? 7 : whole) & 15;
  };
  const auto replace = [&](uint32_t lane, uint32_t shift) {
    const Local<uint8_t> byte = dst.as<uint8_t>() + (skipped + lane) / 2;
    const auto element = [=](uint8_t old, uint16_t bits) { return (old & 0xF0 >> shift) | nibble(bits) << shift; };
    map(call, 1, element, byte, byte, raw(src + lane));
  };
  if (skipped) replace(0, 4);
  const auto pack = [=](uint32_t pair) { return nibble(pair) | nibble(pair >> 16) << 4; };
  map(call, (count - skipped) >> 1, pack, dst.as<uint8_t>() + skipped, (src + skipped).as<uint32_t>());
  if ((count - skipped) & 1) replace(count - 1, 0);
}

template <RoundMode mode>
void cast_nibbles(Call call, uint32_t skipped, int64_t count, Local<Half> dst, Local<Int4> src) {
  const auto low = [](uint8_t byte) -> uint32_t { return Half::encode(((byte & 15) ^ 8) - 8); };
  const auto high = [=](uint8_t byte) { return low(byte >> 4); };
  if (skipped) map(call, 1, high, raw(dst), src.as<uint8_t>());
  const auto unpack = [=](uint8_t byte) { return low(byte) | high(byte) << 16; };
  map(call, (count - skipped) >> 1, unpack, (dst + skipped).as<uint32_t>(), src.as<uint8_t>() + skipped);
  if ((count - skipped) & 1) map(call, 1, low, raw(dst + (count - 1)), src.as<uint8_t>() + (skipped + count - 1) / 2);
}

template <RoundMode mode, class From, class To>
ASCENDC_INLINE void cast_nibbles(Call call, int64_t count, Local<To> dst, Local<From> src) {
  cast_nibbles<mode>(as_one_instruction(CostClass::kUnary, repeats_in(bytes_of<Half>(count)), call), 0, count, dst,
                     src);
}

template <RoundMode mode, class From, class To>
void cast_nibbles(Call call, const Lanes& lanes, Strided<To> dst, Strided<From> src) {
  call = as_one_instruction(CostClass::kUnary, lanes.repeats, call);
  lanes.for_each_run(kBlockLanes<Half>, [&](uint32_t repeat, uint32_t first, uint32_t count) {
    cast_nibbles<mode>(call, first % 2, count, dst.at(repeat, first), src.at(repeat, first));
  });
}

// Converts in `mode` and returns true, if that is the wanted mode and the chip has it. `lanes` is a count, with Local
// operands, or Lanes, with Strided ones.
template <RoundMode mode, class Pattern, template <class> class Operand, class From, class To>
ASCENDC_INLINE bool cast_if(RoundMode wanted, Call call, const Pattern& lanes, Operand<To> dst, Operand<From> src) {
  if constexpr ((cast_modes<From, To>() & mode_bit(mode)) != 0) {
    if (wanted != mode) return false;
    if constexpr (kIsOneOf<Int4, From, To>) {
      cast_nibbles<mode>(call, lanes, dst, src);
    } else if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<To, Half>) {
      map(call, lanes, dequantisation(call), dst, src);
    } else if constexpr (kIsFloat<From> && kIsFloat<To> && !std::is_same_v<From, To> && kRoundsToEven<mode>) {
      map(call, lanes, element::Same{}, dst, src);  // Engines have fast paths for this function.
    } else {
      map(call, lanes, [](Wide<From> x) { return convert<From, To, mode>(x); }, dst, src);
    }
    return true;
  }
  return false;
}

ASCENDC_FAULTS __attribute__((cold, noinline)) inline void cast_mode_fault(Call call, RoundMode mode, uint32_t modes) {
  static constexpr const char* kNames[] = {" CAST_NONE",  " CAST_RINT",  " CAST_FLOOR", " CAST_CEIL",
                                           " CAST_ROUND", " CAST_TRUNC", " CAST_ODD"};
  const auto listed = [&](int index) { return modes >> index & 1 ? kNames[index] : ""; };
  engine::fault(call, "an A2 does not convert between these two types with%s. Use one of:%s%s%s%s%s%s%s.",
                kNames[static_cast<uint32_t>(mode) % 7], listed(0), listed(1), listed(2), listed(3), listed(4),
                listed(5), listed(6));
}

// Refuses a pair that the chip lacks. Each message suggests steps that round no worse than a direct conversion would.
template <class From, class To>
constexpr void require_cast() {
  constexpr auto is_known = [](auto value) {
    return kIsOneOf<decltype(value), float, Half, Bfloat, Int4, int8_t, uint8_t, int16_t, int32_t, int64_t>;
  };
  constexpr bool kExists = cast_modes<From, To>() != 0;
  if constexpr (std::is_same_v<From, To>) {
    static_assert(kExists, "An A2 has no Cast from a type to itself. Copy the tensor with DataCopy.");
  } else if constexpr (!is_known(From{}) || !is_known(To{})) {
    static_assert(
        kExists,
        "An A2 has no Cast between these two types. ReinterpretCast an unsigned one to the signed type of its "
        "size, if the values fit that, and convert any other on the host.");
  } else if constexpr (kIsOneOf<From, Int4, int8_t, uint8_t>) {
    static_assert(kExists, "An A2 has no Cast between these two types. Go through half, which holds every value.");
  } else if constexpr (kIsOneOf<To, Int4, int8_t, uint8_t>) {
    static_assert(kExists,
                  "An A2 has no Cast between these two types. Go through float and then half, and round to "
                  "a whole number while in float, with a Cast from float to float.");
  } else if constexpr (kIsOneOf<From, int32_t, int64_t> && std::is_same_v<To, Bfloat>) {
    static_assert(
        kExists,
        "An A2 has no Cast between these two types. Go through float. Only beyond 2^24 does that round twice.");
  } else {
    static_assert(kExists, "An A2 has no Cast between these two types. Go through float.");
  }
}

template <class Pattern, template <class> class Operand, class From, class To>
ASCENDC_INLINE void cast_in_mode(Call call, RoundMode mode, const Pattern& lanes, Operand<To> dst, Operand<From> src) {
  require_cast<From, To>();
  const bool done = cast_if<RoundMode::CAST_NONE>(mode, call, lanes, dst, src) ||
                    cast_if<RoundMode::CAST_RINT>(mode, call, lanes, dst, src) ||
                    cast_if<RoundMode::CAST_FLOOR>(mode, call, lanes, dst, src) ||
                    cast_if<RoundMode::CAST_CEIL>(mode, call, lanes, dst, src) ||
                    cast_if<RoundMode::CAST_ROUND>(mode, call, lanes, dst, src) ||
                    cast_if<RoundMode::CAST_TRUNC>(mode, call, lanes, dst, src) ||
                    cast_if<RoundMode::CAST_ODD>(mode, call, lanes, dst, src);
  if (done) return;
  if constexpr (std::is_same_v<From, To>) {
    engine::fault(call,
                  "on an A2 a Cast from float to float only rounds to a whole number, as with CAST_RINT or CAST_FLOOR. "
                  "To keep the values, copy them with DataCopy.");
  } else {
    cast_mode_fault(call, mode, cast_modes<From, To>());
  }
}

}  // namespace ascendc::lang

namespace AscendC {

template <class To, class From, bool isSetMask = true>
ASCENDC_INLINE void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, int64_t count,
                         ASCENDC_SITE) {
  cast_in_mode({"Cast", site}, mode, ascendc::lang::counted<isSetMask>(count), dst.start(), src.start());
}

// A repeat has the lanes of the wider type, and each side's strides count its own blocks.
template <class To, class From, bool isSetMask = true>
ASCENDC_INLINE void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, ASCENDC_REPEATS,
                         const UnaryRepeatParams& params, ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Call call{"Cast", site};
  cast_in_mode(call, mode, lanes_of<isSetMask, To, From>(call, mask, repeatTimes), ASCENDC_STRIDED(kTarget, dst),
               ASCENDC_STRIDED(kSource, src));
}

inline void SetDeqScale(half scale) {
  ascendc::engine::registers().dequantisation_scale = ascendc::lang::bits_of(scale);
  ascendc::engine::registers().has_dequantisation_scale = true;
}

// dst = src * scale + offset, computed in half.
template <class T, bool isReuseSource = false>
ASCENDC_INLINE void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, float scale, float offset,
                                int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(AscendQuant, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  const auto element = [=](float x) {
    const auto in_half = [](float value) { return widen(half(value)); };
    return convert<half, int8_t, RoundMode::CAST_RINT>(in_half(in_half(in_half(x) * in_half(scale)) + in_half(offset)));
  };
  map(routine("AscendQuant", site), counted(count), element, dst.start(), src.start());
}

template <class T, bool isReuseSource = false>
ASCENDC_INLINE void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH, float scale,
                                float offset, int64_t count, ASCENDC_SITE) {
  AscendQuant(dst, src, scale, offset, count, site);
}

template <class T, bool isReuseSource = false>
ASCENDC_INLINE void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, float scale, float offset,
                                ASCENDC_SITE) {
  AscendQuant(dst, src, scale, offset, src.GetSize(), site);
}

template <class From, class To, RoundMode mode>
ASCENDC_INLINE To ScalarCast(From value) {
  using ascendc::lang::kIsOneOf;
  static_assert(kIsOneOf<From, float> && kIsOneOf<To, half, int32_t> &&
                    (ascendc::lang::cast_modes<From, To>() & ascendc::lang::mode_bit(mode)) != 0,
                "ScalarCast converts float to int32_t or half, in a mode that Cast has for that pair.");
  return static_cast<To>(ascendc::lang::convert<From, To, mode>(value));
}

inline float ToFloat(bfloat16_t value) { return ascendc::lang::widen(value); }
inline bfloat16_t ToBfloat16(float value) { return value; }

}  // namespace AscendC
