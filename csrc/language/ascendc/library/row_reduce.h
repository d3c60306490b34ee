// Library routines that reduce or scan a matrix along one axis.
#pragma once

#include <ascendc/vector/fill.h>
#include <ascendc/vector/reduce.h>

namespace AscendC {

// There are `outter` rows (AscendC's spelling), `inner` elements apart. Only the first `n` elements of each are valid.
struct SumParams {
  uint32_t outter = 1, inner = 0, n = 0;

  ASCENDC_CONSTRUCTORS(SumParams, 3, outter, inner, n)
};

struct MeanParams {
  uint32_t outter = 1, inner = 0, n = 0;

  ASCENDC_CONSTRUCTORS(MeanParams, 3, outter, inner, n)
};

struct CumSumInfo {
  uint32_t outter = 0, inner = 0;

  ASCENDC_CONSTRUCTORS(CumSumInfo, 2, outter, inner)
};

struct CumSumConfig {
  bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
};

inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};

// A is the axis that stays, and R the one that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

}  // namespace AscendC

namespace ascendc::lang {

template <class T, class Combine>
void reduce_rows(Call call, uint32_t rows, uint32_t width, uint32_t pitch, Combine combine, float divisor, Local<T> dst,
                 Local<T> src) {
  flushed_pointer(call, dst, bytes_of<T>(rows));
  for (uint64_t row = 0; row < rows; ++row) {
    store(included(call), PIPE_V, dst + row,
          static_cast<T>(reduce(call, counted(width), combine, src + row * pitch) / divisor));
  }
}

template <class Pattern, class T, class Combine>
void reduce_matrix(Call call, const uint32_t* shape, bool is_padded, Combine combine, Local<T> dst, Local<T> src) {
  using namespace AscendC::Pattern::Reduce;
  static_assert(kIsOneOf<Pattern, AR, RA>, "The pattern is Pattern::Reduce::AR or Pattern::Reduce::RA.");
  const uint32_t rows = shape[0], width = shape[1];
  const uint32_t pitch = is_padded ? round_up_to_block(width * sizeof(T)) / sizeof(T) : width;
  if constexpr (std::is_same_v<Pattern, AR>) {
    reduce_rows(call, rows, width, pitch, combine, 1, dst, src);
  } else {
    if (rows > 0) map(call, counted(width), element::Same{}, dst, src);
    for (uint64_t row = 1; row < rows; ++row) map(call, width, combine, dst, dst, src + row * pitch);
  }
}

}  // namespace ascendc::lang

#define ASCENDC_MATRIX_REDUCTION(name, Combine)                                                         \
  template <class T, class Pattern, bool isReuseSource = false>                                         \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, \
                           bool srcInnerPad, ASCENDC_SITE) {                                            \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                           \
    ::ascendc::lang::reduce_matrix<Pattern>(::ascendc::lang::routine(#name, site), shape, srcInnerPad,  \
                                            ::ascendc::element::Combine{}, dst.start(), src.start());   \
  }                                                                                                     \
  template <class T, class Pattern, bool isReuseSource = false>                                         \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH,       \
                           const uint32_t* shape, bool srcInnerPad, ASCENDC_SITE) {                     \
    name<T, Pattern>(dst, src, shape, srcInnerPad, site);                                               \
  }

// Sums each row and divides by `divisor`. The remaining arguments are the call's further template parameters.
#define ASCENDC_ROW_TOTAL(name, divisor, ...)                                                                \
  template <class T, __VA_ARGS__>                                                                            \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const name##Params& params, \
                           ASCENDC_SITE) {                                                                   \
    ASCENDC_REQUIRE(name, T, ASCENDC_FLOATS);                                                                \
    reduce_rows({#name, site}, params.outter, params.n, params.inner, ::ascendc::element::Total{}, divisor,  \
                dst.start(), src.start());                                                                   \
  }                                                                                                          \
  template <class T, __VA_ARGS__>                                                                            \
  ASCENDC_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH,            \
                           const name##Params& params, ASCENDC_SITE) {                                       \
    name(dst, src, params, site);                                                                            \
  }

namespace AscendC {

ASCENDC_MATRIX_REDUCTION(ReduceSum, Total)
ASCENDC_MATRIX_REDUCTION(ReduceMax, Larger)
ASCENDC_MATRIX_REDUCTION(ReduceMin, Smaller)

ASCENDC_ROW_TOTAL(Sum, 1, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false)
ASCENDC_ROW_TOTAL(Mean, params.n, class Accumulator = T, bool isReuseSource = false, bool isBasicBlock = false,
                  int32_t reduceDim = -1)

// NVRTC gives one symbol to instantiations that refer to local configs of the same name, so it takes them by value.
#ifdef __CUDACC_RTC__
#define ASCENDC_CONFIG(Config) Config
#else
#define ASCENDC_CONFIG(Config) const Config&
#endif

// Inclusive running sums along each row or down each column. The running total is a float.
template <class T, ASCENDC_CONFIG(CumSumConfig) config = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const CumSumInfo& shape, ASCENDC_SITE) {
  ASCENDC_REQUIRE(CumSum, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  constexpr bool kAlongRows = config.isLastAxis;
  const uint64_t rows = shape.outter, width = counted(shape.inner);
  if (rows * width == 0) return;
  const Call call = as_one_instruction(CostClass::kRoutine, repeats_in(bytes_of<T>(rows * width)), {"CumSum", site});
  for (uint64_t line = 0; line < (kAlongRows ? rows : width); ++line) {
    float total = 0;
    for (uint64_t step = 0; step < (kAlongRows ? width : rows); ++step) {
      const uint64_t index = kAlongRows ? line * width + step : step * width + line;
      total += widen(load<T>(call, PIPE_V, src.start() + index));
      store(call, PIPE_V, dst.start() + index, static_cast<T>(total));
    }
  }
  if constexpr (config.outputLastRow) {
    map(call, width, ascendc::element::Same{}, raw(lastRow.start()), raw(dst.start() + (rows - 1) * width));
  }
}

template <class T, ASCENDC_CONFIG(CumSumConfig) config = defaultCumSumConfig>
ASCENDC_INLINE void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
                           ASCENDC_SCRATCH, const CumSumInfo& shape, ASCENDC_SITE) {
  CumSum<T, config>(dst, lastRow, src, shape, site);
}

}  // namespace AscendC
