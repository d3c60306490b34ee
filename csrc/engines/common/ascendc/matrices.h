// The operands of the matrix primitives, as an engine receives them.
#pragma once

#include <ascendc/matrix_layout.h>

#include "numbers.h"

namespace ascendc::lang {

// The type in which an element takes part in arithmetic.
template <class T>
using Unpacked = std::conditional_t<kElementBits<T> == 4, int8_t, Wide<std::remove_const_t<T>>>;

// The type in which products of T are summed.
template <class T>
using Sum = std::conditional_t<kIsFloat<T>, float, int32_t>;

// A matrix in any memory. In GM it need only be aligned as its elements are.
template <class T>
struct MatrixView {
  ASCENDC_INLINE MatrixView transposed() const { return {start, layout.transposed()}; }

  ASCENDC_INLINE Unpacked<T> at(uint64_t offset) const {
    if constexpr (kElementBits<T> == 4) {
      return static_cast<int8_t>(start[offset / 2].pair << (offset % 2 == 0 ? 4 : 0)) >> 4;
    } else {
      return widen(start[offset]);
    }
  }

  T* start;
  MatrixLayout layout;
};

// What a matrix primitive does with each result.
enum class Store : uint8_t {
  kReplace,
  kAdd,           // Adds it to the target's element, which no other core uses.
  kAtomicAdd,     // The same for a target in GM to which other cores add too.
  kByAtomicMode,  // As a copy to GM does.
};

// Rounds to the 10 mantissa bits that the cube unit keeps of a float in HF32 mode. Ties go away from zero.
ASCENDC_INLINE constexpr float to_hf32(float value) {
  return value != value ? value : float_from((bits_of(value) + 0x1000) & ~0x1FFFu);
}

}  // namespace ascendc::lang
