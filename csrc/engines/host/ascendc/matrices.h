// The matrix primitives. A product is cut into panels of floats, which the runtime multiplies with a BLAS.
#pragma once

#include "copy.h"
#include "vector.h"

namespace ascendc::engine {

using lang::MatrixView, lang::Store;

// A panel's side. Each operand's panel fits in a processor's L2 cache. A sum of this many products of bytes is exact in
// a float, so integers take the same path.
inline constexpr uint32_t kPanel = 256;

// Stores `count` adjacent results, at most kStrip. It may change `results`.
template <class D>
ASCENDC_INLINE void store_run(D* target, lang::Wide<D>* results, uint32_t count, Store store) {
  if (store == Store::kAdd) {
    map_strip(results, count, [](auto result, auto old) { return old + result; }, results, target);
  }
  auto* const combine = store == Store::kAtomicAdd      ? &combine_atomically<D, element::Total>
                        : store == Store::kByAtomicMode ? current_core->atomic_copy
                                                        : nullptr;
  D rounded[kStrip];
  map_strip(combine == nullptr ? target : rounded, count, element::Same{}, const_cast<const lang::Wide<D>*>(results));
  if (combine != nullptr) finish_copies_out(), combine(target, rounded, count * sizeof(D));
}

// Calls visit(column, count) for each run of up to kStrip columns that is adjacent along every one of the axes.
template <class Visit, class... Axes>
ASCENDC_INLINE void for_each_run(uint32_t first, uint32_t end, Visit visit, const Axes&... axes) {
  for (uint32_t column = first, count; column < end; column += count) {
    count = end - column < kStrip ? end - column : kStrip;
    ((count = axes.run_from(column) < count ? axes.run_from(column) : count), ...);
    // Most runs are one row of a fractal, and a constant length makes those a few instructions.
    count == lang::kFractalRows ? visit(column, lang::kFractalRows) : visit(column, count);
  }
}

template <class D, class S, class Element>
__attribute__((noinline)) void convert(MatrixView<D> target, MatrixView<const S> source, Element element, Store store) {
  constexpr bool kIsPlainCopy = std::is_same_v<void(Element, S), void(element::Same, D)>;
  const lang::Axis &to = target.layout.columns, &from = source.layout.columns;
  for (uint32_t row = 0; row < target.layout.rows.count; ++row) {
    const uint64_t target_row = target.layout.rows.offset(row), source_row = source.layout.rows.offset(row);
    if constexpr (kIsPlainCopy && lang::kElementBits<D> == 4) {
      for (uint32_t column = 0; column < to.count; ++column) {
        const uint64_t offset = target_row + to.offset(column);
        uint8_t& pair = target.start[offset / 2].pair;
        const uint32_t shift = offset % 2 * 4;
        pair = (pair & ~(15 << shift)) | (source.at(source_row + from.offset(column)) & 15) << shift;
      }
    } else if (kIsPlainCopy && store == Store::kReplace && (to.step != 1 || from.step != 1)) {
      for (uint32_t column = 0; column < to.count; ++column) {
        __builtin_memcpy(static_cast<void*>(target.start + target_row + to.offset(column)),
                         source.start + source_row + from.offset(column), sizeof(D));
      }
    } else {
      const auto convert_run = [&](uint32_t column, uint32_t count) __attribute__((always_inline)) {
        D* const into = target.start + target_row + to.offset(column);
        const S* const run = source.start + source_row + from.offset(column);
        if (kIsPlainCopy && store == Store::kReplace)
          return void(__builtin_memmove(static_cast<void*>(into), run, count * sizeof(D)));
        lang::Wide<D> results[kStrip];
        map_strip(results, count, element, run);
        store_run(into, results, count, store);
      };
      for_each_run(0, to.count, convert_run, to, from);
    }
  }
}

// Whether a BLAS can read the operand where it is, by rows.
template <class T>
ASCENDC_INLINE bool is_plain(MatrixView<const T> operand) {
  const lang::Axis &down = operand.layout.rows, &across = operand.layout.columns;
  return std::is_same_v<T, float> && across.step == 1 && across.is_even() && down.is_even() &&
         down.step >= across.count && down.step >> 31 == 0;
}

template <class T>
ASCENDC_INLINE bool needs_panel(MatrixView<const T> operand, bool is_hf32) {
  return is_hf32 || !(is_plain(operand) || is_plain(operand.transposed()));
}

// Presents part of an operand as floats: in `panel` if it needs one, and otherwise in place.
template <class T>
__attribute__((noinline)) AscendcFloatMatrix as_floats(MatrixView<const T> source, uint32_t first_row, uint32_t rows,
                                                       uint32_t first_column, uint32_t columns, bool is_hf32,
                                                       float* panel) {
  const lang::Axis &down = source.layout.rows, &across = source.layout.columns;
  if (!is_plain(source) && (is_plain(source.transposed()) || (across.step != 1 && down.step == 1))) {
    AscendcFloatMatrix flipped = as_floats(source.transposed(), first_column, columns, first_row, rows, is_hf32, panel);
    return flipped.is_transposed = 1, flipped;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (!needs_panel(source, is_hf32))
      return {source.start + source.layout.offset(first_row, first_column), static_cast<int32_t>(down.step), 0};
  }
  for (uint32_t row = 0; row < rows; ++row) {
    float* const into = panel + row * columns - first_column;
    const uint64_t start = down.offset(first_row + row);
    const auto widen_run = [&](uint32_t column, uint32_t count) __attribute__((always_inline)) {
      const uint64_t offset = start + across.offset(column);
      if constexpr (lang::kElementBits<T> == 4) {
        for (uint32_t index = 0; index < count; ++index) into[column + index] = source.at(offset + index);
      } else {
        map_strip(into + column, count, element::Same{}, source.start + offset);
      }
    };
    for_each_run(first_column, first_column + columns, widen_run, across);
  }
  for (uint32_t index = 0; is_hf32 && index < rows * columns; ++index) panel[index] = lang::to_hf32(panel[index]);
  return {panel, static_cast<int32_t>(columns), 0};
}

// Sets `sums` to `rows` by `columns` of the product, from this row and column on.
template <class T>
__attribute__((noinline)) void multiply_panel(lang::Sum<T>* sums, MatrixView<const T> a, MatrixView<const T> b,
                                              uint32_t row, uint32_t rows, uint32_t column, uint32_t columns,
                                              bool is_hf32) {
  const AscendcCore& core = current_core->hardware;
  alignas(64) float left[kPanel * kPanel], right[kPanel * kPanel], part[lang::kIsFloat<T> ? 1 : kPanel * kPanel];
  const uint32_t depth = a.layout.columns.count;
  if (!lang::kIsFloat<T> || depth == 0) __builtin_memset(sums, 0, rows * columns * sizeof(*sums));
  const uint32_t step = needs_panel(a, is_hf32) || needs_panel(b, is_hf32) ? kPanel : depth;
  for (uint32_t first = 0; first < depth; first += step) {
    const uint32_t count = depth - first < step ? depth - first : step;
    const AscendcFloatMatrix x = as_floats(a, row, rows, first, count, is_hf32, left);
    const AscendcFloatMatrix y = as_floats(b, first, count, column, columns, is_hf32, right);
    if constexpr (lang::kIsFloat<T>) {
      core.multiply(sums, &x, &y, rows, columns, count, /*adds=*/first != 0);
    } else {
      core.multiply(part, &x, &y, rows, columns, count, /*adds=*/false);
      for (uint32_t index = 0; index < rows * columns; ++index) sums[index] += static_cast<int32_t>(part[index]);
    }
  }
}

template <class D, class T, class Element>
__attribute__((noinline)) void multiply(MatrixView<D> c, MatrixView<const T> a, MatrixView<const T> b, Element element,
                                        Store store, bool is_hf32) {
  alignas(64) lang::Sum<T> sums[kPanel * kPanel];
  const lang::Axis &down = c.layout.rows, &across = c.layout.columns;
  for (uint32_t top = 0; top < down.count; top += kPanel) {
    for (uint32_t left = 0; left < across.count; left += kPanel) {
      const uint32_t rows = down.count - top < kPanel ? down.count - top : kPanel;
      const uint32_t columns = across.count - left < kPanel ? across.count - left : kPanel;
      multiply_panel(sums, a, b, top, rows, left, columns, is_hf32 && std::is_same_v<T, float>);
      for (uint32_t row = 0; row < rows; ++row) {
        const lang::Sum<T>* const line = sums + row * columns - left;
        D* const into = c.start + down.offset(top + row);
        const auto finish_run = [&](uint32_t column, uint32_t count) __attribute__((always_inline)) {
          lang::Wide<D> results[kStrip];
          D* const target = into + across.offset(column);
          const bool is_direct = std::is_same_v<D, float> && store == Store::kReplace;
          auto* const finished = is_direct ? reinterpret_cast<lang::Wide<D>*>(target) : results;
          const lang::Sum<T>* const run = line + column;
          for (size_t index = 0; index < count; ++index) finished[index] = element(run[index], column + index);
          if (!is_direct) store_run(target, results, count, store);
        };
        for_each_run(left, left + columns, finish_run, across);
      }
    }
  }
}

}  // namespace ascendc::engine
