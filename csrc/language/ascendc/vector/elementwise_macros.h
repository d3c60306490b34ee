// The macros that turn each row of the table in elementwise.h into a call's two overloads.
#pragma once

#include <ascendc/core/element_types.h>

#include "mask.h"

#define ASCENDC_UNARY(name, types, formula) ASCENDC_UNARY_WITH_COST(name, kDefault, types, formula)
#define ASCENDC_BINARY(name, types, formula) ASCENDC_BINARY_WITH_COST(name, kDefault, types, formula)
#define ASCENDC_TERNARY(name, types, formula)                                                         \
  ASCENDC_BOTH_FORMS(name, kDefault, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), \
                     BinaryRepeatParams, ([](W d, W a, W b) -> W { return formula; }), ASCENDC_TARGET_AND_TWO_SOURCES)
#define ASCENDC_WITH_SCALAR(name, types, formula)                                                           \
  ASCENDC_BOTH_FORMS(name, kDefault, types, (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar), \
                     UnaryRepeatParams, ([b = widen(scalar)](W a) -> W { return formula; }), ASCENDC_ONE_SOURCE)

// For an instruction that is slower on the chip than others with as many sources. `cost` is a CostClass.
#define ASCENDC_UNARY_WITH_COST(name, cost, types, formula)                             \
  ASCENDC_BOTH_FORMS(name, cost, types, (const LocalTensor<T>& src), UnaryRepeatParams, \
                     ([](W a) -> W { return formula; }), ASCENDC_ONE_SOURCE)
#define ASCENDC_BINARY_WITH_COST(name, cost, types, formula)                                                          \
  ASCENDC_BOTH_FORMS(name, cost, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams, \
                     ([](W a, W b) -> W { return formula; }), ASCENDC_TWO_SOURCES)

// Defines the two overloads of a call. `parameters` declares the inputs that follow `dst`, `Params` is the struct of
// strides, `element` is the lambda for one element, and `sources` is one of the three lists below.
#define ASCENDC_BOTH_FORMS(name, cost, types, parameters, Params, element, sources)                                   \
  template <class T, bool isSetMask = true>                                                                           \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) {         \
    ASCENDC_REQUIRE(name, T, types);                                                                                  \
    using namespace ::ascendc::lang;                                                                                  \
    using W = Wide<T>;                                                                                                \
    map(with_cost(CostClass::cost, {#name, site}), counted<isSetMask>(count), ASCENDC_LIST element, dst.start(),      \
        sources(ASCENDC_CONTIGUOUS));                                                                                 \
  }                                                                                                                   \
  template <class T, bool isSetMask = true>                                                                           \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, ASCENDC_LIST parameters, ASCENDC_REPEATS, const Params& params, \
                           ASCENDC_SITE) {                                                                            \
    ASCENDC_REQUIRE(name, T, types);                                                                                  \
    using namespace ::ascendc::lang;                                                                                  \
    using W = Wide<T>;                                                                                                \
    const Call call = with_cost(CostClass::cost, {#name, site});                                                      \
    map(call, lanes_of<isSetMask, T>(call, mask, repeatTimes), ASCENDC_LIST element,                                  \
        target(call, dst.start(), params), sources(ASCENDC_STRIDED));                                                 \
  }

// The same for a call that adds a product to its target, whose type D may be float while the sources hold half.
#define ASCENDC_ACCUMULATING(name, parameters, Params, element, sources)                                              \
  template <class D, class T, bool isSetMask = true>                                                                  \
  ASCENDC_INLINE void name(const LocalTensor<D>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) {         \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                         \
    ASCENDC_REQUIRE(name, D, (T, float));                                                                             \
    using namespace ::ascendc::lang;                                                                                  \
    map({#name, site}, counted<isSetMask>(count), ASCENDC_LIST element, dst.start(), dst.start(),                     \
        sources(ASCENDC_CONTIGUOUS));                                                                                 \
  }                                                                                                                   \
  template <class D, class T, bool isSetMask = true>                                                                  \
  ASCENDC_INLINE void name(const LocalTensor<D>& dst, ASCENDC_LIST parameters, ASCENDC_REPEATS, const Params& params, \
                           ASCENDC_SITE) {                                                                            \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                         \
    ASCENDC_REQUIRE(name, D, (T, float));                                                                             \
    using namespace ::ascendc::lang;                                                                                  \
    const Call call{#name, site};                                                                                     \
    const Strided<D> total = target(call, dst.start(), params);                                                       \
    map(call, lanes_of<isSetMask, D>(call, mask, repeatTimes), ASCENDC_LIST element, total, total,                    \
        sources(ASCENDC_STRIDED));                                                                                    \
  }

// Each list passes its tensors through `operand`, which is ASCENDC_CONTIGUOUS in the count form and ASCENDC_STRIDED in
// the repeat form. `role` is the function of mask.h that picks that tensor's strides out of `params`.
#define ASCENDC_ONE_SOURCE(operand) operand(source, src)
#define ASCENDC_TWO_SOURCES(operand) operand(source, src0), operand(second_source, src1)
#define ASCENDC_TARGET_AND_TWO_SOURCES(operand) operand(target, dst), ASCENDC_TWO_SOURCES(operand)
#define ASCENDC_CONTIGUOUS(role, tensor) tensor.start()
#define ASCENDC_STRIDED(role, tensor) role(call, tensor.start(), params)
