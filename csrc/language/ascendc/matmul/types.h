// What describes a Matmul object at build time: its operands' types, and its config.
#pragma once

#include <kernel_operator.h>

enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 15,
};

// A config chooses a schedule, not a result. Only its shapes are read, by GetMatmulApiTiling.
struct MatmulConfig {
  uint32_t basicM = 0, basicN = 0, basicK = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
  uint32_t stepM = 0, stepN = 0, doMTE2Preload = 0;
  bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false, doIBShareNorm = false, doSpecialMDL = false;
  bool intrinsicsCheck = false, enVecND2NZ = false, enUnitFlag = true, isPerTensor = false;
  bool enableInit = true, enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
  bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
  bool enableReuse = true, enableUBReuse = true, enableL1CacheUB = false, enableDoubleCache = false;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  BatchMode batchMode = BatchMode::NONE;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
};

struct MatmulShapeParams {
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};

struct MatmulBiasParams {
  bool enableBias;
};

// A tiling that is fixed at build time, and takes a config's place. A size of -1 comes from the TCubeTiling.
struct MatmulApiStaticTiling {
  int32_t M = -1, N = -1, Ka = -1, Kb = -1, singleCoreM = -1, singleCoreN = -1, singleCoreK = -1;
  int32_t baseM = -1, baseN = -1, baseK = -1, iterateOrder = -1;
  int32_t usedCoreNum = -1, depthA1 = -1, depthB1 = -1, stepM = -1, stepN = -1, stepKa = -1, stepKb = -1;
  int32_t isBias = -1, transLength = -1, dbL0A = -1, dbL0B = -1, dbL0C = -1;
  MatmulConfig cfg;
};

namespace ascendc::lang {

constexpr MatmulConfig with_option(MatmulConfig config, MatmulShapeParams shape) {
  config.singleCoreM = shape.singleCoreM, config.singleCoreN = shape.singleCoreN;
  config.singleCoreK = shape.singleCoreK;
  config.basicM = shape.basicM, config.basicN = shape.basicN, config.basicK = shape.basicK;
  return config;
}

constexpr MatmulConfig with_option(MatmulConfig config, MatmulBiasParams bias) {
  config.enableSetBias = bias.enableBias;
  return config;
}

}  // namespace ascendc::lang

namespace matmul {

// Kernels that say only `using namespace matmul` name the whole language with no qualifier.
using namespace ::AscendC;

template <MatmulConfigMode mode, class... Options>
constexpr MatmulConfig GetMMConfig(Options... options) {
  MatmulConfig config;
  config.doNorm = mode == MatmulConfigMode::CONFIG_NORM;
  config.doMultiDataLoad = mode == MatmulConfigMode::CONFIG_MDL;
  config.doSpecialMDL = mode == MatmulConfigMode::CONFIG_SPECIALMDL;
  config.doIBShareNorm = mode == MatmulConfigMode::CONFIG_IBSHARE;
  ((config = ascendc::lang::with_option(config, options)), ...);
  return config;
}

// The options of these five only tune the schedule.
template <class... Options>
constexpr MatmulConfig GetNormalConfig(Options...) {
  return GetMMConfig<MatmulConfigMode::CONFIG_NORM>();
}

template <class... Options>
constexpr MatmulConfig GetMDLConfig(Options...) {
  return GetMMConfig<MatmulConfigMode::CONFIG_MDL>();
}

template <class... Options>
constexpr MatmulConfig GetSpecialMDLConfig(Options...) {
  return GetMMConfig<MatmulConfigMode::CONFIG_SPECIALMDL>();
}

template <class... Options>
constexpr MatmulConfig GetIBShareNormConfig(Options...) {
  return GetMMConfig<MatmulConfigMode::CONFIG_IBSHARE>();
}

template <class... Options>
constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK, Options...) {
  MatmulConfig config = ascendc::lang::with_option({}, MatmulShapeParams{0, 0, 0, basicM, basicN, basicK});
  config.doBasicBlock = true;
  return config;
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();

template <AscendC::TPosition position, CubeFormat cubeFormat, class Element, bool transposed = false,
          LayoutMode layoutMode = LayoutMode::NONE, bool isShared = false>
struct MatmulType {
  using T = Element;
  static constexpr AscendC::TPosition pos = position;
  static constexpr CubeFormat format = cubeFormat;
  static constexpr LayoutMode layout = layoutMode;
  static constexpr bool isTrans = transposed, ibShare = isShared;
};

template <auto... callbacks>
struct MatmulCallBackFunc {
  static constexpr bool kHasAny = (... || !std::is_same_v<decltype(callbacks), decltype(nullptr)>);
};

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t /*l1_bytes*/ = 0) {
  const auto given = [](uint32_t size) { return size == 0 ? -1 : static_cast<int32_t>(size); };
  MatmulApiStaticTiling tiling;
  tiling.singleCoreM = given(config.singleCoreM), tiling.singleCoreN = given(config.singleCoreN);
  tiling.singleCoreK = given(config.singleCoreK);
  tiling.baseM = given(config.basicM), tiling.baseN = given(config.basicN), tiling.baseK = given(config.basicK);
  tiling.cfg = config;
  return tiling;
}

using ::BatchMode, ::IterateMode, ::IterateOrder, ::LayoutMode, ::MatmulConfigMode, ::ScheduleType;
using ::MatmulApiStaticTiling, ::MatmulBiasParams, ::MatmulConfig, ::MatmulShapeParams;

}  // namespace matmul

namespace AscendC {
using namespace ::matmul;
}

using matmul::CFG_IBSHARE_NORM, matmul::CFG_MDL, matmul::CFG_NORM;
using matmul::GetBasicConfig, matmul::GetIBShareNormConfig, matmul::GetMDLConfig, matmul::GetMMConfig;
using matmul::GetNormalConfig, matmul::GetSpecialMDLConfig;
