// Calls that fill a tensor from scalars.
#pragma once

#include "mask.h"

namespace ascendc::lang {

template <class Target, class T>
ASCENDC_INLINE void fill(Call call, pipe_t pipe, int64_t count, T value, Target dst) {
  generate(call, pipe, count, [value](uint32_t) { return value; }, dst);
}

// dst[i] = first + (skipped + i) * step
template <class T>
ASCENDC_INLINE void fill_progression(Call call, int64_t count, T first, T step, int32_t skipped, Local<T> dst) {
  const auto element = [=](int32_t index) { return static_cast<T>(widen(first) + (skipped + index) * widen(step)); };
  generate(with_cost(CostClass::kRoutine, call), PIPE_V, count, element, dst);
}

}  // namespace ascendc::lang

namespace AscendC {

template <class T, bool isSetMask = true>
ASCENDC_INLINE void Duplicate(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> scalar, int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Duplicate, T, ASCENDC_MOVABLE);
  ascendc::lang::fill({"Duplicate", site}, PIPE_V, ascendc::lang::counted<isSetMask>(count), scalar, dst.start());
}

template <class T, bool isSetMask = true>
ASCENDC_INLINE void Duplicate(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> scalar, ASCENDC_REPEATS,
                              ascendc::lang::Field16 dstBlkStride, ascendc::lang::Field8 dstRepStride, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Duplicate, T, ASCENDC_MOVABLE);
  using namespace ascendc::lang;
  const Call call{"Duplicate", site};
  map(
      call, lanes_of<isSetMask, T>(call, mask, repeatTimes), [bits = raw(scalar)] { return bits; },
      strided(call, raw(dst.start()), dstBlkStride, dstRepStride));
}

template <class T>
ASCENDC_INLINE void ArithProgression(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> first,
                                     ascendc::lang::Scalar<T> step, int64_t count, ASCENDC_SITE) {
  ASCENDC_REQUIRE(ArithProgression, T, ASCENDC_NUMBERS);
  ascendc::lang::fill_progression({"ArithProgression", site}, ascendc::lang::counted(count), first, step, 0,
                                  dst.start());
}

template <class T>
ASCENDC_INLINE void CreateVecIndex(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> first, int64_t count,
                                   ASCENDC_SITE) {
  ASCENDC_REQUIRE(CreateVecIndex, T, ASCENDC_NUMBERS);
  ascendc::lang::fill_progression({"CreateVecIndex", site}, ascendc::lang::counted(count), first, T(1), 0, dst.start());
}

// The index advances over lanes that are off too.
template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, ascendc::lang::Scalar<T> first, ASCENDC_REPEATS,
                    ascendc::lang::Field16 dstBlkStride, ascendc::lang::Field8 dstRepStride, ASCENDC_SITE) {
  ASCENDC_REQUIRE(CreateVecIndex, T, ASCENDC_NUMBERS);
  using namespace ascendc::lang;
  const Call call{"CreateVecIndex", site};
  const Strided<T> to = strided(call, dst.start(), dstBlkStride, dstRepStride);
  const auto fill_run = [&](uint32_t repeat, uint32_t lane, uint32_t count) {
    fill_progression(call, count, first, T(1), repeat * repeat_lanes<T>() + lane, to.at(repeat, lane));
  };
  lanes_of<true, T>(call, mask, repeatTimes).for_each_run(to.strides.run_lanes(), fill_run);
}

// Other cores see the result after a SyncAll.
template <class T>
ASCENDC_INLINE void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, ascendc::lang::Scalar<T> value,
                                     ASCENDC_SITE) {
  ascendc::lang::fill({"InitGlobalMemory", site}, ascendc::lang::kUbToGm, ascendc::lang::counted(count), value,
                      dst.start());
}

template <class T>
ASCENDC_INLINE void InitOutput(const GlobalTensor<T>& dst, uint32_t count, ascendc::lang::Scalar<T> value = 0,
                               ASCENDC_SITE) {
  ascendc::lang::fill({"InitOutput", site}, ascendc::lang::kUbToGm, ascendc::lang::counted(count), value, dst.start());
}

}  // namespace AscendC
