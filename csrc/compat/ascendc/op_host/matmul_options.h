// The enums and structs that the Matmul tilers take.
#pragma once

#include <tiling/platform/platform_ascendc.h>

namespace matmul_tiling {

enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, TSCM };
enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class DequantType { SCALAR, TENSOR };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType { NORMAL, HF32 };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };

// These have ge::DataType's codes, so that host code can cast a tensor's dtype.
enum class DataType {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_UINT8 = 4,
  DT_INT16 = 6,
  DT_UINT16 = 7,
  DT_UINT32 = 8,
  DT_INT64 = 9,
  DT_UINT64 = 10,
  DT_DOUBLE = 11,
  DT_BOOL = 12,
  DT_BF16 = 27,
  DT_BFLOAT16 = DT_BF16,
  DT_UNDEFINED = 28,
  DT_INT4 = 29,
};

// A size of 0 stands for the chip's.
struct PlatformInfo {
  platform_ascendc::SocVersion socVersion;
  uint64_t l1Size, l0CSize, ubSize, l0ASize, l0BSize;

  PlatformInfo(platform_ascendc::SocVersion version = platform_ascendc::SocVersion::ASCEND910B, uint64_t l1 = 0,
               uint64_t l0c = 0, uint64_t ub = 0, uint64_t l0a = 0, uint64_t l0b = 0)
      : socVersion(version), l1Size(l1), l0CSize(l0c), ubSize(ub), l0ASize(l0a), l0BSize(l0b) {}
};

struct MatmulConfigParams {
  int32_t mmConfigType;
  bool enableL1CacheUB;
  ScheduleType scheduleType;
  MatrixTraverse traverse;
  bool enVecND2NZ;

  MatmulConfigParams(int32_t config = 1, bool caches_ub = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                     MatrixTraverse order = MatrixTraverse::NOSET, bool converts_in_ub = false)
      : mmConfigType(config),
        enableL1CacheUB(caches_ub),
        scheduleType(schedule),
        traverse(order),
        enVecND2NZ(converts_in_ub) {}
};

// The bytes that a Matmul takes in each memory.
struct SysTilingTempBufSize {
  int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

}  // namespace matmul_tiling
