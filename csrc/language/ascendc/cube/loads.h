// Calls that bring operands to the cube unit: from GM into L1, and from there into L0A, L0B and the bias table.
//
// A memory does not record the layout of what it holds. Each call only moves elements, so a kernel that takes one
// layout for another gets wrong values, as on the chip.
#pragma once

#include <ascendc/core/data_copy.h>
#include "parameters.h"
#include "primitives.h"

namespace ascendc::lang {

// The type as which a copy moves T.
template <class T>
using Moved = std::conditional_t<kElementBits<T> == 4, Int4, Raw<T>>;

template <class T>
void copy_nd_to_nz(Call call, Local<T> dst, Global<const T> src, const AscendC::Nd2NzParams& params) {
  constexpr uint32_t kWidth = kBlockLanes<T>;
  report_if_too_large(call, "ndNum", params.ndNum, 4095);
  const uint32_t count = static_cast<uint16_t>(params.ndNum);
  const uint32_t rows = fit<16>(call, "nValue", params.nValue), columns = fit<16>(call, "dValue", params.dValue);
  const uint32_t pitch = fit<16>(call, "srcDValue", params.srcDValue);
  const uint64_t strip_step = uint64_t{fit<16>(call, "dstNzC0Stride", params.dstNzC0Stride)} * kWidth;
  const Axis down = Axis::evenly(rows, fit<16>(call, "dstNzNStride", params.dstNzNStride) * kWidth);
  const uint64_t source_step = count > 1 ? fit<16>(call, "srcNdMatrixStride", params.srcNdMatrixStride) : 0;
  const uint64_t target_step = count > 1 ? fit<16>(call, "dstNzMatrixStride", params.dstNzMatrixStride) : 0;
  for (uint32_t index = 0; index < count; ++index, call = included(call)) {
    const Local<Moved<T>> to = (dst + index * target_step).template as<Moved<T>>();
    const auto from = src.after(to_bytes<T>(index * source_step)).template as<const Moved<T>>();
    convert(call, Matrix{to, {down, Axis::in_groups(columns, kWidth, 1, strip_step)}},
            Matrix{from, row_major(rows, columns, pitch)});
    // The rest of a partial last strip becomes zeros.
    const uint32_t used = (columns % kWidth * kElementBits<T> + 7) / 8;
    const Local<uint8_t> rest = (to + columns / kWidth * strip_step).template as<uint8_t>().after(used).unaligned();
    fill(included(call), PIPE_MTE2,
         Matrix{rest, row_major(rows, used == 0 ? 0 : kBlockBytes - used, to_bytes<T>(down.step))}, uint8_t{0});
  }
}

// Faults unless a load of fractals can go this way.
ASCENDC_INLINE void require_load(Call call, AscendcSpace from, AscendcSpace to, int32_t address_mode = 0) {
  if (to != ASCENDC_L0A && to != ASCENDC_L0B && (to != ASCENDC_L1 || from != ASCENDC_GM)) {
    engine::fault(call, "its target is in %s. It loads into L0A (TPosition::A2) or L0B (TPosition::B2).",
                  kSpaces[to].name);
  }
  if (address_mode != 0) engine::fault(call, "only addrMode 0 is supported. Give the fractals in rising order.");
}

template <class T, template <class> class Start>
void load_fractals(Call call, Local<T> dst, Start<T> src, const AscendC::LoadData2dParams& params) {
  if (skips_cube_call(call) || is_for_other_core(call, dst, src)) return;
  require_load(call, src.space(), dst.space(), params.addrMode);
  const uint32_t repeats = fit<8>(call, "repeatTimes", params.repeatTimes);
  const uint64_t source_step = fit<16>(call, "srcStride", params.srcStride);
  const uint64_t target_step = fit<16>(call, "dstGap", params.dstGap) + 1;
  src = src.after(uint64_t{fit<16>(call, "startIndex", params.startIndex)} * kFractalBytes);
  if (!params.ifTranspose) {
    return copy(call, dst, {kFractalBytes, repeats, target_step * kFractalBytes}, src,
                {kFractalBytes, repeats, source_step * kFractalBytes});
  }
  if (sizeof(T) != 2 || src.space() == ASCENDC_GM) {
    engine::fault(call, "ifTranspose is for 16-bit elements in L1. For other types, use LoadDataWithTranspose.");
  }
  constexpr uint32_t kSide = kFractalRows, kElements = kSide * kSide;
  const MatrixLayout to{Axis::in_groups(repeats * kSide, kSide, kSide, target_step * kElements),
                        Axis::evenly(kSide, 1)};
  const MatrixLayout from{Axis::in_groups(repeats * kSide, kSide, 1, source_step * kElements),
                          Axis::evenly(kSide, kSide)};
  convert(call, Matrix{dst.template as<uint16_t>(), to}, Matrix{src.template as<const uint16_t>(), from});
}

// Transposes squares, each of as few consecutive fractals as make one. The target's fractals are spaced apart.
template <class T>
void load_transposed(Call call, Local<T> dst, Local<T> src, const AscendC::LoadData2dTransposeParams& params) {
  if (skips_cube_call(call) || is_for_other_core(call, dst, src)) return;
  require_load(call, src.space(), dst.space(), params.addrMode);
  constexpr uint32_t kWidth = kBlockLanes<T>, kFractal = kFractalRows * kWidth;
  constexpr uint32_t kSide = kWidth > kFractalRows ? kWidth : kFractalRows;
  const uint32_t repeats = fit<8>(call, "repeatTimes", params.repeatTimes);
  const uint64_t first = fit<16>(call, "startIndex", params.startIndex);
  const uint64_t source_step = fit<16>(call, "srcStride", params.srcStride);
  const uint64_t target_step = fit<16>(call, "dstGap", params.dstGap) + 1;
  const uint64_t fractal_step = (fit<16>(call, "dstFracGap", params.dstFracGap) + 1) * kFractal;
  // Fractals of narrow types lie one above the other in their square, and those of wide types side by side.
  const MatrixLayout to{Axis::in_groups(kSide, kFractalRows, kWidth, fractal_step),
                        Axis::in_groups(kSide, kWidth, 1, fractal_step)};
  const MatrixLayout from = nz(kSide, kSide, kWidth, kSide).transposed();
  for (uint32_t repeat = 0; repeat < repeats; ++repeat, call = included(call)) {
    convert(call, Matrix{(dst + repeat * target_step * kFractal).template as<Moved<T>>(), to},
            Matrix{(src + (first + repeat * source_step) * kSide * kSide).template as<const Moved<T>>(), from});
  }
}

// The table holds 4-byte values. A burst's length counts 64 bytes of the source, and the gaps 32 and 64 bytes.
template <class D, class S>
void copy_to_bias_table(Call call, Local<D> dst, Local<S> src, const AscendC::DataCopyParams& params) {
  const Bursts given(call, params);
  const uint32_t columns = given.length * kBiasBurstBytes / sizeof(S);
  convert(call, Matrix{dst, row_major(given.count, columns, columns + given.dst_gap * kBiasBurstBytes / sizeof(D))},
          Matrix{src, row_major(given.count, columns, columns + given.src_gap * kBlockLanes<S>)});
}

template <class T>
void fill_blocks(Call call, Local<T> dst, const AscendC::InitConstValueParams<T>& params) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "InitConstValue takes 16-bit and 32-bit types. Use ReinterpretCast.");
  const bool is_for_matmul_object = !dst.is_in_ub() && !dst.is_of_other_core() && !ascendc_on_cube;
  if (!is_for_matmul_object && skips_cube_call(call)) return;
  const AscendcSpace space = dst.space();
  if (space != ASCENDC_L1 && space != ASCENDC_L0A && space != ASCENDC_L0B)
    engine::fault(call, "its target is in %s. It fills L1, L0A or L0B.", kSpaces[space].name);
  const uint32_t block = (space == ASCENDC_L1 ? kBlockBytes : kFractalBytes) / sizeof(T);
  const uint32_t length = fit<15>(call, "blockNum", params.blockNum) * block;
  const MatrixLayout runs = row_major(fit<15>(call, "repeatTimes", params.repeatTimes), length,
                                      length + fit<15>(call, "dstGap", params.dstGap) * block);
  fill(call, space == ASCENDC_L1 ? PIPE_MTE2 : PIPE_MTE1, Matrix{raw(dst), runs}, raw(params.initValue));
}

}  // namespace ascendc::lang

