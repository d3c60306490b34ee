// Reductions of a whole tensor to its first element. The chip needs the `work` tensor; no engine here does.
#pragma once

#include "elementwise.h"

namespace ascendc::lang {

template <class T, class Combine>
ASCENDC_INLINE void reduce_to_extreme(Call call, Local<T> dst, Local<T> src, int64_t count, bool with_index,
                                      float identity, Combine combine) {
  const float extreme = reduce(call, count, identity, combine, src);
  if (with_index) {
    using Index = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    const Index index = find(call, count, [extreme](float x) { return x == extreme || x != x; }, src);
    store(call, PIPE_V, Local<Index>{static_cast<uint32_t>(dst.address + sizeof(T))}, index);
  }
  store(call, PIPE_V, dst, static_cast<T>(extreme));
}

}  // namespace ascendc::lang

namespace AscendC {

template <class T, bool isSetMask = true>
ASCENDC_INLINE void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& /*work*/,
                              int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(ReduceSum, T, ASCENDC_FLOATS);
  const ascendc::lang::Call call{"ReduceSum", site};
  store(call, PIPE_V, dst.start(), static_cast<T>(reduce(call, count, 0.f, ascendc::element::Sum{}, src.start())));
}

// With `calIndex`, dst[1] receives the position of the first extreme, as the bits of an unsigned integer.
template <class T, bool isSetMask = true>
ASCENDC_INLINE void ReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& /*work*/,
                              int64_t count, bool calIndex = false, ASCENDC_SITE) {
  ASCENDC_REQUIRE(ReduceMax, T, ASCENDC_FLOATS);
  using namespace ascendc::element;
  reduce_to_extreme({"ReduceMax", site}, dst.start(), src.start(), count, calIndex, -kInfinity, Larger{});
}

template <class T, bool isSetMask = true>
ASCENDC_INLINE void ReduceMin(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& /*work*/,
                              int64_t count, bool calIndex = false, ASCENDC_SITE) {
  ASCENDC_REQUIRE(ReduceMin, T, ASCENDC_FLOATS);
  using namespace ascendc::element;
  reduce_to_extreme({"ReduceMin", site}, dst.start(), src.start(), count, calIndex, kInfinity, Smaller{});
}

}  // namespace AscendC
