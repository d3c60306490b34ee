// Copies between GM and UB. A copy is a number of bursts, and its strides are the gaps between them.
#pragma once

#include "element_functions.h"
#include "tensor.h"

namespace AscendC {

// These take constructors, not aggregate initialisation, so that a braced list picks its struct by its length.
struct DataCopyParams {
  DataCopyParams() = default;
  constexpr DataCopyParams(uint16_t blockCount, uint16_t blockLen, uint16_t srcStride, uint16_t dstStride)
      : blockCount(blockCount), blockLen(blockLen), srcStride(srcStride), dstStride(dstStride) {}

  uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;
};

struct DataCopyExtParams {
  DataCopyExtParams() = default;
  constexpr DataCopyExtParams(uint16_t blockCount, uint32_t blockLen, uint32_t srcStride, uint32_t dstStride,
                              uint32_t rsv)
      : blockCount(blockCount), blockLen(blockLen), srcStride(srcStride), dstStride(dstStride), rsv(rsv) {}

  uint16_t blockCount = 1;
  uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
};

struct DataCopyPadParams {
  DataCopyPadParams() = default;
  constexpr DataCopyPadParams(bool isPad, uint8_t leftPadding, uint8_t rightPadding, uint64_t paddingValue)
      : isPad(isPad), leftPadding(leftPadding), rightPadding(rightPadding), paddingValue(paddingValue) {}

  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  uint64_t paddingValue = 0;  // A bit pattern.
};

template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  constexpr DataCopyPadExtParams(bool isPad, uint8_t leftPadding, uint8_t rightPadding, T paddingValue)
      : isPad(isPad), leftPadding(leftPadding), rightPadding(rightPadding), paddingValue(paddingValue) {}

  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue{};
};

}  // namespace AscendC

namespace ascendc::lang {

template <class T>
ASCENDC_INLINE Local<T> start_of(const AscendC::LocalTensor<T>& tensor) {
  return tensor.start();
}

template <class T>
ASCENDC_INLINE T* start_of(const AscendC::GlobalTensor<T>& tensor) {
  return tensor.GetPhyAddr();
}

template <class Target, class Source>
constexpr pipe_t copy_pipe() {
  using T = typename Target::PrimType;
  static_assert(std::is_same_v<T, std::remove_const_t<typename Source::PrimType>>,
                "DataCopy needs one element type on both sides. Use ReinterpretCast, or Cast after the copy.");
  constexpr bool to_ub = std::is_same_v<Target, AscendC::LocalTensor<T>>;
  constexpr bool from_ub = std::is_same_v<Source, AscendC::LocalTensor<T>>;
  static_assert(to_ub || from_ub, "DataCopy cannot go from GM to GM. Copy through a LocalTensor.");
  return !from_ub ? PIPE_MTE2 : to_ub ? PIPE_V : PIPE_MTE3;
}

ASCENDC_INLINE Extent bursts(uint64_t count, uint64_t bytes, uint64_t gap_bytes) {
  return {bytes, count, bytes + gap_bytes};
}

// In UB, each burst of a padded copy has a slot of whole blocks.
ASCENDC_INLINE Extent slots(uint64_t count, uint64_t bytes, uint64_t padding_bytes, uint64_t gap_blocks) {
  return {bytes, count, round_up_to_block(bytes + padding_bytes) + gap_blocks * kBlockBytes};
}

template <class T, class Params>
ASCENDC_INLINE void copy_in_padded(Call call, Local<T> dst, const T* src, const Params& params,
                                   const AscendC::DataCopyPadExtParams<T>& pad) {
  const uint32_t left = pad.leftPadding * sizeof(T), right = pad.rightPadding * sizeof(T);
  const Extent data = slots(params.blockCount, params.blockLen, left + right, params.dstStride);
  copy(call, PIPE_MTE2, Local<T>{dst.address + left}, data, src,
       bursts(params.blockCount, params.blockLen, params.srcStride));

  const uint32_t data_end = left + params.blockLen;
  const uint32_t filler = (round_up_to_block(data_end + right) - data_end) / sizeof(T);
  if (left + filler == 0) return;
  for (uint32_t burst = 0; burst < params.blockCount; ++burst) {
    const uint32_t slot = dst.address + burst * data.pitch;
    // Where no padding value applies, the chip still overwrites the rest of the slot.
    const T value = pad.isPad && left + right != 0 ? pad.paddingValue : load<T>(call, PIPE_MTE2, Local<T>{slot + left});
    generate(call, PIPE_MTE2, pad.leftPadding, [value](uint32_t) { return value; }, Local<T>{slot});
    generate(call, PIPE_MTE2, filler, [value](uint32_t) { return value; }, Local<T>{slot + data_end});
  }
}

template <class T, class Params>
ASCENDC_INLINE void copy_out_padded(Call call, T* dst, Local<T> src, const Params& params) {
  copy(call, PIPE_MTE3, dst, bursts(params.blockCount, params.blockLen, params.dstStride), src,
       slots(params.blockCount, params.blockLen, 0, params.srcStride));
}

template <class T, class Combine>
void set_atomic_mode() {
  static_assert(kIsOneOf<T, float, Half, Bfloat, int32_t, int16_t, int8_t>,
                "On an A2, atomic copies take float, half, bfloat16_t, int32_t, int16_t or int8_t.");
  engine::set_atomic_mode<T, Combine>();
}

}  // namespace ascendc::lang

