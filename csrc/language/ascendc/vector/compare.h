// Comparisons, which give one bit per element, and Select, which consumes such bits.
#pragma once

#include "mask.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct SelectWithBytesMaskShapeInfo {
  uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;

  ASCENDC_CONSTRUCTORS(SelectWithBytesMaskShapeInfo, 3, firstAxis, srcLastAxis, maskLastAxis)
};

}  // namespace AscendC

namespace ascendc::lang {

using AscendC::CMPMODE;
using AscendC::SELMODE;

template <class T>
ASCENDC_INLINE auto comparison(Call call, CMPMODE mode) {
  ASCENDC_REQUIRE(Compare, T, (half, float, int32_t));
  if (std::is_integral_v<T> && mode != CMPMODE::EQ) {
    engine::fault(call,
                  "an A2 compares int32_t only with CMPMODE::EQ. Cast to float first if no value is beyond 2^24. For "
                  "any values, a >= b is Max(a, b) == a.");
  }
  const bool if_less = mode == CMPMODE::LT || mode == CMPMODE::LE, if_more = mode == CMPMODE::GT || mode == CMPMODE::GE;
  const bool if_equal = mode != CMPMODE::LT && mode != CMPMODE::GT, inverted = mode == CMPMODE::NE;
  return [=](Wide<T> a, Wide<T> b) -> uint8_t {
    return ((if_less & (a < b)) | (if_more & (a > b)) | (if_equal & (a == b))) ^ inverted;
  };
}

template <class T>
ASCENDC_INLINE auto comparison(Call call, CMPMODE mode, T scalar) {
  return [holds = comparison<T>(call, mode), b = widen(scalar)](Wide<T> a) { return holds(a, b); };
}

// The instruction ignores the mask, and compares whole repeats.
template <class T, class Element, class U, class... Sources>
ASCENDC_INLINE void compare(Call call, const Lanes& lanes, Element element, Local<U> bits, Sources... sources) {
  constexpr uint32_t kLanes = repeat_lanes<T>();
  map(call, Lanes{lanes.repeats, first_lanes(kLanes), first_lanes(kLanes)}, element,
      dense(bits.template as<Bit>(), kLanes), sources...);
}

// Works on raw bits, because kernels reinterpret other types as floats in order to select them.
template <class T>
struct Choose {
  ASCENDC_INLINE Raw<T> operator()(uint8_t bit, Raw<T> a, Raw<T> b) const { return bit ? a : b; }
  ASCENDC_INLINE Raw<T> operator()(uint8_t bit, Raw<T> a) const { return bit ? a : otherwise; }

  Raw<T> otherwise;
};

template <class T, class U>
ASCENDC_INLINE void select(Call call, const Lanes& lanes, SELMODE mode, Strided<T> dst, Local<U> bits, Strided<T> a,
                           Strided<T> b) {
  ASCENDC_REQUIRE(Select, T, ASCENDC_FLOATS);
  if (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE) {
    engine::fault(call, "VSEL_TENSOR_SCALAR_MODE takes a scalar. With two tensors, use VSEL_TENSOR_TENSOR_MODE.");
  }
  const uint32_t bits_per_repeat = mode == SELMODE::VSEL_CMPMASK_SPR ? 0 : repeat_lanes<T>();
  map(with_cost(CostClass::kBinary, call), lanes, Choose<T>{}, raw(dst),
      dense(bits.template as<Bit>(), bits_per_repeat), raw(a), raw(b));
}

template <class T, class U>
ASCENDC_INLINE void select(Call call, const Lanes& lanes, Strided<T> dst, Local<U> bits, Strided<T> a, T b) {
  ASCENDC_REQUIRE(Select, T, ASCENDC_FLOATS);
  map(call, lanes, Choose<T>{raw(b)}, raw(dst), dense(bits.template as<Bit>(), repeat_lanes<T>()), raw(a));
}

// Takes `scalar` where the mask's element is zero, or non-zero if `scalar_where_zero` is false. Takes the tensor's
// element elsewhere.
template <class T, class U>
void select_by_elements(Call call, const AscendC::SelectWithBytesMaskShapeInfo& shape, Local<T> dst, Local<U> mask,
                        Local<T> tensor, T scalar, bool scalar_where_zero) {
  ASCENDC_REQUIRE(SelectWithBytesMask, T, ASCENDC_FLOATS);
  const auto choose = [=, b = raw(scalar)](Raw<U> flag, Raw<T> a) { return (flag == 0) == scalar_where_zero ? b : a; };
  for (uint64_t row = 0; row < shape.firstAxis; ++row) {
    map(with_cost(CostClass::kRoutine, call), counted(shape.srcLastAxis), choose, raw(dst + row * shape.srcLastAxis),
        raw(mask + row * shape.maskLastAxis), raw(tensor + row * shape.srcLastAxis));
  }
}

}  // namespace ascendc::lang

