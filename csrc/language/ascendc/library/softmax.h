// Softmax over the rows of a matrix in UB. A row's maximum and sum each fill one block of their tensors.
#pragma once

#include <ascendc/tilings.h>
#include <ascendc/vector/fill.h>
#include <ascendc/vector/reduce.h>

namespace AscendC {

// There are srcM rows, srcK elements apart. Only the first oriSrcK elements of each are valid.
struct SoftMaxShapeInfo {
  SoftMaxShapeInfo() = default;
  constexpr SoftMaxShapeInfo(uint32_t srcM, uint32_t srcK, uint32_t oriSrcM = 0, uint32_t oriSrcK = 0)
      : srcM(srcM), srcK(srcK), oriSrcM(oriSrcM), oriSrcK(oriSrcK) {}

  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

}  // namespace AscendC

namespace ascendc::lang {

template <class T, bool kIsNz>
class SoftmaxRows {
  ASCENDC_REQUIRE(SoftMax, T, ASCENDC_FLOATS);
  static_assert(!kIsNz, "SoftMax does not support the NZ format here. Give it rows in ND.");

 public:
  SoftmaxRows(Call call, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
              const SoftMaxTiling& tiling, const AscendC::SoftMaxShapeInfo& shape)
      : count(shape.srcK != 0 ? shape.srcM : tiling.srcM),
        call_(with_cost(CostClass::kRoutine, call)),
        dst_(dst.start()),
        src_(src.start()),
        pitch_(shape.srcK != 0 ? shape.srcK : tiling.srcK),
        width_(counted(shape.oriSrcK != 0 ? shape.oriSrcK : pitch_)) {
    if (pitch_ == 0)
      engine::fault(call, "the shape is unknown. Pass a SoftMaxShapeInfo, or set the tiling's srcM and srcK.");
  }

  float largest(uint32_t row) const { return reduce(call_, width_, element::Larger{}, src_ + row * pitch_); }

  float sum(uint32_t row, float largest) const {
    const auto term = [largest](float x) { return element::exp(x - largest); };
    return reduce(call_, width_, element::Total{}, src_ + row * pitch_, term);
  }

  void write(uint32_t row, float largest, float divisor) const {
    const auto share = [=](float x) { return element::exp(x - largest) / divisor; };
    map(call_, width_, share, dst_ + row * pitch_, src_ + row * pitch_);
  }

  template <class S>
  float statistic(const AscendC::LocalTensor<S>& tensor, uint32_t row) const {
    return widen(load<S>(included(call_), PIPE_V, tensor.start() + row * kBlockLanes<S>));
  }

  template <class S>
  void set_statistic(const AscendC::LocalTensor<S>& tensor, uint32_t row, float value) const {
    ASCENDC_REQUIRE(SoftMax, S, (T, float));
    fill(call_, PIPE_V, kBlockLanes<S>, static_cast<S>(value), tensor.start() + row * kBlockLanes<S>);
  }

  const uint32_t count;

 private:
  Call call_;
  Local<T> dst_, src_;
  uint64_t pitch_, width_;
};

}  // namespace ascendc::lang

#define ASCENDC_SOFTMAX_OPTIONS bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false
#define ASCENDC_SOFTMAX_SHAPE const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}, ASCENDC_SITE

namespace AscendC {

// The other arguments only determine the size of scratch memory, which no engine needs.
template <class... Options>
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, Options...) {
  return {shape.srcM, shape.srcK, shape.srcM * shape.srcK};
}

template <class T, ASCENDC_SOFTMAX_OPTIONS>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SOFTMAX_SHAPE) {
  const ascendc::lang::SoftmaxRows<T, isDataFormatNZ> rows({"SoftMax", site}, dst, src, tiling, shape);
  for (uint32_t row = 0; row < rows.count; ++row) {
    const float largest = rows.largest(row);
    rows.write(row, largest, rows.sum(row, largest));
  }
}

