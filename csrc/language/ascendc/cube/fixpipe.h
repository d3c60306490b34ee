// Fixpipe, which moves results from L0C to GM or L1, and may scale, clamp and narrow them on the way.
#pragma once

#include "mmad.h"

namespace ascendc::lang {

// The one mode, without a scale for each column, that turns S into D.
template <class D, class S>
constexpr QuantMode_t quantisation_between() {
  constexpr bool kIsFromFloat = std::is_same_v<S, float>;
  static_assert(kIsOneOf<S, float, int32_t, uint32_t> &&
                    (kIsOneOf<D, S, half, int8_t, uint8_t> || (kIsFromFloat && kIsBfloat<D>)),
                "On an A2, Fixpipe turns float into float, half, bfloat16_t or int8_t, and int32_t into int32_t, half "
                "or int8_t.");
  if (std::is_same_v<D, S>) return NoQuant;
  if (sizeof(D) == 1) return kIsFromFloat ? QF322B8_PRE : REQ8;
  return kIsBfloat<D> ? F322BF16 : kIsFromFloat ? F322F16 : DEQF16;
}

constexpr const char* name_of(QuantMode_t mode) {
  return mode == NoQuant    ? "NoQuant"
         : mode == F322F16  ? "F322F16"
         : mode == F322BF16 ? "F322BF16"
         : mode == DEQF16   ? "DEQF16"
         : mode == REQ8     ? "REQ8"
                            : "QF322B8_PRE";
}

// The word of a scale for bytes may also hold an offset. A negative float's sign may fill the high half.
ASCENDC_INLINE void refuse_offset(Call call, uint64_t scale) {
  if ((scale >> 37 & 0x1FF) != 0 && scale >> 32 != ~0u)
    engine::fault(call, "a scale with an offset is not supported. Give only a float's bits, in the word's low half.");
}

template <class D, class S>
struct Quantise {
  static constexpr QuantMode_t kMode = quantisation_between<D, S>();
  static constexpr bool kScales = kMode == DEQF16 || sizeof(D) == 1;

  ASCENDC_INLINE Wide<D> operator()(S sum) const {
    const S kept = has_relu && sum < 0 ? 0 : sum;
    if constexpr (sizeof(D) == 1) {
      constexpr float kLowest = std::numeric_limits<D>::min(), kHighest = std::numeric_limits<D>::max();
      const float scaled = __builtin_rintf(kept * scale);
      return scaled < kLowest ? kLowest : scaled > kHighest ? kHighest : scaled == scaled ? scaled : 0;
    } else if constexpr (kScales) {
      return kept * scale;
    } else {
      return kept;
    }
  }

  float scale;
  bool has_relu;
};

template <class D, class S, template <class> class Target>
void move_results(Call call, Target<D> dst, Local<S> src, const AscendC::FixpipeParamsV220& params, bool is_row_major) {
  using Element = Quantise<D, S>;
  if (skips_cube_call(call)) return;
  require_in(call, "the source", src.space(), ASCENDC_L0C, "CO1");
  route(call, ASCENDC_L0C, dst.space());
  if (params.quantPre == VDEQF16 || params.quantPre == VREQ8 || params.quantPre == VQF322B8_PRE) {
    engine::fault(call, "a scale for each column is not supported here. Use one deqScalar, or the Matmul object.");
  }
  if (params.quantPre != Element::kMode) {
    engine::fault(call, "quantPre does not suit the two element types. Set it to QuantMode_t::%s.",
                  name_of(Element::kMode));
  }
  if (Element::kScales) refuse_offset(call, params.deqScalar);
  if (is_row_major && dst.space() != ASCENDC_GM) {
    engine::fault(call, "row-major results can only go to GM. For L1, use CFG_NZ.");
  }

  // A strip of NZ output is 16 columns wide, but for bytes, and for floats that are split to suit L1.
  const uint32_t width = sizeof(D) == 1 || params.isChannelSplit ? kBlockLanes<D> : kFractalRows;
  const uint32_t rows = fit<16>(call, "mSize", params.mSize), given_columns = fit<12>(call, "nSize", params.nSize);
  const uint32_t columns =
      is_row_major ? given_columns : round_up(given_columns, width < kFractalRows ? width : kFractalRows);
  const MatrixLayout from = nz(rows, columns, kFractalRows, fit<16>(call, "srcStride", params.srcStride));
  const MatrixLayout to =
      is_row_major ? row_major(rows, columns, params.dstStride)
                   : MatrixLayout{Axis::evenly(rows, width),
                                  Axis::in_groups(columns, width, 1, uint64_t{params.dstStride} * kBlockLanes<D>)};
  const MatrixOptions options{dst.space() == ASCENDC_GM ? Store::kByAtomicMode : Store::kReplace,
                              static_cast<uint8_t>(params.unitFlag)};
  const Element element{float_from(static_cast<uint32_t>(params.deqScalar)), params.reluEn};
  const uint32_t count = is_row_major ? fit<16>(call, "ndNum", params.ndNum) : 1;
  const uint64_t target_step = count > 1 ? fit<16>(call, "dstNdStride", params.dstNdStride) * sizeof(D) : 0;
  const uint64_t source_step = count > 1 ? fit<16>(call, "srcNdStride", params.srcNdStride) * 2 * kFractalBytes : 0;
  for (uint32_t index = 0; index < count; ++index, call = included(call)) {
    convert(call, Matrix{dst.after(index * target_step), to}, Matrix{src.after(index * source_step), from}, element,
            options);
  }
}

}  // namespace ascendc::lang

namespace AscendC {

template <class D, class S, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class Target>
ASCENDC_INLINE void Fixpipe(const Target<D>& dst, const LocalTensor<S>& src, const FixpipeParamsV220& params,
                            ASCENDC_SITE) {
  constexpr bool kIsRowMajor = config.format == CO2Layout::ROW_MAJOR;
  ascendc::lang::move_results({"Fixpipe", site}, dst.start(), src.start(), params, kIsRowMajor);
}

// The older form. A burst is one strip of 16 columns, so its length gives the number of rows.
template <class D, class S, template <class> class Target, class T>
ASCENDC_INLINE void Fixpipe(const Target<D>& dst, const LocalTensor<S>& src, const FixpipeParams<T>& params,
                            ASCENDC_SITE) {
  using namespace ascendc::lang;
  const Call call{"Fixpipe", site};
  const Nz2NdParams& nd = params.nz2ndParams;
  if (!nd.nz2ndEn || params.srcStride != 0) {
    ascendc::engine::fault(call,
                           "FixpipeParams is supported only with nz2ndEn and no srcStride. Use FixpipeParamsV220.");
  }
  const uint32_t rows = fit<16>(call, "burstLen", params.burstLen) * kBlockBytes / (kFractalRows * sizeof(S));
  FixpipeParamsV220 newer(nd.originalNSize, rows, round_up(rows, kFractalRows), params.dstStride, params.reluEn);
  newer.quantPre = params.quantParams.quantPre, newer.deqScalar = params.quantParams.deqScalar;
  newer.ndNum = nd.ndNum, newer.srcNdStride = nd.srcNdStride, newer.dstNdStride = nd.dstNdStride;
  newer.unitFlag = params.unitFlag;
  move_results(call, dst.start(), src.start(), newer, /*is_row_major=*/true);
}

}  // namespace AscendC