// Defines a call's two overloads from one body, which reads `call`, `lanes` and `params`. Engines have these
// instructions only in the repeat form, so the count form runs as repeats with the default strides. If `is_comparison`,
// the chip needs a count that fills whole repeats.
#define ASCENDC_IN_REPEATS(name, is_comparison, Params, parameters, ...)                                   \
  template <class T, class U, bool isSetMask = true>                                                       \
  ASCENDC_INLINE void name(ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) {                         \
    using namespace ::ascendc::lang;                                                                       \
    const Call call{#name, site};                                                                          \
    if (is_comparison) report_if_partial(call, bytes_of<T>(count), kRepeatBytes);                          \
    const Lanes lanes = counted_lanes<isSetMask, T>(count);                                                \
    constexpr Params params;                                                                               \
    __VA_ARGS__;                                                                                           \
  }                                                                                                        \
  template <class T, class U, bool isSetMask = true>                                                       \
  ASCENDC_INLINE void name(ASCENDC_LIST parameters, ASCENDC_REPEATS, const Params& params, ASCENDC_SITE) { \
    using namespace ::ascendc::lang;                                                                       \
    const Call call{#name, site};                                                                          \
    const Lanes lanes = lanes_of<isSetMask, T>(call, mask, repeatTimes);                                   \
    __VA_ARGS__;                                                                                           \
  }

namespace AscendC {

ASCENDC_IN_REPEATS(Compare, true, BinaryRepeatParams,
                   (const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode),
                   compare<T>(call, lanes, comparison<T>(call, mode), dst.start(), ASCENDC_STRIDED(kSource, src0),
                              ASCENDC_STRIDED(kSecondSource, src1)))

ASCENDC_IN_REPEATS(CompareScalar, true, UnaryRepeatParams,
                   (const LocalTensor<U>& dst, const LocalTensor<T>& src, ascendc::lang::Scalar<T> scalar,
                    CMPMODE mode),
                   compare<T>(call, lanes, comparison(call, mode, scalar), dst.start(), ASCENDC_STRIDED(kSource, src)))

// A bit of 1 takes the first source, and a bit of 0 the second.
ASCENDC_IN_REPEATS(Select, false, BinaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
                    const LocalTensor<T>& src1, SELMODE mode),
                   ascendc::lang::select(call, lanes, mode, ASCENDC_STRIDED(kTarget, dst), bits.start(),
                                         ASCENDC_STRIDED(kSource, src0), ASCENDC_STRIDED(kSecondSource, src1)))

ASCENDC_IN_REPEATS(Select, false, BinaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
                    ascendc::lang::Scalar<T> scalar, SELMODE),
                   ascendc::lang::select(call, lanes, ASCENDC_STRIDED(kTarget, dst), bits.start(),
                                         ASCENDC_STRIDED(kSource, src0), scalar))

// This mask has a whole element for each element of data. A mask element of 0 selects the first source.
template <class T, class U, bool isReuseMask = true>
void SelectWithBytesMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, ascendc::lang::Scalar<T> src1,
                         const LocalTensor<U>& mask, const LocalTensor<uint8_t>& /*scratch*/,
                         const SelectWithBytesMaskShapeInfo& shape, ASCENDC_SITE) {
  select_by_elements({"SelectWithBytesMask", site}, shape, dst.start(), mask.start(), src0.start(), src1, false);
}

template <class T, class U, bool isReuseMask = true>
void SelectWithBytesMask(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> src0, const LocalTensor<T>& src1,
                         const LocalTensor<U>& mask, const LocalTensor<uint8_t>& /*scratch*/,
                         const SelectWithBytesMaskShapeInfo& shape, ASCENDC_SITE) {
  select_by_elements({"SelectWithBytesMask", site}, shape, dst.start(), mask.start(), src1.start(), src0, true);
}

}  // namespace AscendC
