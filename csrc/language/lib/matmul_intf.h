// The Matmul object's names. Vector-only kernels include this header too, so only using the object is an error.
#pragma once

#include <kernel_operator.h>

namespace matmul {

template <AscendC::TPosition position, CubeFormat format, class T, bool transposed = false>
struct MatmulType {};

struct MatmulConfig {};

template <class... Options>
constexpr MatmulConfig GetNormalConfig(Options...) {
  return {};
}

template <class... Options>
constexpr MatmulConfig GetMDLConfig(Options...) {
  return {};
}

inline constexpr MatmulConfig CFG_NORM, CFG_MDL;

template <class A, class B = A, class C = A, class Bias = C, const MatmulConfig& config = CFG_NORM>
class Matmul {
  ASCENDC_NEEDS_CUBE(Matmul, A);
};

template <class A, class B = A, class C = A, class Bias = C, const MatmulConfig& config = CFG_NORM>
using MatmulImpl = Matmul<A, B, C, Bias, config>;

}  // namespace matmul

namespace AscendC {
using namespace ::matmul;
}

using matmul::CFG_MDL;
using matmul::CFG_NORM;
using matmul::GetMDLConfig;
using matmul::GetNormalConfig;
using matmul::MatmulConfig;

// Does nothing, since declaring the Matmul object has already failed the build.
#define REGIST_MATMUL_OBJ(...) static_cast<void>(0)
