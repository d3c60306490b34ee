// The block index, scalar helpers, constants and type traits.
//
// Many kernels define their own `min` or `AlignUp`. Ours end in an empty parameter pack, `None...`, which makes them
// the less specialised templates, so the kernel's function wins instead of being ambiguous.
#pragma once

#include <ascendc/engine.h>
#include <ascendc/numbers.h>

#include <limits>
#include <utility>

#include "core_kinds.h"
#include "printing.h"

namespace ascendc::builtins {

// A variable that reads a register of the core.
struct BlockIndex {
  operator int64_t() const { return is_count ? engine::block_count() : engine::block_index(); }

  bool is_count;
};

// The arithmetic type of an argument. Enumerators and `block_idx` count as integers.
template <class T,
          class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, BlockIndex>>>
using Number = std::conditional_t<std::is_arithmetic_v<T>, T, decltype(+std::declval<T>())>;

template <class... Numbers>
using Common = std::common_type_t<Number<Numbers>...>;

inline int64_t printable(BlockIndex index) { return index; }

// Holds the first value of a printf. A variadic function cannot end in a defaulted Site, so the conversion to this type
// records the call's line.
struct FirstPrintfValue {
  ASCENDC_FROM(T, sizeof(T) != 0)
  FirstPrintfValue(T given, ASCENDC_SITE) : site(site) {
    const auto value = printable(given);
    constexpr PrintfKind kKind = printf_kind<std::remove_const_t<decltype(value)>>();
    static_assert(kKind != PrintfKind::kOther,
                  "printf takes numbers, text and pointers. For a tensor, use DumpTensor.");
    kind = kKind;
    is_narrow = sizeof(value) == 4;
    if constexpr (kKind == PrintfKind::kInteger) integer = value;
    if constexpr (kKind == PrintfKind::kFloat || kKind == PrintfKind::kLongFloat) number = value;
    if constexpr (kKind == PrintfKind::kText || kKind == PrintfKind::kPointer) pointer = (const void*)value;
  }

  template <class... Rest>
  int print(const char* format, Rest... rest) const {
    if constexpr (engine::kPrintsNarrowIntegers) {
      if (is_narrow) return checked_print(site, format, static_cast<int32_t>(integer), rest...);
    }
#ifndef __CUDACC_RTC__  // NVRTC has no long double.
    if (kind == PrintfKind::kLongFloat) return checked_print(site, format, number, rest...);
#endif
    if (kind == PrintfKind::kInteger) return checked_print(site, format, integer, rest...);
    if (kind == PrintfKind::kText) return checked_print(site, format, static_cast<const char*>(pointer), rest...);
    if (kind == PrintfKind::kPointer) return checked_print(site, format, pointer, rest...);
    return checked_print(site, format, static_cast<double>(number), rest...);
  }

  lang::Site site;
  PrintfKind kind;
  bool is_narrow;
  int64_t integer = 0;
#ifdef __CUDACC_RTC__
  double number = 0;
#else
  long double number = 0;
#endif
  const void* pointer = nullptr;
};

// A divisor needs a conversion to this type, so a kernel's own helper is the better overload even for a literal.
struct Divisor {
  template <class T, class = Number<T>>
  constexpr Divisor(T value) : value(value) {}

  int64_t value;
};

template <class A>
using Quotient = decltype(+std::declval<Number<A>>());

namespace global {

inline int64_t get_block_idx() { return engine::block_index(); }
inline int64_t get_block_num() { return engine::block_count(); }

inline int64_t get_subblockid() { return engine::sub_block_index(); }
inline int64_t get_subblockdim() { return engine::cores_per_block(lang::kThisCore); }

inline constexpr BlockIndex block_idx{false}, block_num{true};

template <class A, class B, class... None>
constexpr Common<A, B> min(A a, B b, None...) {
  return static_cast<Common<A, B>>(b) < static_cast<Common<A, B>>(a) ? b : a;
}

template <class A, class B, class... None>
constexpr Common<A, B> max(A a, B b, None...) {
  return static_cast<Common<A, B>>(a) < static_cast<Common<A, B>>(b) ? b : a;
}

template <class A, class... None>
constexpr Common<A> abs(A a, None...) {
  return a <= 0 ? 0 - a : a;
}

// An integer gives a double, as with std::sqrt, because host code in the kernel's file finds this function too.
template <class A, class... None>
std::conditional_t<std::is_same_v<Number<A>, float>, float, double> sqrt(A a, None...) {
  return std::is_same_v<A, float> ? __builtin_sqrtf(a) : __builtin_sqrt(a);
}

constexpr bool likely(bool condition) { return __builtin_expect(condition, 1); }
constexpr bool unlikely(bool condition) { return __builtin_expect(condition, 0); }

// The scalar unit's instructions on the bits of a 64-bit word.
constexpr int64_t sff1(uint64_t word) { return word == 0 ? -1 : __builtin_ctzll(word); }
constexpr int64_t sff0(uint64_t word) { return sff1(~word); }
constexpr uint64_t sbitset1(uint64_t word, int64_t bit) { return word | uint64_t{1} << (bit & 63); }
constexpr uint64_t sbitset0(uint64_t word, int64_t bit) { return ~sbitset1(~word, bit); }

// These are templates so that they do not clash with the C library's printf.
template <class... None>
int printf(const char* format, ASCENDC_SITE) {
  return checked_print(site, format);
}

template <class... Rest>
int printf(const char* format, FirstPrintfValue first, Rest... rest) {
  return first.print(format, printable(rest)...);
}

inline constexpr int32_t AIC = 1, AIV = 2, g_coreType = ascendc_on_cube ? AIC : AIV;

}  // namespace global
}  // namespace ascendc::builtins

