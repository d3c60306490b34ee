// Integer division in a kernel's own code. One that has no result, as by zero, gets a placeholder from the engine.
// The front end's arithmetic.py turns `a / b` into `a / Division()->*b`, and `a /= b` into `a /= Division() = b`. Those
// two operators bind to exactly the divisor, so the front end need not find where either operand ends.
#pragma once

#include <ascendc/engine.h>

#include "unsigned_to_float.h"

namespace ascendc::division {

// Numbers pass by value. A reference would need a constant to be defined, or to be captured by a lambda.
template <class T>
inline constexpr bool kIsObject = std::is_class_v<std::remove_reference_t<T>>;

template <class T>
struct Divisor {
  T value;
  lang::Site site;
};

// Attaches the line to an integer divisor, and leaves any other as it is.
struct Division {
  ASCENDC_INLINE constexpr explicit Division(ASCENDC_SITE) : site(site) {}

#define ASCENDC_TAKES_DIVISOR(op)                               \
  template <class T, std::enable_if_t<!kIsObject<T>, int> = 0>  \
  ASCENDC_INLINE constexpr auto operator op(T divisor) const {  \
    if constexpr (std::is_integral_v<T>) {                      \
      return Divisor<T>{divisor, site};                         \
    } else {                                                    \
      return divisor;                                           \
    }                                                           \
  }                                                             \
  template <class T, std::enable_if_t<kIsObject<T>, int> = 0>   \
  ASCENDC_INLINE constexpr T&& operator op(T&& divisor) const { \
    return static_cast<T&&>(divisor);                           \
  }
  ASCENDC_TAKES_DIVISOR(->*)
  ASCENDC_TAKES_DIVISOR(=)
#undef ASCENDC_TAKES_DIVISOR

  lang::Site site;
};

template <class T>
ASCENDC_INLINE constexpr bool has_no_result(T dividend, T divisor) {
  if constexpr (std::is_signed_v<T>) {
    if (divisor == -1 && dividend == static_cast<T>(std::make_unsigned_t<T>{1} << (8 * sizeof(T) - 1))) return true;
  }
  return divisor == 0;
}

#define ASCENDC_DIVIDES(op, assign)                                                               \
  template <class A, class B, std::enable_if_t<!kIsObject<A>, int> = 0>                           \
  ASCENDC_INLINE constexpr auto operator op(A a, Divisor<B> b) {                                  \
    using Result = decltype(a op b.value);                                                        \
    if constexpr (std::is_integral_v<Result>) {                                                   \
      const Result dividend = a, divisor = b.value;                                               \
      if (__builtin_expect(has_no_result(dividend, divisor), 0)) {                                \
        return static_cast<Result>(engine::placeholder_for(b.site, divisor == 0, dividend == 0)); \
      }                                                                                           \
    }                                                                                             \
    return a op b.value;                                                                          \
  }                                                                                               \
  template <class A, class B, std::enable_if_t<kIsObject<A>, int> = 0>                            \
  ASCENDC_INLINE constexpr auto operator op(A&& a, Divisor<B> b) {                                \
    using Result = decltype(static_cast<A&&>(a) op b.value);                                      \
    if constexpr (std::is_integral_v<Result> && std::is_convertible_v<A, Result>) {               \
      return static_cast<Result>(a) op b;                                                         \
    } else {                                                                                      \
      return static_cast<A&&>(a) op b.value;                                                      \
    }                                                                                             \
  }                                                                                               \
  template <class A, class B>                                                                     \
  ASCENDC_INLINE constexpr A&& operator assign(A&& a, Divisor<B> b) {                             \
    if constexpr (std::is_integral_v<std::remove_reference_t<A>>) {                               \
      a = a op b;                                                                                 \
    } else {                                                                                      \
      a assign b.value;                                                                           \
    }                                                                                             \
    return static_cast<A&&>(a);                                                                   \
  }
ASCENDC_DIVIDES(/, /=)
ASCENDC_DIVIDES(%, %=)
#undef ASCENDC_DIVIDES

}  // namespace ascendc::division
