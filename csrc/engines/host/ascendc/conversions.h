// Conversions between float and the 16-bit types, for which compilers do not find the good instructions by themselves.
// They overload `map_strip` of vector.h, and use vector extensions since <immintrin.h> would double the build time.
#pragma once

#include <ascendc/element_functions.h>

namespace ascendc::engine {

// How many lanes a vector loop takes at a time.
inline constexpr size_t kStrip = 128;

// Presents a strip of an operand in a type that the compiler vectorises well. With F16C, halves pass through floats.
template <class T>
struct Strip {
  ASCENDC_INLINE const T* read(const T* source, size_t) { return source; }
  ASCENDC_INLINE T* output_for(T* target) { return target; }
  ASCENDC_INLINE void write(T*, size_t) {}
};

#ifdef __F16C__
typedef float Floats __attribute__((vector_size(32), aligned(4)));
typedef short Halves __attribute__((vector_size(16), aligned(2)));

ASCENDC_INLINE void map_strip(float* target, size_t count, element::Same, const half* source) {
  size_t lane = 0;
  for (; lane + 8 <= count; lane += 8) {
    *reinterpret_cast<Floats*>(target + lane) =
        __builtin_ia32_vcvtph2ps256(*reinterpret_cast<const Halves*>(source + lane));
  }
  for (size_t rest = 0; rest < count % 8; ++rest) target[lane + rest] = source[lane + rest];
}

ASCENDC_INLINE void map_strip(half* target, size_t count, element::Same, const float* source) {
  size_t lane = 0;
  for (; lane + 8 <= count; lane += 8) {
    *reinterpret_cast<Halves*>(target + lane) =
        __builtin_ia32_vcvtps2ph256(*reinterpret_cast<const Floats*>(source + lane), 0);
  }
  for (size_t rest = 0; rest < count % 8; ++rest) target[lane + rest] = source[lane + rest];
}

template <>
struct Strip<half> {
  Strip() {}  // Leaves the floats uninitialised.

  ASCENDC_INLINE const float* read(const half* source, size_t count) {
    map_strip(floats, count, element::Same{}, source);
    return floats;
  }

  ASCENDC_INLINE float* output_for(half*) { return floats; }
  ASCENDC_INLINE void write(half* target, size_t count) { map_strip(target, count, element::Same{}, floats); }

  alignas(64) float floats[kStrip];
};
#endif

inline constexpr int kUnordered = 3;

// Rounds floats, given as bits, so that the upper half of each is the nearest bfloat16. It is wrong for a NaN.
template <class Words>
ASCENDC_INLINE Words round_upper_halves(Words bits) {
  return bits + 0x7FFF + (bits >> 16 & 1);
}

#ifdef __AVX512BW__
// Handling NaNs in the vector loop would double its cost, so the scalar loop takes over at the first one.
ASCENDC_INLINE void map_strip(bfloat16_t* target, size_t count, element::Same, const float* source) {
  typedef float Wide __attribute__((vector_size(64), aligned(4)));
  typedef uint32_t Words __attribute__((vector_size(64), aligned(2)));
  typedef short Shorts __attribute__((vector_size(64)));
  const Shorts kOddHalves = {1,  3,  5,  7,  9,  11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31,
                             33, 35, 37, 39, 41, 43, 45, 47, 49, 51, 53, 55, 57, 59, 61, 63};
  constexpr int kCurrentRounding = 4;
  size_t lane = 0;
#pragma GCC unroll 4
  for (; lane + 32 <= count; lane += 32) {
    const Wide *const pair = reinterpret_cast<const Wide*>(source + lane), low = pair[0], high = pair[1];
    if (__builtin_ia32_cmpps512_mask(low, high, kUnordered, -1, kCurrentRounding) != 0) break;
    Words packed = round_upper_halves(Words(low));
    __asm__("vpermt2w %2, %1, %0" : "+v"(packed) : "v"(kOddHalves), "v"(round_upper_halves(Words(high))));
    *reinterpret_cast<Words*>(target + lane) = packed;
  }
  for (; lane < count; ++lane) target[lane] = source[lane];
}
#elif defined(__AVX2__)
typedef long long Quarters __attribute__((vector_size(32), aligned(2)));
inline constexpr int kEvenQuartersFirst = 0xD8;

ASCENDC_INLINE void map_strip(float* target, size_t count, element::Same, const bfloat16_t* source) {
  typedef short Shorts __attribute__((vector_size(32)));
  size_t lane = 0;
#pragma GCC unroll 4
  for (; lane + 16 <= count; lane += 16) {
    const Shorts bits =
        Shorts(__builtin_ia32_permdi256(*reinterpret_cast<const Quarters*>(source + lane), kEvenQuartersFirst));
    Floats* const pair = reinterpret_cast<Floats*>(target + lane);
    Floats low, high;  // In assembly, since g++ and clang++ share no builtin for these.
    __asm__("vpunpcklwd %2, %1, %0" : "=x"(low) : "x"(Shorts{}), "x"(bits));
    __asm__("vpunpckhwd %2, %1, %0" : "=x"(high) : "x"(Shorts{}), "x"(bits));
    pair[0] = low, pair[1] = high;
  }
  for (size_t rest = 0; rest < count % 16; ++rest) target[lane + rest] = lang::widen(source[lane + rest]);
}

// Handling NaNs in the vector loop would double its cost, so the scalar loop takes over at the first one.
ASCENDC_INLINE void map_strip(bfloat16_t* target, size_t count, element::Same, const float* source) {
  typedef uint32_t Bits __attribute__((vector_size(32)));
  typedef int Ints __attribute__((vector_size(32)));
  const auto round = [](Floats x) { return Ints(round_upper_halves(Bits(x)) >> 16); };
  size_t lane = 0;
  for (; lane + 16 <= count; lane += 16) {
    const Floats *const pair = reinterpret_cast<const Floats*>(source + lane), low = pair[0], high = pair[1];
    if (__builtin_ia32_movmskps256(__builtin_ia32_cmpps256(low, high, kUnordered)) != 0) break;
    const Quarters packed = Quarters(__builtin_ia32_packusdw256(round(low), round(high)));
    *reinterpret_cast<Quarters*>(target + lane) = __builtin_ia32_permdi256(packed, kEvenQuartersFirst);
  }
  for (; lane < count; ++lane) target[lane] = source[lane];
}
#endif

}  // namespace ascendc::engine
