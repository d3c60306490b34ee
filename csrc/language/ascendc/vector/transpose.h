// Calls that change a matrix's layout within UB.
#pragma once

#include <ascendc/tilings.h>
#include "mask.h"

namespace AscendC {

enum class TransposeType : uint8_t { TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW };

struct TransposeParamsExt {
  uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

  ASCENDC_CONSTRUCTORS(TransposeParamsExt, 5, nSize, cSize, hSize, wSize, transposeType)
};

struct TransDataTo5HDParams {
  bool dstHighHalf = false, srcHighHalf = false;  // Which 16 bytes of each block 8-bit data uses.
  ascendc::lang::Field8 repeatTimes = 1;
  ascendc::lang::Field16 dstRepStride = 0, srcRepStride = 0;

  ASCENDC_CONSTRUCTORS(TransDataTo5HDParams, 5, dstHighHalf, srcHighHalf, repeatTimes, dstRepStride, srcRepStride)
};

struct UnPadParams {
  uint16_t leftPad = 0, rightPad = 0;

  ASCENDC_CONSTRUCTORS(UnPadParams, 2, leftPad, rightPad)
};

inline constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

}  // namespace AscendC

namespace ascendc::lang {

template <class T>
void transpose(Call call, uint64_t matrices, uint64_t rows, uint64_t columns, Local<T> dst, Local<T> src) {
  const auto offset = [=](uint32_t run, uint32_t row) {
    return ((run / columns * rows + row) * columns + run % columns) * sizeof(T);
  };
  rearrange(call, matrices * columns, rows, rows_at(dst, matrices * columns, rows, rows * sizeof(T)),
            Scattered{src, bytes_of<T>(matrices * rows * columns), offset});
}

// Sixteen blocks at any addresses in UB. Each repeat advances all of them by one stride.
template <class T>
struct BlockList {
  template <class Entry>
  BlockList(const Entry* list, uint32_t stride_blocks) : stride(stride_blocks * kBlockBytes) {
    for (uint32_t index = 0; index < 16; ++index) {
      addresses[index] = address_of(list[index]);
      lowest = addresses[index] < lowest ? addresses[index] : lowest;
      highest = addresses[index] > highest ? addresses[index] : highest;
    }
  }

  static uint32_t address_of(const AscendC::LocalTensor<T>& tensor) { return tensor.start().address; }
  static uint32_t address_of(uint64_t pointer) { return local_at(reinterpret_cast<T*>(pointer)).address; }

  uint64_t offset(uint32_t repeat, uint32_t index) const { return addresses[index] - lowest + repeat * stride; }

  template <class Offset>
  Scattered<Raw<T>, Offset> scattered(uint32_t repeats, Offset offset) const {
    return {{lowest}, highest - lowest + (repeats - 1) * stride + kBlockBytes, offset};
  }

  uint32_t addresses[16], lowest = ~0u, highest = 0;
  uint64_t stride;
};

// Column c of the sixteen source blocks becomes target block c, or for 32-bit data blocks 2c and 2c + 1.
template <class T, class Entry>
void transpose_blocks(Call call, const Entry* dst_list, const Entry* src_list,
                      const AscendC::TransDataTo5HDParams& params) {
  ASCENDC_REQUIRE(TransDataTo5HD, T, ASCENDC_UP_TO_32_BITS);
  constexpr uint32_t kLanes = sizeof(T) == 4 ? 8 : 16, kParts = 16 / kLanes;
  const uint32_t repeats = fit<8>(call, "repeatTimes", params.repeatTimes);
  const BlockList<T> dst(dst_list, fit<16>(call, "dstRepStride", params.dstRepStride));
  const BlockList<T> src(src_list, fit<16>(call, "srcRepStride", params.srcRepStride));
  const uint32_t dst_half = sizeof(T) == 1 && params.dstHighHalf ? 16 : 0;
  const uint32_t src_half = sizeof(T) == 1 && params.srcHighHalf ? 16 : 0;
  const auto to = [=](uint32_t run) { return dst.offset(run / 16, run % 16) + dst_half; };
  const auto from = [=](uint32_t run, uint32_t lane) {
    return src.offset(run / 16, run % kParts * kLanes + lane) + src_half + run % 16 / kParts * sizeof(T);
  };
  rearrange(call, 16 * repeats, kLanes, dst.scattered(repeats, to), src.scattered(repeats, from));
}

}  // namespace ascendc::lang

