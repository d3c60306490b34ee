// The chip's compiler has no cast from uint32_t to float, so kernels add 0.0f, and that takes the integer as signed.
// The front end's arithmetic.py turns `a + 0.0f` into `a + AsSigned() + 0.0f`.
#pragma once

#include <ascendc/engine.h>

namespace ascendc::conversion {

struct AsSigned {
  constexpr int operator+() const { return 0; }
};

template <class A, std::enable_if_t<!std::is_class_v<A>, int> = 0>
ASCENDC_INLINE constexpr auto operator+(A a, AsSigned) {
  return static_cast<std::conditional_t<std::is_same_v<A, uint32_t>, int32_t, A>>(a);
}

template <class A, std::enable_if_t<std::is_class_v<std::remove_reference_t<A>>, int> = 0>
ASCENDC_INLINE constexpr A&& operator+(A&& a, AsSigned) {
  return static_cast<A&&>(a);
}

}  // namespace ascendc::conversion
