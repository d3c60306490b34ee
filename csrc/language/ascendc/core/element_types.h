// Lists of the element types that calls accept on an A2, and the check that refuses any other type at build time.
#pragma once

#include <ascendc/numbers.h>

// A list is in parentheses so that it can be one argument of a macro. A call may also spell one out: (half, int32_t).
#define ASCENDC_FLOATS (half, float)
#define ASCENDC_NUMBERS (half, float, int16_t, int32_t)
#define ASCENDC_BITS (int16_t, uint16_t)
#define ASCENDC_BITS_OR_BYTES (int16_t, uint16_t, int8_t, uint8_t)
#define ASCENDC_INTEGERS (int16_t, uint16_t, int32_t, uint32_t)
#define ASCENDC_MOVABLE \
  (half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t)  // For calls that only move data.
#define ASCENDC_UP_TO_32_BITS (int8_t, uint8_t, half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t)

// `ASCENDC_LIST list` removes the parentheses, and `ASCENDC_STRINGIFY list` quotes what is inside them.
#define ASCENDC_LIST(...) __VA_ARGS__
#define ASCENDC_STRINGIFY(...) #__VA_ARGS__

// Fails the build unless T is in `types`. tests/language/test_fidelity.py compares these lists with docs/fidelity.md.
#define ASCENDC_REQUIRE(name, T, types)                                                        \
  static_assert(::ascendc::lang::kIsOneOf<T, ASCENDC_LIST types>,                              \
                "On an A2, " #name " takes only these element types: " ASCENDC_STRINGIFY types \
                ". Cast to one of them that holds the values, compute, and Cast back.")
