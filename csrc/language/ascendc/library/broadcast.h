// Calls that repeat elements or rows.
#pragma once

#include <ascendc/vector/mask.h>

namespace AscendC {

struct BrcbRepeatParams {
  ascendc::lang::Field16 dstBlkStride = 1, dstRepStride = 8;

  ASCENDC_CONSTRUCTORS(BrcbRepeatParams, 2, dstBlkStride, dstRepStride)
};

// Each repeat takes eight elements, and fills a block with each.
template <class T>
ASCENDC_INLINE void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendc::lang::Field8 repeatTimes,
                         const BrcbRepeatParams& params, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Brcb, T, ASCENDC_MOVABLE);
  using namespace ascendc::lang;
  const Call call{"Brcb", site};
  const uint32_t blocks = 8 * fit<8>(call, "repeatTimes", repeatTimes);
  const auto to = [strides = strided<12>(call, dst.start(), params.dstBlkStride, params.dstRepStride).strides](
                      uint32_t block) { return strides.offset(block / 8, block % 8 * kBlockLanes<T>); };
  const auto from = [](uint32_t block, uint32_t) { return block * sizeof(T); };
  rearrange(call, blocks, kBlockLanes<T>, Scattered{raw(dst.start()), to(blocks - 1) + kBlockBytes, to},
            Scattered{raw(src.start()), blocks * sizeof(T), from});
}

// Repeats the source along `axis`, where the source has length 1. If the shapes are equal, this copies.
template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape, const uint32_t* srcShape,
               ASCENDC_SITE) {
  ASCENDC_REQUIRE(BroadCast, T, ASCENDC_UP_TO_32_BITS);
  static_assert((rank == 1 || rank == 2) && axis >= 0 && axis < rank,
                "BroadCast takes a rank of 1 or 2, and an axis below it.");
  using namespace ascendc::lang;
  const Call call = routine("BroadCast", site);
  const uint32_t rows = rank == 2 ? dstShape[0] : 1, width = counted(dstShape[rank - 1]);
  const uint32_t src_rows = rank == 2 ? srcShape[0] : 1, src_width = srcShape[rank - 1];
  const bool is_scalar = src_rows == 1 && src_width == 1, is_copy = src_rows == rows && src_width == width;
  const bool stretches_rows = axis == rank - 1 ? false : src_rows == 1 && src_width == width;
  const bool stretches_columns = axis == rank - 1 && src_rows == rows && src_width == 1;
  if (!is_scalar && !is_copy && !stretches_rows && !stretches_columns) {
    ascendc::engine::fault(
        call, "[%u, %u] does not stretch to [%u, %u] along axis %d. Check the shapes' order: the target's is first.",
        src_rows, src_width, rows, width, axis);
  }
  const auto to = rows_at(raw(dst.start()), rows, width, bytes_of<T>(width));
  const auto run = [&](auto offset) {
    rearrange(call, rows, width, to, Scattered{raw(src.start()), bytes_of<T>(uint64_t{src_rows} * src_width), offset});
  };
  const uint64_t pitch = src_rows == 1 ? 0 : src_width * sizeof(T);
  if (src_width == 1) return run([pitch](uint32_t row, uint32_t) { return row * pitch; });
  run([pitch](uint32_t row, uint64_t column) { return row * pitch + column * sizeof(T); });
}

// Defines another form of that call, which ends in the given parameters.
#define ASCENDC_BROADCAST_FORM(name, ...)                                                                  \
  template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>                               \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape, \
                           const uint32_t* srcShape, __VA_ARGS__) {                                        \
    BroadCast<T, rank, axis>(dst, src, dstShape, srcShape, site);                                          \
  }

ASCENDC_BROADCAST_FORM(BroadCast, ASCENDC_SCRATCH, ASCENDC_SITE)
ASCENDC_BROADCAST_FORM(Broadcast, ASCENDC_SCRATCH, ASCENDC_SITE)
ASCENDC_BROADCAST_FORM(Broadcast, ASCENDC_SITE)

}  // namespace AscendC
