// The 16-bit floating-point types, and the types in which vector calls compute.
#pragma once

#include <limits>
#include <type_traits>

#include "keywords.h"

namespace ascendc::lang {

template <class...>
inline constexpr bool kNever = false;

template <class T, class... Options>
inline constexpr bool kIsOneOf = (std::is_same_v<T, Options> || ...);

// A parameter of this type takes no part in deduction, so `Muls(dst, src, 2, n)` works for a float tensor.
template <class T>
using Scalar = typename std::enable_if<true, T>::type;

ASCENDC_INLINE constexpr uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
ASCENDC_INLINE constexpr float float_from(uint32_t bits) { return __builtin_bit_cast(float, bits); }

template <class T>
inline constexpr bool kIsPlainNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// In both types, encoding rounds to nearest, ties to even. Nothing branches, so that loops over them vectorise.
struct Half {
  Half() = default;
  ASCENDC_FROM(Number, kIsPlainNumber<Number>)
  constexpr Half(Number value) : bits(encode(static_cast<float>(value))) {}
  constexpr operator float() const { return decode(bits); }

  ASCENDC_INLINE static constexpr float decode(uint16_t bits) {
    const uint32_t magnitude = bits & 0x7FFFu;
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 224u << 23 : 112u << 23);
    const uint32_t subnormal = bits_of(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24f);
    const uint32_t quiet = magnitude > 0x7C00 ? 0x400000u : 0u;
    return float_from((magnitude < 0x400 ? subnormal : normal) | quiet | ((bits & 0x8000u) << 16));
  }