// This is a using-directive, because <cmath> and <cstdlib> would copy using-declarations into std.
using namespace ascendc::builtins::global;

namespace AscendC {

using ascendc::builtins::global::AIC;
using ascendc::builtins::global::AIV;
using ascendc::builtins::global::printf;

// Where a block has two vector cores, this numbers the cores, while GetBlockNum still counts blocks.
inline int64_t GetBlockIdx() { return ascendc::lang::core_index(); }
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRation() { return get_subblockdim(); }
constexpr int16_t GetDataBlockSizeInBytes() { return 32; }

template <class A, class... None>
constexpr ascendc::builtins::Quotient<A> DivCeil(A a, ascendc::builtins::Divisor b, None...) {
  using Wide = std::conditional_t<std::is_same_v<ascendc::builtins::Quotient<A>, uint64_t>, uint64_t, int64_t>;
  const Wide dividend = a, divisor = b.value;
  return divisor == 0 ? 0
                      : dividend / divisor + (dividend % divisor > 0);  // Rounding up before dividing could overflow.
}

template <class A, class... None>
constexpr ascendc::builtins::Quotient<A> Ceil(A a, ascendc::builtins::Divisor b, None...) {
  return ::AscendC::DivCeil(a, b);
}

template <class A, class... None>
constexpr ascendc::builtins::Quotient<A> CeilDivision(A a, ascendc::builtins::Divisor b, None...) {
  return ::AscendC::DivCeil(a, b);
}

template <class A, class... None>
constexpr ascendc::builtins::Quotient<A> AlignUp(A a, ascendc::builtins::Divisor unit, None...) {
  return ::AscendC::DivCeil(a, unit) * unit.value;
}

// Returns the position of the lowest bit that equals `bit`, or -1.
template <int bit>
constexpr int64_t ScalarGetSFFValue(uint64_t word) {
  static_assert(bit == 0 || bit == 1, "A bit is 0 or 1.");
  return sff1(bit ? word : ~word);
}

template <int bit>
constexpr int64_t ScalarGetCountOfValue(uint64_t word) {
  static_assert(bit == 0 || bit == 1, "A bit is 0 or 1.");
  return __builtin_popcountll(bit ? word : ~word);
}

constexpr int64_t ScalarCountLeadingZero(uint64_t word) { return word == 0 ? 64 : __builtin_clzll(word); }

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * 8; }
};

inline constexpr int32_t ONE_BLK_SIZE = 32;
inline constexpr int32_t DEFAULT_C0_SIZE = 32;
inline constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
inline constexpr int32_t ONE_REPEAT_FLOAT_SIZE = 64;
inline constexpr int32_t B32_BYTE_SIZE = 4;
inline constexpr int32_t B32_DATA_NUM_PER_BLOCK = 8;
inline constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
inline constexpr int32_t ONE_REPEAT_HALF_SIZE = 128;
inline constexpr int32_t B16_BYTE_SIZE = 2;
inline constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16;
inline constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
inline constexpr int32_t DEFAULT_BLK_STRIDE = 1;
inline constexpr int32_t DEFAULT_REPEAT_STRIDE = 8;
inline constexpr int32_t MAX_REPEAT_TIMES = 255;
inline constexpr int32_t BRCB_BROADCAST_NUMBER = 8;
inline constexpr uint64_t FULL_MASK = ~uint64_t{0};
inline constexpr uint64_t MASK_PLACEHOLDER = 0;
inline constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024;
inline constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = 184 * 1024;

template <class A, class B>
struct IsSameType : std::is_same<A, B> {};

template <bool condition, class A, class B>
struct Conditional : std::conditional<condition, A, B> {};

namespace Std {
using namespace ::std;
using ascendc::builtins::global::max;
using ascendc::builtins::global::min;
}  // namespace Std

}  // namespace AscendC