namespace AscendC {

// The length is rounded down to whole blocks, as on the chip.
template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target& dst, const Source& src, int64_t count, ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Extent extent{bytes_of<typename Target::PrimType>(count) / kBlockBytes * kBlockBytes};
  copy({"DataCopy", site}, copy_pipe<Target, Source>(), start_of(dst), extent, start_of(src), extent);
}

template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target& dst, const Source& src, const DataCopyParams& params, ASCENDC_SITE) {
  using namespace ascendc::lang;
  const uint32_t bytes = params.blockLen * kBlockBytes;
  copy({"DataCopy", site}, copy_pipe<Target, Source>(), start_of(dst),
       bursts(params.blockCount, bytes, params.dstStride * kBlockBytes), start_of(src),
       bursts(params.blockCount, bytes, params.srcStride * kBlockBytes));
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                                const ascendc::lang::Scalar<DataCopyPadExtParams<T>>& pad, ASCENDC_SITE) {
  ascendc::lang::copy_in_padded({"DataCopyPad", site}, dst.start(), src.GetPhyAddr(), params, pad);
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                                const DataCopyPadParams& pad, ASCENDC_SITE) {
  T value;
  __builtin_memcpy(&value, &pad.paddingValue, sizeof(T));
  ascendc::lang::copy_in_padded<T>({"DataCopyPad", site}, dst.start(), src.GetPhyAddr(), params,
                                   {pad.isPad, pad.leftPadding, pad.rightPadding, value});
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params,
                                ASCENDC_SITE) {
  ascendc::lang::copy_out_padded({"DataCopyPad", site}, dst.GetPhyAddr(), src.start(), params);
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
                                ASCENDC_SITE) {
  ascendc::lang::copy_out_padded({"DataCopyPad", site}, dst.GetPhyAddr(), src.start(), params);
}

// Until SetAtomicNone, this core's copies to GM combine with what is there.
template <class T>
void SetAtomicAdd() {
  ascendc::lang::set_atomic_mode<T, ascendc::element::Total>();
}

template <class T>
void SetAtomicMax() {
  ascendc::lang::set_atomic_mode<T, ascendc::element::Larger>();
}

template <class T>
void SetAtomicMin() {
  ascendc::lang::set_atomic_mode<T, ascendc::element::Smaller>();
}

inline void SetAtomicNone() { ascendc::engine::clear_atomic_mode(); }
inline void DisableDmaAtomic() { SetAtomicNone(); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// Scalar stores reach GM at once on every engine, so there is nothing to write back. A loop that polls GM through a raw
// pointer has only this call to give other blocks a turn in.
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&, ASCENDC_SITE) {
  ascendc::engine::allow_for_polling({"DataCacheCleanAndInvalid", site});
}

}  // namespace AscendC
