// Vector-only kernels include this header too, so only using the cube unit is an error.
#pragma once

#include <kernel_operator.h>

namespace matmul {

template <class... Types>
class Matmul {
  static_assert(ascendc::lang::kNever<Types...>, "Matmul needs the cube unit, which this SDK does not support.");
};

template <AscendC::TPosition position, auto format, class T, bool transposed = false>
struct MatmulType {};

}  // namespace matmul

enum class CubeFormat { ND, NZ };
