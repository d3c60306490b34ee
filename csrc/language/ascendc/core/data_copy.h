// Copies between GM and a core's memories. A copy moves a number of contiguous bursts. Its "strides" are the gaps
// between bursts.
#pragma once

#include "tensor.h"

namespace AscendC {

struct DataCopyParams {
  ascendc::lang::Field16 blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;

  ASCENDC_CONSTRUCTORS(DataCopyParams, 4, blockCount, blockLen, srcStride, dstStride)
};

struct DataCopyExtParams {
  ascendc::lang::Field16 blockCount = 1;
  uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;

  ASCENDC_CONSTRUCTORS(DataCopyExtParams, 5, blockCount, blockLen, srcStride, dstStride, rsv)
};

struct DataCopyPadParams {
  bool isPad = false;
  ascendc::lang::Field8 leftPadding = 0, rightPadding = 0;
  uint64_t paddingValue = 0;  // A bit pattern.

  ASCENDC_CONSTRUCTORS(DataCopyPadParams, 4, isPad, leftPadding, rightPadding, paddingValue)
};

// The constructor is written out, so that T can be deduced from the padding value.
template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  constexpr DataCopyPadExtParams(bool isPad, ascendc::lang::Field8 leftPadding, ascendc::lang::Field8 rightPadding,
                                 T paddingValue)
      : isPad(isPad), leftPadding(leftPadding), rightPadding(rightPadding), paddingValue(paddingValue) {}

  bool isPad = false;
  ascendc::lang::Field8 leftPadding = 0, rightPadding = 0;
  T paddingValue{};
};

}  // namespace AscendC

namespace ascendc::lang {

template <class Target, class Source>
constexpr void require_copy() {
  using T = typename Target::PrimType;
  static_assert(std::is_same_v<T, std::remove_const_t<typename Source::PrimType>>,
                "DataCopy needs one element type on both sides. Use ReinterpretCast, or Cast after the copy.");
  static_assert(kIsOneOf<AscendC::LocalTensor<T>, Target, Source>,
                "DataCopy cannot go from GM to GM. Copy through a LocalTensor.");
}

// A copy to the bias table counts its length and its target's gaps in this unit, and not in blocks.
inline constexpr uint32_t kBiasBurstBytes = 64;

ASCENDC_INLINE Extent bursts(uint64_t count, uint64_t bytes, uint64_t gap_bytes) {
  return {bytes, count, bytes + gap_bytes};
}

// In UB, each burst of a padded copy occupies a slot of whole blocks.
ASCENDC_INLINE Extent slots(uint64_t count, uint64_t bytes, uint64_t padding_bytes, uint64_t gap_blocks) {
  return {bytes, count, round_up_to_block(bytes + padding_bytes) + gap_blocks * kBlockBytes};
}

// A copy's parameters, cut to the widths of the instruction's fields.
struct Bursts {
  template <class Params>
  ASCENDC_INLINE Bursts(Call call, const Params& params) {
    constexpr uint32_t kBits = std::is_same_v<Params, AscendC::DataCopyExtParams> ? 32 : 16;
    report_if_too_large(call, "blockCount", params.blockCount, 4095);
    count = static_cast<uint16_t>(params.blockCount);
    length = fit<kBits>(call, "blockLen", params.blockLen);
    src_gap = fit<kBits>(call, "srcStride", params.srcStride);
    dst_gap = fit<kBits>(call, "dstStride", params.dstStride);
  }

  uint32_t count, length, src_gap, dst_gap;
};

template <class Target, class Source>
ASCENDC_INLINE void copy_blocks(Call call, Target dst, Source src, const AscendC::DataCopyParams& params) {
  const Bursts given(call, params);
  const uint32_t unit = dst.space() == ASCENDC_BIAS_TABLE ? kBiasBurstBytes : kBlockBytes, bytes = given.length * unit;
  copy(call, dst, bursts(given.count, bytes, given.dst_gap * unit), src,
       bursts(given.count, bytes, given.src_gap * kBlockBytes));
}

template <class T, class Params>
ASCENDC_INLINE void copy_in_padded(Call call, Local<T> dst, Global<T> src, const Params& params,
                                   const AscendC::DataCopyPadExtParams<T>& pad) {
  const Bursts given(call, params);
  const uint32_t left = fit<8>(call, "leftPadding", pad.leftPadding) * sizeof(T);
  const uint32_t right = fit<8>(call, "rightPadding", pad.rightPadding) * sizeof(T);
  const Extent data = slots(given.count, given.length, left + right, given.dst_gap);
  copy(call, dst.after(left), data, src, bursts(given.count, given.length, given.src_gap));

  const uint32_t data_end = left + given.length;
  const uint32_t filler = (round_up_to_block(data_end + right) - data_end) / sizeof(T);
  if (left + filler == 0) return;
  for (uint32_t burst = 0; burst < given.count; ++burst) {
    const Local<T> slot = dst.after(burst * data.pitch);
    // Even with no padding value, the chip overwrites the rest of the slot. The burst's first element is used here.
    const T value =
        pad.isPad && left + right != 0 ? pad.paddingValue : load<T>(included(call), kGmToUb, slot.after(left));
    const auto fill = [&](Local<T> start, uint32_t count) __attribute__((always_inline)) {
      if (count == 0) return;
      generate(included(call), kGmToUb, count, [value](uint32_t) { return value; }, start);
      if (BlockObserver* const observer = engine::observer(); observer && !pad.isPad) {
        observer->on_undefined_padding(call, start.place(), count * sizeof(T));
      }
    };
    fill(slot, left / sizeof(T));
    fill(slot.after(data_end), filler);
  }
}

template <class T, class Params>
ASCENDC_INLINE void copy_out_padded(Call call, Global<T> dst, Local<T> src, const Params& params) {
  const Bursts given(call, params);
  copy(call, dst, bursts(given.count, given.length, given.dst_gap), src,
       slots(given.count, given.length, 0, given.src_gap));
}

}  // namespace ascendc::lang