template <class T, ASCENDC_SOFTMAX_OPTIONS, class S>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
             const LocalTensor<T>& src, ASCENDC_SOFTMAX_SHAPE) {
  const ascendc::lang::SoftmaxRows<T, isDataFormatNZ> rows({"SoftMax", site}, dst, src, tiling, shape);
  for (uint32_t row = 0; row < rows.count; ++row) {
    const float largest = rows.largest(row), sum = rows.sum(row, largest);
    rows.write(row, largest, sum);
    rows.set_statistic(sums, row, sum);
    rows.set_statistic(maxima, row, largest);
  }
}

// This form reads the sums and maxima in place of computing them.
template <class T, ASCENDC_SOFTMAX_OPTIONS, class S>
void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
                   const LocalTensor<T>& src, ASCENDC_SOFTMAX_SHAPE) {
  const ascendc::lang::SoftmaxRows<T, isDataFormatNZ> rows({"SimpleSoftMax", site}, dst, src, tiling, shape);
  for (uint32_t row = 0; row < rows.count; ++row)
    rows.write(row, rows.statistic(maxima, row), rows.statistic(sums, row));
}

// One step of an online softmax. dst is not divided by the sum. `corrections` receives the factors by which the caller
// must rescale the earlier steps' results.
template <class T, bool isUpdate = false, ASCENDC_SOFTMAX_OPTIONS, class S>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
                    const LocalTensor<T>& src, const LocalTensor<T>& corrections, const LocalTensor<S>& earlierSums,
                    const LocalTensor<S>& earlierMaxima, ASCENDC_SOFTMAX_SHAPE) {
  const ascendc::lang::SoftmaxRows<T, isDataFormatNZ> rows({"SoftmaxFlashV2", site}, dst, src, tiling, shape);
  for (uint32_t row = 0; row < rows.count; ++row) {
    float largest = rows.largest(row), sum = 0;
    if constexpr (isUpdate) {
      const float earlier = rows.statistic(earlierMaxima, row);
      largest = ascendc::element::Larger{}(largest, earlier);
      const float correction = ascendc::element::exp(earlier - largest);
      sum = correction * rows.statistic(earlierSums, row);
      rows.set_statistic(corrections, row, correction);
    }
    sum += rows.sum(row, largest);
    rows.write(row, largest, 1);
    rows.set_statistic(sums, row, sum);
    rows.set_statistic(maxima, row, largest);
  }
}

template <class T, ASCENDC_SOFTMAX_OPTIONS>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDC_SCRATCH, ASCENDC_SOFTMAX_SHAPE) {
  SoftMax<T, false, false, isDataFormatNZ>(dst, src, tiling, shape, site);
}

template <class T, ASCENDC_SOFTMAX_OPTIONS, class S>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
             const LocalTensor<T>& src, ASCENDC_SCRATCH, ASCENDC_SOFTMAX_SHAPE) {
  SoftMax<T, false, false, isDataFormatNZ>(dst, sums, maxima, src, tiling, shape, site);
}

template <class T, ASCENDC_SOFTMAX_OPTIONS, class S>
void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
                   const LocalTensor<T>& src, ASCENDC_SCRATCH, ASCENDC_SOFTMAX_SHAPE) {
  SimpleSoftMax<T, false, false, isDataFormatNZ>(dst, sums, maxima, src, tiling, shape, site);
}

template <class T, bool isUpdate = false, ASCENDC_SOFTMAX_OPTIONS, class S>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
                    const LocalTensor<T>& src, const LocalTensor<T>& corrections, const LocalTensor<S>& earlierSums,
                    const LocalTensor<S>& earlierMaxima, ASCENDC_SCRATCH, ASCENDC_SOFTMAX_SHAPE) {
  SoftmaxFlashV2<T, isUpdate, false, false, isDataFormatNZ>(dst, sums, maxima, src, corrections, earlierSums,
                                                            earlierMaxima, tiling, shape, site);
}

}  // namespace AscendC
