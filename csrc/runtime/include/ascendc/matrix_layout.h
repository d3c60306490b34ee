// Where the elements of a matrix lie. This one description covers row-major matrices, their transposes, and all of the
// cube unit's fractal layouts.
#pragma once

#include <stdint.h>

namespace ascendc::lang {

// The rows or the columns of a matrix. They come in groups, whose size is a power of two. Offsets count elements.
struct Axis {
  static constexpr uint32_t kOneGroup = 31;

  static constexpr Axis evenly(uint32_t count, uint64_t step) { return {count, kOneGroup, step, 0}; }

  static constexpr Axis in_groups(uint32_t count, uint32_t group, uint64_t step, uint64_t group_step) {
    uint32_t bits = 0;
    while (1u << bits < group) ++bits;
    return {count, bits, step, group_step};
  }

  constexpr uint32_t group() const { return 1u << group_bits; }
  constexpr bool is_even() const { return count <= group() || group_step == step << group_bits; }

  constexpr uint64_t offset(uint32_t index) const {
    return (index >> group_bits) * group_step + (index & (group() - 1)) * step;
  }

  // Groups may interleave, so the last element of a partial group need not be the farthest.
  constexpr uint64_t largest_offset() const {
    const uint32_t whole = count >> group_bits << group_bits;
    const uint64_t last = offset(count - 1), last_of_whole = whole == 0 ? 0 : offset(whole - 1);
    return last > last_of_whole ? last : last_of_whole;
  }

  // How many elements from `index` on are adjacent in memory.
  constexpr uint32_t run_from(uint32_t index) const {
    const uint32_t left = count - index, left_in_group = group() - (index & (group() - 1));
    return step != 1 ? 1 : is_even() || left < left_in_group ? left : left_in_group;
  }

  uint32_t count, group_bits;
  uint64_t step;        // From one element of a group to the next.
  uint64_t group_step;  // From the start of one group to the start of the next.
};

struct MatrixLayout {
  constexpr uint64_t offset(uint32_t row, uint32_t column) const { return rows.offset(row) + columns.offset(column); }
  constexpr bool is_empty() const { return rows.count == 0 || columns.count == 0; }
  constexpr MatrixLayout transposed() const { return {columns, rows}; }

  // The bytes from the first element to the end of the farthest. An absurd size is clamped, so that sums cannot wrap.
  constexpr uint64_t span(uint32_t element_bits) const {
    constexpr uint64_t kTooLarge = uint64_t{1} << 40;
    if (is_empty()) return 0;
    if ((rows.count | columns.count) >> 31 || (rows.step | rows.group_step | columns.step | columns.group_step) >> 40)
      return kTooLarge;
    const uint64_t down = rows.largest_offset(), across = columns.largest_offset();
    return (down | across) >= kTooLarge ? kTooLarge : ((down + across + 1) * element_bits + 7) / 8;
  }

  Axis rows, columns;
};

// A fractal has this many rows, each of 32 bytes. In L0C it has this many columns too, and so twice the size.
inline constexpr uint32_t kFractalRows = 16, kFractalBytes = 512;

constexpr uint32_t round_up(uint32_t count, uint32_t unit) { return (count + unit - 1) / unit * unit; }

constexpr MatrixLayout row_major(uint32_t rows, uint32_t columns, uint64_t pitch) {
  return {Axis::evenly(rows, pitch), Axis::evenly(columns, 1)};
}

// NZ, as in L1 and L0C: strips of `width` columns, each row-major and `padded_rows` long.
constexpr MatrixLayout nz(uint32_t rows, uint32_t columns, uint32_t width, uint64_t padded_rows) {
  return {Axis::evenly(rows, width), Axis::in_groups(columns, width, 1, padded_rows * width)};
}

// zZ, as in L0A: fractals of `width` columns, in row-major order.
constexpr MatrixLayout zz(uint32_t rows, uint32_t columns, uint32_t width, uint64_t padded_columns) {
  return {Axis::in_groups(rows, kFractalRows, width, padded_columns * kFractalRows),
          Axis::in_groups(columns, width, 1, kFractalRows * width)};
}

}  // namespace ascendc::lang
