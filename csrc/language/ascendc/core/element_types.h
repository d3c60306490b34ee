// The element types that each family of calls has on an A2.
#pragma once

#include <ascendc/numbers.h>

#define ASCENDC_FLOATS (half, float)
#define ASCENDC_NUMBERS (half, float, int16_t, int32_t)
#define ASCENDC_BITS (int16_t, uint16_t)
#define ASCENDC_BITS_OR_BYTES (int16_t, uint16_t, int8_t, uint8_t)
#define ASCENDC_INTEGERS (int16_t, uint16_t, int32_t, uint32_t)
#define ASCENDC_MOVABLE (half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t)
#define ASCENDC_UP_TO_32_BITS (int8_t, uint8_t, half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t)

#define ASCENDC_LIST(...) __VA_ARGS__
#define ASCENDC_WORDS(...) #__VA_ARGS__
#define ASCENDC_REQUIRE(name, T, types)                                                    \
  static_assert(::ascendc::lang::kIsOneOf<T, ASCENDC_LIST types>,                          \
                "On an A2, " #name " takes only these element types: " ASCENDC_WORDS types \
                ". Cast to one of them that holds the values, compute, and Cast back.")
