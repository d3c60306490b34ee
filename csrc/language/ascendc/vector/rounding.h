// Converts one element to another type in each of the rounding modes.
#pragma once

#include <ascendc/numbers.h>

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };

}  // namespace AscendC

namespace ascendc::lang {

using AscendC::RoundMode;

template <RoundMode mode>
inline constexpr bool kRoundsToEven = mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT;

template <RoundMode mode>
ASCENDC_INLINE float round_to_whole(float x) {
  if (mode == RoundMode::CAST_FLOOR) return __builtin_floorf(x);
  if (mode == RoundMode::CAST_CEIL) return __builtin_ceilf(x);
  if (mode == RoundMode::CAST_TRUNC) return __builtin_truncf(x);
  if (mode == RoundMode::CAST_ROUND) return __builtin_truncf(x + __builtin_copysignf(0x1.fffffep-2f, x));
  return __builtin_rintf(x);
}

// Whether an inexact magnitude rounds up to the target type's next value. Otherwise it rounds down.
template <RoundMode mode>
ASCENDC_INLINE bool rounds_away(bool is_negative, bool is_at_least_halfway, bool lower_is_odd) {
  if (mode == RoundMode::CAST_FLOOR) return is_negative;
  if (mode == RoundMode::CAST_CEIL) return !is_negative;
  if (mode == RoundMode::CAST_ROUND) return is_at_least_halfway;
  return mode == RoundMode::CAST_ODD && !lower_is_odd;
}

// Returns a float that Format represents exactly, so that storing the result does not round again.
template <class Format, RoundMode mode>
ASCENDC_INLINE float round_to_format(float x) {
  const float magnitude = __builtin_fabsf(x);
  const uint16_t nearest = Format::encode(magnitude);
  const uint16_t lower = nearest - (Format::decode(nearest) > magnitude);
  const float below = Format::decode(lower), above = Format::decode(lower + 1);
  const bool is_at_least_halfway = (nearest != lower) | (magnitude - below == above - magnitude);
  const bool away = (below < magnitude) & rounds_away<mode>(x < 0, is_at_least_halfway, lower & 1);
  return __builtin_copysignf(away ? above : below, x);
}

template <RoundMode mode>
ASCENDC_INLINE float round_to_float(int64_t x) {
  const uint64_t magnitude = x < 0 ? 0 - static_cast<uint64_t>(x) : x;
  const uint64_t step = uint64_t{1} << (40 - __builtin_clzll(magnitude | 1u << 23));
  const uint64_t lost = magnitude & (step - 1);
  const bool away = lost != 0 && rounds_away<mode>(x < 0, 2 * lost >= step, (magnitude & step) != 0);
  const float rounded = static_cast<float>(magnitude - lost + (away ? step : 0));
  return x < 0 ? -rounded : rounded;
}

// Clamps to the range of To. NaN gives 0.
template <class To, class From>
ASCENDC_INLINE To saturate(From x) {
  constexpr To highest = static_cast<To>(~uint64_t{0} >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
  constexpr To lowest = std::is_signed_v<To> ? -highest - 1 : 0;
  const bool too_high = x >= static_cast<From>(highest), too_low = x <= static_cast<From>(lowest);
  const To inside = static_cast<To>((too_high | too_low | (x != x)) ? From{0} : x);
  return too_high ? highest : too_low ? lowest : inside;
}

template <class From, class To, RoundMode mode>
ASCENDC_INLINE Wide<To> convert(Wide<From> x) {
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return sizeof(To) > sizeof(From) ? static_cast<To>(x) : saturate<To>(x);
  } else if constexpr (std::is_integral_v<To>) {
    return saturate<To>(round_to_whole<mode>(x));
  } else if constexpr (std::is_same_v<From, To>) {
    return round_to_whole<mode>(x);
  } else if constexpr (kRoundsToEven<mode>) {
    return static_cast<float>(x);
  } else if constexpr (kIsShortFloat<To>) {
    return round_to_format<To, mode>(x);
  } else {
    return round_to_float<mode>(x);
  }
}

}  // namespace ascendc::lang
