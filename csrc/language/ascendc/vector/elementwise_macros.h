// The macros that turn each row of the table in elementwise.h into a call's two overloads.
#pragma once

#include "mask.h"

#define ASCENDC_UNARY(name, types, formula) ASCENDC_UNARY_WITH_COST(name, kDefault, types, formula)
#define ASCENDC_BINARY(name, types, formula) ASCENDC_BINARY_WITH_COST(name, kDefault, types, formula)
#define ASCENDC_TERNARY(name, types, formula)                                                          \
  ASCENDC_OF_ONE_TYPE(name, kDefault, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), \
                      BinaryRepeatParams, ([](W d, W a, W b) -> W { return formula; }),                \
                      ASCENDC_TARGET_AND_TWO_SOURCES)
#define ASCENDC_WITH_SCALAR(name, types, formula)                                                            \
  ASCENDC_OF_ONE_TYPE(name, kDefault, types, (const LocalTensor<T>& src, ::ascendc::lang::Scalar<T> scalar), \
                      UnaryRepeatParams, ([b = widen(scalar)](W a) -> W { return formula; }), ASCENDC_ONE_SOURCE)

// For an instruction that is slower on the chip than others with as many sources. `cost` is a CostClass.
#define ASCENDC_UNARY_WITH_COST(name, cost, types, formula)                              \
  ASCENDC_OF_ONE_TYPE(name, cost, types, (const LocalTensor<T>& src), UnaryRepeatParams, \
                      ([](W a) -> W { return formula; }), ASCENDC_ONE_SOURCE)
#define ASCENDC_BINARY_WITH_COST(name, cost, types, formula)                                                           \
  ASCENDC_OF_ONE_TYPE(name, cost, types, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), BinaryRepeatParams, \
                      ([](W a, W b) -> W { return formula; }), ASCENDC_TWO_SOURCES)

#define ASCENDC_OF_ONE_TYPE(name, cost, types, ...) \
  ASCENDC_BOTH_FORMS(name, cost, (class T), T, (ASCENDC_REQUIRE(name, T, types)), __VA_ARGS__)

// For a call that adds a product to its target, whose type D may be float while the sources hold half.
#define ASCENDC_ACCUMULATING(name, ...)                     \
  ASCENDC_BOTH_FORMS(name, kDefault, (class D, class T), D, \
                     (ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS); ASCENDC_REQUIRE(name, D, (T, float))), __VA_ARGS__)

// Defines the two overloads of a call. `generics` declares the element types, of which `Target` is that of `dst`, and
// `checks` refuses the wrong ones. `parameters` declares the inputs that follow `dst`, `Params` is the struct of
// strides, `element` is the lambda for one element, and `sources` is one of the lists below.
#define ASCENDC_BOTH_FORMS(name, cost, generics, Target, checks, parameters, Params, element, sources)             \
  template <ASCENDC_LIST generics, bool isSetMask = true>                                                          \
  ASCENDC_INLINE void name(const LocalTensor<Target>& dst, ASCENDC_LIST parameters, int64_t count, ASCENDC_SITE) { \
    ASCENDC_LIST checks;                                                                                           \
    using namespace ::ascendc::lang;                                                                               \
    using W = Wide<T>;                                                                                             \
    map(with_cost(CostClass::cost, {#name, site}), counted<isSetMask>(count), ASCENDC_LIST element, dst.start(),   \
        sources(ASCENDC_CONTIGUOUS));                                                                              \
  }                                                                                                                \
  template <ASCENDC_LIST generics, bool isSetMask = true>                                                          \
  ASCENDC_INLINE void name(const LocalTensor<Target>& dst, ASCENDC_LIST parameters, ASCENDC_REPEATS,               \
                           const Params& params, ASCENDC_SITE) {                                                   \
    ASCENDC_LIST checks;                                                                                           \
    using namespace ::ascendc::lang;                                                                               \
    using W = Wide<T>;                                                                                             \
    const Call call = with_cost(CostClass::cost, {#name, site});                                                   \
    map(call, lanes_of<isSetMask, Target>(call, mask, repeatTimes), ASCENDC_LIST element,                          \
        ASCENDC_STRIDED(kTarget, dst), sources(ASCENDC_STRIDED));                                                  \
  }

// Each list passes its tensors, with their Roles, through `operand`, which is ASCENDC_CONTIGUOUS in the count form and
// ASCENDC_STRIDED in the repeat form.
#define ASCENDC_ONE_SOURCE(operand) operand(kSource, src)
#define ASCENDC_TWO_SOURCES(operand) operand(kSource, src0), operand(kSecondSource, src1)
#define ASCENDC_TARGET_AND_ONE_SOURCE(operand) operand(kTarget, dst), ASCENDC_ONE_SOURCE(operand)
#define ASCENDC_TARGET_AND_TWO_SOURCES(operand) operand(kTarget, dst), ASCENDC_TWO_SOURCES(operand)
#define ASCENDC_CONTIGUOUS(role, tensor) tensor.start()
