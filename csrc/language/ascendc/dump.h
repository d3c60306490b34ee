// Printing a tensor from inside a kernel.
#pragma once

#include "tensor.h"

namespace AscendC {

// Prints the first `count` elements. `label` tells one dump from another.
template <class Tensor, class T = std::remove_const_t<typename Tensor::PrimType>>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t count, ASCENDC_SITE) {
  using ascendc::engine::print;
  print("DumpTensor %u, block %u:", label, ascendc::engine::block_index());
  for (uint32_t index = 0; index < count; ++index) {
    const auto value = ascendc::lang::widen(tensor.GetValue(index, site));
    if constexpr (std::is_integral_v<T>) {
      print(std::is_signed_v<T> ? " %lld" : " %llu", static_cast<long long>(value));
    } else {
      print(" %g", value);
    }
  }
  print("\n");
}

}  // namespace AscendC