namespace AscendC {

template <class T = void, class Element, class Source>
ASCENDC_INLINE void DataCopy(const LocalTensor<Element>& dst, const GlobalTensor<Source>& src,
                             const Nd2NzParams& params, ASCENDC_SITE) {
  ascendc::lang::require_copy<LocalTensor<Element>, GlobalTensor<Source>>();
  ascendc::lang::copy_nd_to_nz({"DataCopy", site}, dst.start(), src.start().template as<const Element>(), params);
}

// A bias of halves is widened on its way to the bias table.
ASCENDC_INLINE void DataCopy(const LocalTensor<float>& dst, const LocalTensor<half>& src, const DataCopyParams& params,
                             ASCENDC_SITE) {
  const ascendc::lang::Call call{"DataCopy", site};
  if (dst.start().space() != ASCENDC_BIAS_TABLE)
    ascendc::engine::fault(call, "only a copy to the bias table (TPosition::C2) turns half into float. Use Cast.");
  ascendc::lang::copy_to_bias_table(call, dst.start(), src.start(), params);
}

template <class T>
ASCENDC_INLINE void InitConstValue(const LocalTensor<T>& dst,
                                   const ascendc::lang::Scalar<InitConstValueParams<T>>& params, ASCENDC_SITE) {
  ascendc::lang::fill_blocks({"InitConstValue", site}, dst.start(), params);
}

template <class T, template <class> class Source>
ASCENDC_INLINE void LoadData(const LocalTensor<T>& dst, const Source<T>& src, const LoadData2dParams& params,
                             ASCENDC_SITE) {
  ascendc::lang::load_fractals({"LoadData", site}, dst.start(), src.start(), params);
}

template <class T>
ASCENDC_INLINE void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                          const LoadData2dTransposeParams& params, ASCENDC_SITE) {
  ascendc::lang::load_transposed({"LoadDataWithTranspose", site}, dst.start(), src.start(), params);
}

}  // namespace AscendC