namespace AscendC {

// Transposes one matrix of 16 by 16.
template <class T>
ASCENDC_INLINE void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Transpose, T, (half, int16_t, uint16_t));
  transpose({"Transpose", site}, 1, 16, 16, raw(dst.start()), raw(src.start()));
}

template <class T>
ASCENDC_INLINE void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH,
                              const TransposeParamsExt& params, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Transpose, T, ASCENDC_UP_TO_32_BITS);
  const ascendc::lang::Call call = ascendc::lang::routine("Transpose", site);
  const uint64_t channels = params.cSize, pixels = uint64_t{params.hSize} * params.wSize;
  if (params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC) {
    transpose(call, params.nSize, channels, pixels, raw(dst.start()), raw(src.start()));
  } else if (params.transposeType == TransposeType::TRANSPOSE_NHWC2NCHW) {
    transpose(call, params.nSize, pixels, channels, raw(dst.start()), raw(src.start()));
  } else if (sizeof(T) == 2) {
    transpose(call, 1, 16, 16, raw(dst.start()), raw(src.start()));
  } else {
    ascendc::engine::fault(call, "TRANSPOSE_ND2ND_B16 takes 16-bit data. Use TRANSPOSE_NCHW2NHWC for other types.");
  }
}

template <class T>
ASCENDC_INLINE void TransDataTo5HD(const LocalTensor<T>* dstList, const LocalTensor<T>* srcList,
                                   const TransDataTo5HDParams& params, ASCENDC_SITE) {
  ascendc::lang::transpose_blocks<T>({"TransDataTo5HD", site}, dstList, srcList, params);
}

// In this form the lists hold addresses from GetPhyAddr.
template <class T>
ASCENDC_INLINE void TransDataTo5HD(const uint64_t* dstList, const uint64_t* srcList, const TransDataTo5HDParams& params,
                                   ASCENDC_SITE) {
  ascendc::lang::transpose_blocks<T>({"TransDataTo5HD", site}, dstList, srcList, params);
}

// Drops the padding on the right of each row, and packs what is left.
template <class T>
void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params, const UnPadTiling& tiling,
           ASCENDC_SITE) {
  ASCENDC_REQUIRE(UnPad, T, ASCENDC_MOVABLE);
  using namespace ascendc::lang;
  const Call call = routine("UnPad", site);
  if (params.leftPad != 0) ascendc::engine::fault(call, "an A2 drops no padding on the left. Set leftPad to 0.");
  if (tiling.srcWidth <= params.rightPad) {
    ascendc::engine::fault(call, "rows of %u elements cannot lose %u. Set the UnPadTiling's srcHeight and srcWidth.",
                           tiling.srcWidth, params.rightPad);
  }
  const uint64_t rows = tiling.srcHeight, pitch = tiling.srcWidth, width = counted(pitch - params.rightPad);
  const auto offset = [pitch](uint32_t row, uint32_t column) { return (row * pitch + column) * sizeof(T); };
  rearrange(call, rows, width, rows_at(raw(dst.start()), rows, width, width * sizeof(T)),
            Scattered{raw(src.start()), bytes_of<T>(rows * pitch), offset});
}

template <class T>
ASCENDC_INLINE void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params,
                          ASCENDC_SCRATCH, const UnPadTiling& tiling, ASCENDC_SITE) {
  UnPad(dst, src, params, tiling, site);
}

}  // namespace AscendC
