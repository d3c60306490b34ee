// The operands of a Matmul object: the memories and formats that each may have, and where its elements lie.
#pragma once

#include "types.h"

namespace ascendc::lang {

// A part of a matrix.
struct Tile {
  uint32_t row, column, rows, columns;
};

// `matrix` without the rows and columns outside `tile`.
template <class Start>
ASCENDC_INLINE Matrix<Start> part_of(Call call, Matrix<Start> matrix, Tile tile) {
  using T = typename Start::Element;
  const Axis &down = matrix.layout.rows, &across = matrix.layout.columns;
  const uint64_t offset = matrix.layout.offset(tile.row, tile.column);
  const bool splits_group = (down.group_step != 0 && tile.row % down.group() != 0) ||
                            (across.group_step != 0 && tile.column % across.group() != 0);
  if (splits_group || offset * kElementBits<T> % 8 != 0) {
    engine::fault(call,
                  "a tile starts inside a fractal of an NZ operand, or inside a byte. Make baseM and baseN multiples "
                  "of 16, of 32 for int8_t, and of 64 for int4b_t.");
  }
  matrix.layout.rows.count = tile.rows, matrix.layout.columns.count = tile.columns;
  return {matrix.start.after(to_bytes<T>(offset)), matrix.layout};
}

// A matrix of `rows` by `columns` as it is stored, within a whole one of `all_rows` by `all_columns`.
template <CubeFormat format, class T>
constexpr MatrixLayout stored_layout(uint32_t rows, uint32_t columns, uint32_t all_rows, uint32_t all_columns,
                                     uint32_t strip_width = kBlockLanes<T>) {
  if (format == CubeFormat::NZ) return nz(rows, columns, strip_width, round_up(all_rows, kFractalRows));
  return row_major(rows, columns, format == CubeFormat::ND_ALIGN ? round_up(all_columns, kBlockLanes<T>) : all_columns);
}

// Strips of NZ results are 16 columns wide, as in L0C, but for bytes.
template <class C>
constexpr MatrixLayout result_layout(uint32_t rows, uint32_t columns, uint32_t all_rows, uint32_t all_columns) {
  using T = typename C::T;
  return stored_layout<C::format, T>(rows, columns, all_rows, all_columns,
                                     sizeof(T) == 1 ? kBlockLanes<T> : kFractalRows);
}

// Turns a sum into an element of C, as Fixpipe does. A scale is a float, in the low half of its word.
template <class D, class S>
struct MatmulResult {
  static constexpr bool kScales = sizeof(D) == 1 || (!kIsFloat<S> && kIsFloat<D>);

  // Where there is a scale for each column, `scale` is 0. Otherwise `column_scale` is.
  ASCENDC_INLINE Wide<D> operator()(S sum, S bias = 0, uint64_t column_scale = 0) const {
    return Quantise<D, S>{float_from(static_cast<uint32_t>(scale | column_scale)), false}(sum + bias);
  }

  uint64_t scale;
};

// A tensor that a Matmul object reads. `Type` is its MatmulType.
template <class Type, class T = typename Type::T>
struct MatmulInput {
  static constexpr bool kIsInGm = Type::pos == AscendC::TPosition::GM;
  static constexpr AscendcSpace kSpace = kIsInGm ? ASCENDC_GM : space_at(Type::pos);
  using Start = std::conditional_t<kIsInGm, Global<T>, Local<T>>;

  template <class Given>
  ASCENDC_INLINE void set(Call call, Given given, bool transposed = false) {
    if (given.space() != kSpace) {
      if (given.space() == ASCENDC_UB && is_unbound(given.place().address)) unbound_fault(call);
      engine::fault(call, "the tensor is in %s, but its MatmulType has a position in %s. Make the two agree.",
                    kSpaces[given.space()].name, kSpaces[kSpace].name);
    }
    if constexpr (std::is_same_v<Given, Start>) start = given, is_set = true, is_transposed = transposed;
  }

  // The operand as the product sees it. A copy in L1 holds only this core's part.
  ASCENDC_INLINE Matrix<Start> matrix(uint32_t rows, uint32_t columns, uint32_t all_rows, uint32_t all_columns) const {
    if (Type::format == CubeFormat::VECTOR) return {start, row_major(rows, columns, columns)};
    if (kSpace == ASCENDC_L1) all_rows = rows, all_columns = columns;
    return {start, is_transposed ? stored_layout<Type::format, T>(columns, rows, all_columns, all_rows).transposed()
                                 : stored_layout<Type::format, T>(rows, columns, all_rows, all_columns)};
  }

  Start start{};
  bool is_set = false, is_transposed = false;
};

template <class Type>
inline constexpr bool kIsReadable =
    Type::pos == AscendC::TPosition::GM || space_at(Type::pos) == ASCENDC_UB || space_at(Type::pos) == ASCENDC_L1;

template <class Type>
inline constexpr bool kIsNdOrNz =
    Type::format == CubeFormat::NZ || (Type::format == CubeFormat::ND && space_at(Type::pos) != ASCENDC_L1);

// Fails the build for operands that an A2 cannot multiply.
template <class A, class B, class C>
constexpr bool check_matmul_types() {
  using T = typename A::T;
  using D = typename C::T;
  static_assert(std::is_same_v<T, typename B::T> && kIsOneOf<T, Half, Bfloat, float, int8_t, Int4>,
                "On an A2, Matmul takes A and B of one type: half, bfloat16_t, float, int8_t or int4b_t. Cast first.");
  static_assert(kIsFloat<T> ? kIsOneOf<D, float, Half, Bfloat, int8_t> : kIsOneOf<D, int32_t, Half, int8_t>,
                "On an A2, Matmul gives C as float, half, bfloat16_t or int8_t from floats, and as int32_t, half or "
                "int8_t from integers. Take one of those, and Cast it.");
  static_assert(kIsReadable<A> && kIsReadable<B> && space_at(C::pos) == ASCENDC_UB,
                "Matmul reads A and B from GM, UB or L1, and writes C to GM or UB. For other positions, use Mmad.");
  static_assert((kIsNdOrNz<A> || A::format == CubeFormat::VECTOR) && kIsNdOrNz<B>,
                "Matmul takes A and B as CubeFormat::ND or NZ, and in L1 only as NZ. A may also be a VECTOR.");
  static_assert(kIsNdOrNz<C> || C::format == CubeFormat::ND_ALIGN, "Matmul gives C as CubeFormat::ND, ND_ALIGN or NZ.");
  return true;
}

}  // namespace ascendc::lang
