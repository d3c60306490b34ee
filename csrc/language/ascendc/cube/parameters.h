// The enums and parameter structs of the cube unit's calls.
#pragma once

#include <ascendc/core/tensor.h>

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };

enum QuantMode_t : int {
  NoQuant = 0,
  F322F16 = 1,
  VQF322B8_PRE,
  QF322B8_PRE,
  VREQ8,
  REQ8,
  VDEQF16,
  DEQF16,
  F322BF16 = 16
};

namespace AscendC {

using ::CubeFormat;
using ::QuantMode_t;

struct Nd2NzParams {
  ascendc::lang::Field16 ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
  ascendc::lang::Field16 dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;

  ASCENDC_CONSTRUCTORS(Nd2NzParams, 8, ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride,
                       dstNzMatrixStride)
};

struct Nz2NdParamsFull {
  ascendc::lang::Field16 ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0;
  ascendc::lang::Field16 dstNdMatrixStride = 1;

  ASCENDC_CONSTRUCTORS(Nz2NdParamsFull, 7, ndNum, nValue, dValue, srcNdMatrixStride, srcNStride, dstDStride,
                       dstNdMatrixStride)
};

enum class BlockMode {
  BLOCK_MODE_NORMAL,
  BLOCK_MODE_MATRIX,
  BLOCK_MODE_VECTOR,
  BLOCK_MODE_SMALL_CHANNEL,
  BLOCK_MODE_DEPTHWISE,
};

struct DataCopyEnhancedParams {
  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
  bool isRelu = false;
};

template <class T>
struct InitConstValueParams {
  ascendc::lang::Field16 repeatTimes = 0, blockNum = 0, dstGap = 0;
  T initValue{};

  ASCENDC_CONSTRUCTORS(InitConstValueParams, 4, repeatTimes, blockNum, dstGap, initValue)
};

struct LoadData2dParams {
  ascendc::lang::Field16 startIndex = 0;
  ascendc::lang::Field8 repeatTimes = 0;
  ascendc::lang::Field16 srcStride = 0;
  uint8_t sid = 0;
  ascendc::lang::Field16 dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;

  ASCENDC_CONSTRUCTORS(LoadData2dParams, 7, startIndex, repeatTimes, srcStride, sid, dstGap, ifTranspose, addrMode)
};

using LoadData2DParams = LoadData2dParams;

struct LoadData2dTransposeParams {
  ascendc::lang::Field16 startIndex = 0;
  ascendc::lang::Field8 repeatTimes = 0;
  ascendc::lang::Field16 srcStride = 0, dstGap = 0, dstFracGap = 0;
  uint8_t addrMode = 0;

  ASCENDC_CONSTRUCTORS(LoadData2dTransposeParams, 5, startIndex, repeatTimes, srcStride, dstGap, dstFracGap)
  ASCENDC_CONSTRUCTOR(LoadData2dTransposeParams, 6, startIndex, repeatTimes, srcStride, dstGap, dstFracGap, addrMode)
};

template <class T>
struct LoadData3DParamsV2 {
  uint8_t padList[4] = {};
  ascendc::lang::Field16 l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
  uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
  bool enTranspose = false, enSmallK = false;
  T padValue{};
};

struct MmadParams {
  MmadParams() = default;
  constexpr MmadParams(ascendc::lang::Field16 m, ascendc::lang::Field16 n, ascendc::lang::Field16 k,
                       uint8_t unitFlag = 0, bool cmatrixSource = false, bool cmatrixInitVal = true)
      : m(m), n(n), k(k), unitFlag(unitFlag), cmatrixSource(cmatrixSource), cmatrixInitVal(cmatrixInitVal) {}
  // In this form the fourth value says whether to add onto the target. Kernels leave the last four at 0.
  constexpr MmadParams(ascendc::lang::Field16 m, ascendc::lang::Field16 n, ascendc::lang::Field16 k, bool isBias,
                       int32_t, bool, bool, bool)
      : m(m), n(n), k(k), isBias(isBias) {}

  ascendc::lang::Field16 m = 0, n = 0, k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false;
};

enum class CO2Layout { NZ, ROW_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
};

inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
  ascendc::lang::Field16 nSize = 0, mSize = 0, srcStride = 0;
  uint32_t dstStride = 0;
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;  // A float's bits.
  ascendc::lang::Field16 ndNum = 1, srcNdStride = 0, dstNdStride = 0;
  uint8_t unitFlag = 0;
  bool isChannelSplit = false;

  ASCENDC_CONSTRUCTORS(FixpipeParamsV220, 5, nSize, mSize, srcStride, dstStride, reluEn)
  ASCENDC_CONSTRUCTOR(FixpipeParamsV220, 11, nSize, mSize, srcStride, dstStride, reluEn, quantPre, deqScalar, ndNum,
                      srcNdStride, dstNdStride, unitFlag)
};

struct Nz2NdParams {
  bool nz2ndEn = false;
  ascendc::lang::Field16 ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;

  ASCENDC_CONSTRUCTORS(Nz2NdParams, 5, nz2ndEn, ndNum, srcNdStride, dstNdStride, originalNSize)
};

struct QuantParams {
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
};

// The older form of Fixpipe's parameters.
template <class T = int32_t>
struct FixpipeParams {
  ascendc::lang::Field16 cburstNum = 0, burstLen = 1, srcStride = 0;
  uint32_t dstStride = 0;
  QuantParams quantParams;
  Nz2NdParams nz2ndParams;
  bool reluEn = false;
  uint8_t unitFlag = 0;

  ASCENDC_CONSTRUCTORS(FixpipeParams, 4, cburstNum, burstLen, srcStride, dstStride)
};

}  // namespace AscendC
