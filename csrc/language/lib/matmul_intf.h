// The Matmul object's names. Vector-only kernels include this header too, so only using the object is an error.
#pragma once

#include <kernel_operator.h>

enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };

// The remaining arguments are the method's template parameters, besides the types of its arguments.
#define ASCENDC_MATMUL_METHOD(Result, name, ...) \
  template <__VA_ARGS__ class... Arguments>      \
  ASCENDC_INLINE Result name(Arguments&&...) {   \
    ASCENDC_NEEDS_CUBE(Matmul, Arguments...);    \
    return Result();                             \
  }
#define ASCENDC_MATMUL_CONFIG(name)         \
  template <class... Options>               \
  constexpr MatmulConfig name(Options...) { \
    return {};                              \
  }

namespace matmul {

// Kernels that say only `using namespace matmul` name the whole language with no qualifier.
using namespace ::AscendC;

template <AscendC::TPosition position, CubeFormat cubeFormat, class Element, bool transposed = false,
          LayoutMode layoutMode = LayoutMode::NONE, bool isShared = false>
struct MatmulType {
  using T = Element;
  static constexpr AscendC::TPosition pos = position;
  static constexpr CubeFormat format = cubeFormat;
  static constexpr LayoutMode layout = layoutMode;
  static constexpr bool isTrans = transposed, ibShare = isShared;
};

struct MatmulConfig {};

ASCENDC_MATMUL_CONFIG(GetNormalConfig)
ASCENDC_MATMUL_CONFIG(GetMDLConfig)
ASCENDC_MATMUL_CONFIG(GetIBShareNormConfig)

inline constexpr MatmulConfig CFG_NORM, CFG_MDL, CFG_IBSHARE_NORM;

template <auto... callbacks>
struct MatmulCallBackFunc {};

template <class A, class B = A, class C = A, class Bias = C, const MatmulConfig& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class Matmul {
 public:
  // clang-format off
  ASCENDC_MATMUL_METHOD(void, Init, )
  ASCENDC_MATMUL_METHOD(void, SetTensorA, )
  ASCENDC_MATMUL_METHOD(void, SetTensorB, )
  ASCENDC_MATMUL_METHOD(void, SetBias, )
  ASCENDC_MATMUL_METHOD(void, DisableBias, )
  ASCENDC_MATMUL_METHOD(void, SetSingleShape, )
  ASCENDC_MATMUL_METHOD(void, SetTail, )
  ASCENDC_MATMUL_METHOD(void, SetOrgShape, )
  ASCENDC_MATMUL_METHOD(void, SetWorkspace, )
  ASCENDC_MATMUL_METHOD(void, SetLocalWorkspace, )
  ASCENDC_MATMUL_METHOD(void, SetQuantScalar, )
  ASCENDC_MATMUL_METHOD(void, SetUserDefInfo, )
  ASCENDC_MATMUL_METHOD(void, SetSelfDefineData, )
  ASCENDC_MATMUL_METHOD(void, SetHF32, )
  ASCENDC_MATMUL_METHOD(bool, Iterate, bool sync = true, )
  ASCENDC_MATMUL_METHOD(void, IterateAll, bool sync = true, )
  ASCENDC_MATMUL_METHOD(void, IterateBatch, bool sync = true, bool willWait = false, )
  ASCENDC_MATMUL_METHOD(void, IterateNBatch, bool sync = true, bool willWait = false, )
  ASCENDC_MATMUL_METHOD(void, GetTensorC, bool sync = true, )
  ASCENDC_MATMUL_METHOD(void, WaitIterateAll, )
  ASCENDC_MATMUL_METHOD(void, WaitGetTensorC, )
  ASCENDC_MATMUL_METHOD(void, End, )
  // clang-format on
};

template <class A, class B = A, class C = A, class Bias = C, const MatmulConfig& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
using MatmulImpl = Matmul<A, B, C, Bias, config, Callbacks>;

}  // namespace matmul

namespace AscendC {
using namespace ::matmul;
using ::BatchMode;
using ::LayoutMode;
}  // namespace AscendC

using matmul::CFG_IBSHARE_NORM;
using matmul::CFG_MDL;
using matmul::CFG_NORM;
using matmul::GetIBShareNormConfig;
using matmul::GetMDLConfig;
using matmul::GetNormalConfig;
using matmul::MatmulConfig;

namespace ascendc::cube {
ASCENDC_MATMUL_METHOD(void, register_matmul, )
}

#define REGIST_MATMUL_OBJ(...) ::ascendc::cube::register_matmul(__VA_ARGS__)