namespace AscendC {

// The length is rounded down to whole blocks, as on the chip.
template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target& dst, const Source& src, int64_t count, ASCENDC_SITE) {
  using namespace ascendc::lang;
  require_copy<Target, Source>();
  const Call call{"DataCopy", site};
  const uint64_t bytes = bytes_of<typename Target::PrimType>(count);
  report_if_partial(call, bytes, kBlockBytes);
  const Extent extent{bytes / kBlockBytes * kBlockBytes};
  copy(call, dst.start(), extent, src.start(), extent);
}

template <class T = void, class Target, class Source, class = typename Target::PrimType>
ASCENDC_INLINE void DataCopy(const Target& dst, const Source& src, const DataCopyParams& params, ASCENDC_SITE) {
  using namespace ascendc::lang;
  require_copy<Target, Source>();
  copy_blocks({"DataCopy", site}, dst.start(), src.start(), params);
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                                const ascendc::lang::Scalar<DataCopyPadExtParams<T>>& pad, ASCENDC_SITE) {
  ascendc::lang::copy_in_padded({"DataCopyPad", site}, dst.start(), src.start(), params, pad);
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                                const DataCopyPadParams& pad, ASCENDC_SITE) {
  T value;
  __builtin_memcpy(&value, &pad.paddingValue, sizeof(T));
  ascendc::lang::copy_in_padded<T>({"DataCopyPad", site}, dst.start(), src.start(), params,
                                   {pad.isPad, pad.leftPadding, pad.rightPadding, value});
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params,
                                ASCENDC_SITE) {
  ascendc::lang::copy_out_padded({"DataCopyPad", site}, dst.start(), src.start(), params);
}

template <class T>
ASCENDC_INLINE void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
                                ASCENDC_SITE) {
  ascendc::lang::copy_out_padded({"DataCopyPad", site}, dst.start(), src.start(), params);
}

#define ASCENDC_ATOMIC_MODE(name, Combine)                                                              \
  template <class T>                                                                                    \
  void name() {                                                                                         \
    static_assert(::ascendc::lang::kIsOneOf<T, float, half, bfloat16_t, int32_t, int16_t, int8_t>,      \
                  "On an A2, atomic copies take float, half, bfloat16_t, int32_t, int16_t or int8_t."); \
    ::ascendc::engine::set_atomic_mode<T, ::ascendc::element::Combine>();                               \
  }

// After one of these, and until SetAtomicNone, this core's copies to GM combine their data with what GM holds.
ASCENDC_ATOMIC_MODE(SetAtomicAdd, Total)
ASCENDC_ATOMIC_MODE(SetAtomicMax, Larger)
ASCENDC_ATOMIC_MODE(SetAtomicMin, Smaller)

inline void SetAtomicNone() { ascendc::engine::clear_atomic_mode(); }
inline void DisableDmaAtomic() { SetAtomicNone(); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// Scalar stores reach GM at once on every engine, so there is nothing to write back. This call still yields to other
// blocks, because it may be the only call in a loop that polls GM through a raw pointer.
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&, ASCENDC_SITE) {
  if (auto* const observer = ascendc::engine::observer()) observer->on_scalar_cache_flush();
  ascendc::engine::refresh_scalar_cache();
  ascendc::engine::allow_for_polling({"DataCacheCleanAndInvalid", site});
}

enum class MemDsbT { ALL, DDR, UB, SEQ };

// Does nothing, because scalar accesses complete at once on every engine.
template <MemDsbT>
void DataSyncBarrier() {}

// These two only warm the chip's caches, so they change no result.
inline void ICachePreLoad(int64_t /*length*/) {}

template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T /*offset*/) {}

}  // namespace AscendC
