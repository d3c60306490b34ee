// Assertions, and printing a tensor from inside a kernel.
#pragma once

#include "builtins.h"
#include "tensor.h"

// These do nothing, as in the vendor's device build.
#define ASSERT(...) static_cast<void>(0)
#define ASCENDC_ASSERT(...) static_cast<void>(0)
#define KERNEL_LOG(...) static_cast<void>(0)

// A format and its values may follow the condition. Host code that includes <cassert> gets the standard `assert` back.
#define ascendc_assert(condition, ...) \
  ((condition) ? static_cast<void>(0)  \
               : ::ascendc::lang::assertion_fault(::ascendc::lang::Site::here(), #condition, ##__VA_ARGS__))
#ifndef assert
#define assert ascendc_assert
#endif

namespace ascendc::lang {

template <class... Values>
ASCENDC_FAULTS __attribute__((cold)) void assertion_fault(Site site, const char* condition, Values... values) {
  using builtins::printable;
  if constexpr (sizeof...(Values) != 0) builtins::checked_print(site, printable(values)...);
  engine::fault({"assert", site}, "%s is false.", condition);
}

}  // namespace ascendc::lang

namespace AscendC {

inline void PRINTF(const char* format, ASCENDC_SITE) { ascendc::builtins::checked_print(site, format); }

template <class... Rest>
void PRINTF(const char* format, ascendc::builtins::FirstPrintfValue first, Rest... rest) {
  ascendc::builtins::global::printf(format, first, rest...);
}

ASCENDC_FAULTS inline void Trap(ASCENDC_SITE) { ascendc::engine::fault({"Trap", site}, "the kernel stopped itself."); }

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
