// Turns a matrix, or a part of one, into the runs of bytes that it covers. The work grows with the number of runs, and
// not with the number of elements.
#pragma once

#include <algorithm>
#include <array>

#include "ascendc/instruction.h"

namespace ascendc::checker {

// Some rows, or some columns.
struct Interval {
  uint32_t size() const { return end - first; }

  uint32_t first, end;
};

struct MatrixPart {
  static MatrixPart all_of(const lang::MatrixAccess& matrix) {
    return {{0, matrix.layout.rows.count}, {0, matrix.layout.columns.count}};
  }

  Interval rows, columns;
};

inline uint64_t address_of(const lang::MatrixAccess& matrix, uint32_t row, uint32_t column) {
  return matrix.place.address + matrix.layout.offset(row, column) * matrix.place.element_bits / 8;
}

// `count` positions, which are `step` elements apart.
struct Repetition {
  uint64_t count, step;
};

// Cuts an interval into up to three regular pieces: the end of a group, whole groups, and the start of a group.
// Calls visit(offset, the repetition within a group, the repetition of groups) for each.
template <class Visit>
void for_each_piece(const lang::Axis& axis, Interval interval, Visit visit) {
  for (uint32_t first = interval.first; first < interval.end;) {
    const uint32_t left = interval.end - first, group = axis.group(), skipped = first & (group - 1);
    const uint32_t count = axis.is_even() ? left : std::min(left, group - skipped);
    const uint32_t groups = axis.is_even() || count < group ? 1 : left / group;
    visit(axis.offset(first), Repetition{count, axis.step}, Repetition{groups, axis.group_step});
    first += count * groups;
  }
}

// Calls visit(begin, end) for runs that cover exactly those elements, in no particular order.
template <class Visit>
void for_each_run(const lang::MatrixAccess& matrix, MatrixPart part, Visit visit) {
  const uint64_t start = matrix.place.address, bits = matrix.place.element_bits;
  const auto visit_piece = [&](uint64_t offset, std::array<Repetition, 4> loops) {
    std::sort(loops.begin(), loops.end(), [](Repetition a, Repetition b) { return a.step < b.step; });
    uint64_t length = 1;
    for (Repetition& loop : loops) {
      if (loop.step <= length) length += (loop.count - 1) * loop.step, loop.count = 1;
    }
    for (uint64_t i = 0; i < loops[3].count; ++i) {
      for (uint64_t j = 0; j < loops[2].count; ++j) {
        for (uint64_t k = 0; k < loops[1].count; ++k) {
          uint64_t first = offset + i * loops[3].step + j * loops[2].step + k * loops[1].step;
          for (uint64_t left = loops[0].count; left != 0; --left, first += loops[0].step)
            visit(start + first * bits / 8, start + ((first + length) * bits + 7) / 8);
        }
      }
    }
  };
  for_each_piece(matrix.layout.rows, part.rows, [&](uint64_t down, Repetition rows, Repetition row_groups) {
    for_each_piece(matrix.layout.columns, part.columns, [&](uint64_t across, Repetition columns, Repetition groups) {
      visit_piece(down + across, {rows, row_groups, columns, groups});
    });
  });
}

template <class Visit>
void for_each_run(const lang::MatrixAccess& matrix, Visit visit) {
  for_each_run(matrix, MatrixPart::all_of(matrix), visit);
}

}  // namespace ascendc::checker