  ASCENDC_INLINE static constexpr uint16_t encode(float value) {
    const uint32_t magnitude = bits_of(value) & 0x7FFFFFFFu;
    const uint32_t normal = (magnitude - (112u << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    // Floats near 0.5 have the same spacing as subnormal halves, so this addition does the rounding.
    const uint32_t subnormal = bits_of(float_from(magnitude) + 0.5f) - bits_of(0.5f);
    const uint32_t finite = magnitude < bits_of(0x1p-14f) ? subnormal : normal < 0x7C00 ? normal : 0x7C00;
    const uint32_t nan = 0x7E00 | ((magnitude >> 13) & 0x3FF);
    return static_cast<uint16_t>((magnitude > 0x7F800000 ? nan : finite) | ((bits_of(value) >> 16) & 0x8000));
  }

  uint16_t bits;
};

struct Bfloat {
  Bfloat() = default;
  ASCENDC_FROM(Number, kIsPlainNumber<Number>)
  constexpr Bfloat(Number value) : bits(encode(static_cast<float>(value))) {}

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  operator Number() const {
    static_assert(kNever<Number>, "An A2 has no scalar cast from bfloat16_t. Use ToFloat, or Cast the tensor.");
    return {};
  }

  ASCENDC_INLINE static constexpr float decode(uint16_t bits) { return float_from(uint32_t{bits} << 16); }

  ASCENDC_INLINE static constexpr uint16_t encode(float value) {
    const uint32_t bits = bits_of(value);
    return static_cast<uint16_t>((value != value ? bits | 0x400000 : bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
  }

  uint16_t bits;
};

template <class T>
inline constexpr bool kIsShortFloat = kIsOneOf<T, Half, Bfloat>;

template <class T>
inline constexpr bool kIsFloat = kIsOneOf<std::remove_const_t<T>, Half, Bfloat, float, double>;

template <class T>
inline constexpr bool kIsBfloat = std::is_same_v<std::remove_const_t<T>, Bfloat>;

#define ASCENDC_NO_SCALAR_OPERATOR(op)                                                                      \
  template <class T, class = std::enable_if_t<kIsShortFloat<T>>>                                            \
  T operator op(T a, T) {                                                                                   \
    static_assert(kNever<T>, "An A2 has no scalar " #op " on half or bfloat16_t. Convert to float first."); \
    return a;                                                                                               \
  }
ASCENDC_NO_SCALAR_OPERATOR(+)
ASCENDC_NO_SCALAR_OPERATOR(-)
ASCENDC_NO_SCALAR_OPERATOR(*)
ASCENDC_NO_SCALAR_OPERATOR(/)
ASCENDC_NO_SCALAR_OPERATOR(<)
ASCENDC_NO_SCALAR_OPERATOR(>)
ASCENDC_NO_SCALAR_OPERATOR(<=)
ASCENDC_NO_SCALAR_OPERATOR(>=)
ASCENDC_NO_SCALAR_OPERATOR(==)
ASCENDC_NO_SCALAR_OPERATOR(!=)
ASCENDC_NO_SCALAR_OPERATOR(+=)
ASCENDC_NO_SCALAR_OPERATOR(-=)
ASCENDC_NO_SCALAR_OPERATOR(*=)
ASCENDC_NO_SCALAR_OPERATOR(/=)
#undef ASCENDC_NO_SCALAR_OPERATOR

// The compiler (frontend/conditionals.py) writes an arm `a` of `?:`, whose other arm is `b`, as
// `(decltype((b), OtherArm())::tag(), a)`. That is `a` itself, unless `a` is a half and `b` is a plain number.
struct OtherArm {
  ASCENDC_INLINE static constexpr void tag() {}
};

struct NumberArm {
  ASCENDC_INLINE static constexpr NumberArm tag() { return {}; }
};

template <class T, class = std::enable_if_t<kIsPlainNumber<T>>>
NumberArm operator,(T, OtherArm);

template <class T, class = std::enable_if_t<std::is_same_v<T, Half>>>
ASCENDC_INLINE constexpr float operator,(NumberArm, T value) {
  return value;
}

// Element functions take and return this type. Storing the result rounds it to T.
template <class T>
using Wide = std::conditional_t<kIsShortFloat<T>, float, T>;

template <class T>
ASCENDC_INLINE constexpr Wide<T> widen(T value) {
  if constexpr (kIsShortFloat<T>) {
    return T::decode(value.bits);
  } else {
    return value;
  }
}

// A signed 4-bit element. Two share a byte, the low nibble first, so only copies and Cast can reach them.
struct Int4 {
  uint8_t pair;
};

// The element type of the masks that Compare writes and Select reads. Eight share a byte, the lowest bit first.
struct Bit {
  uint8_t eight;
};

template <class T>
inline constexpr uint32_t kElementBits = std::is_same_v<std::remove_const_t<T>, Int4> ? 4
                                         : std::is_same_v<T, Bit>                     ? 1
                                                                                      : 8 * sizeof(T);

template <size_t kBytes>
using Unsigned =
    std::conditional_t<kBytes == 1, uint8_t,
                       std::conditional_t<kBytes == 2, uint16_t, std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;

// Calls that only move elements treat them as integers, so that every NaN keeps its bits.
template <class T>
using Raw = Unsigned<sizeof(T)>;

template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || kIsShortFloat<T>>>
ASCENDC_INLINE constexpr Raw<T> raw(T value) {
  return __builtin_bit_cast(Raw<T>, value);
}

// The types of an instruction's narrow fields, in a call's parameters. An instrumented build widens them to int32_t, so
// that it can report a value that does not fit. Arithmetic promotes them to that type anyway.
using Field8 = std::conditional_t<kIsInstrumented, int32_t, uint8_t>;
using Field16 = std::conditional_t<kIsInstrumented, int32_t, uint16_t>;

// These convert between a number of elements and a number of bytes.
template <class T>
constexpr uint64_t to_bytes(uint64_t elements) {
  return kElementBits<T> == 4 ? elements / 2 : elements * sizeof(T);
}

template <class T>
constexpr uint64_t to_elements(uint64_t bytes) {
  return kElementBits<T> == 4 ? bytes * 2 : bytes / sizeof(T);
}

// std::numeric_limits of a floating-point type, derived from its size and its precision.
template <class T, int kDigits>
struct FloatLimits {
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = kDigits;

  static constexpr T min() { return with_bits(kExponentOne); }
  static constexpr T max() { return with_bits(kInfinity - 1); }
  static constexpr T lowest() { return with_bits(kSign | (kInfinity - 1)); }
  static constexpr T epsilon() { return T(1.f / kExponentOne); }
  static constexpr T infinity() { return with_bits(kInfinity); }
  static constexpr T quiet_NaN() { return with_bits(kInfinity | kExponentOne >> 1); }
  static constexpr T denorm_min() { return with_bits(1); }

 private:
  static constexpr Raw<T> kSign = 1ull << (8 * sizeof(T) - 1), kExponentOne = 1ull << (kDigits - 1);
  static constexpr Raw<T> kInfinity = kSign - kExponentOne;

  static constexpr T with_bits(Raw<T> bits) { return __builtin_bit_cast(T, bits); }
};

}  // namespace ascendc::lang

template <>
struct std::numeric_limits<ascendc::lang::Half> : ascendc::lang::FloatLimits<ascendc::lang::Half, 11> {};

template <>
struct std::numeric_limits<ascendc::lang::Bfloat> : ascendc::lang::FloatLimits<ascendc::lang::Bfloat, 8> {};

using half = ascendc::lang::Half;
using bfloat16_t = ascendc::lang::Bfloat;
using float16_t = half;
using float32_t = float;

namespace AscendC {
using int4b_t = ascendc::lang::Int4;
}
