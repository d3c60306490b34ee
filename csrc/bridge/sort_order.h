// The order in which a card sorts float32. Ops sort integers as floats, and expect -1, which is a NaN, to come first.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/sort.h>
#include <ATen/ops/where.h>

namespace ascendc::bridge {

// Integers in that order. An x86 gives 0 / 0 a sign that a card does not, so that one NaN stays last.
inline at::Tensor sort_keys(const at::Tensor& floats) {
  constexpr int32_t kInfinity = 0x7F800000, kDefaultNan = static_cast<int32_t>(0xFFC00000);
  const at::Tensor bits = floats.view(at::kInt), magnitude = bits & INT32_MAX;
  return at::where(bits < 0, -magnitude, bits).masked_fill_((bits > kInfinity) | (bits == kDefaultNan), INT32_MAX);
}

inline std::tuple<at::Tensor, at::Tensor> sort_floats(const at::Tensor& floats, int64_t dim, bool descending) {
  at::Tensor indices = std::get<1>(at::sort(sort_keys(floats), /*stable=*/true, dim, descending));
  return {floats.gather(dim, indices), indices};
}

}  // namespace ascendc::bridge
