// The tilers of the cube unit's Matmul. They compile, so that the other ops of a project build, and refuse to tile.
#pragma once

#include <ascendc/op_host_abi.h>
#include <ascendc/tilings.h>
#include <tiling/platform/platform_ascendc.h>

namespace matmul_tiling {

enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, TSCM };
enum class CubeFormat { ND, NZ, ND_ALIGN, VECTOR };
enum class DataType { DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_BF16, DT_BFLOAT16 = DT_BF16, DT_INT4 };
enum class DequantType { SCALAR, TENSOR };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };

class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase() = default;
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}

  int32_t SetAType(TPosition, CubeFormat, DataType, bool /*is_transposed*/ = false) { return 0; }
  int32_t SetBType(TPosition, CubeFormat, DataType, bool /*is_transposed*/ = false) { return 0; }
  int32_t SetCType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetShape(int32_t /*m*/, int32_t /*n*/, int32_t /*k*/) { return 0; }
  int32_t SetOrgShape(int32_t /*m*/, int32_t /*n*/, int32_t /*ka*/, int32_t /*kb*/ = -1) { return 0; }
  int32_t SetBias(bool = false) { return 0; }
  int32_t EnableBias(bool = false) { return 0; }
  int32_t SetFixSplit(int32_t /*m*/ = -1, int32_t /*n*/ = -1, int32_t /*k*/ = -1) { return 0; }
  int32_t SetBufferSpace(int32_t /*l1*/ = -1, int32_t /*l0c*/ = -1, int32_t /*ub*/ = -1) { return 0; }
  int32_t SetDequantType(DequantType) { return 0; }
  int32_t SetTraverse(MatrixTraverse) { return 0; }

  int64_t GetTiling(TCubeTiling&) {
    ascendc_host_abort("it tiles a Matmul, which belongs to the cube unit. This SDK does not support that.");
  }
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t /*cores*/) { return 0; }
  int32_t SetSingleShape(int32_t /*m*/ = -1, int32_t /*n*/ = -1, int32_t /*k*/ = -1) { return 0; }
};

}  // namespace matmul_tiling
