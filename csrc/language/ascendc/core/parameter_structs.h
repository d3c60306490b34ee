// The constructors of AscendC's parameter structs, such as DataCopyParams.
//
// The structs cannot be aggregates. Kernels also construct them with parentheses, and the length of a braced list must
// decide which overload of a call it selects.
#pragma once

// Follows a struct's fields. Defines a default constructor, and one that takes the `count` listed fields in order.
#define ASCENDC_CONSTRUCTORS(Struct, count, ...) \
  Struct() = default;                            \
  ASCENDC_CONSTRUCTOR(Struct, count, __VA_ARGS__)
#define ASCENDC_CONSTRUCTOR(Struct, count, ...)                         \
  constexpr Struct(ASCENDC_FOR_##count(ASCENDC_PARAMETER, __VA_ARGS__)) \
      : ASCENDC_FOR_##count(ASCENDC_INITIALISER, __VA_ARGS__) {}

#define ASCENDC_PARAMETER(field) decltype(field) field
#define ASCENDC_INITIALISER(field) field(field)

// ASCENDC_FOR_n applies a macro to each of n arguments.
#define ASCENDC_FOR_2(macro, first, second) macro(first), macro(second)
#define ASCENDC_FOR_3(macro, first, ...) macro(first), ASCENDC_FOR_2(macro, __VA_ARGS__)
#define ASCENDC_FOR_4(macro, first, ...) macro(first), ASCENDC_FOR_3(macro, __VA_ARGS__)
#define ASCENDC_FOR_5(macro, first, ...) macro(first), ASCENDC_FOR_4(macro, __VA_ARGS__)
#define ASCENDC_FOR_6(macro, first, ...) macro(first), ASCENDC_FOR_5(macro, __VA_ARGS__)
#define ASCENDC_FOR_7(macro, first, ...) macro(first), ASCENDC_FOR_6(macro, __VA_ARGS__)
#define ASCENDC_FOR_8(macro, first, ...) macro(first), ASCENDC_FOR_7(macro, __VA_ARGS__)
#define ASCENDC_FOR_9(macro, first, ...) macro(first), ASCENDC_FOR_8(macro, __VA_ARGS__)
#define ASCENDC_FOR_10(macro, first, ...) macro(first), ASCENDC_FOR_9(macro, __VA_ARGS__)
#define ASCENDC_FOR_11(macro, first, ...) macro(first), ASCENDC_FOR_10(macro, __VA_ARGS__)
