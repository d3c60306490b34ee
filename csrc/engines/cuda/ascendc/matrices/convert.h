// Writes a matrix of any layout, in any memory. `convert` does just that, and `multiply` does it with each tile's sums.
#pragma once

#include "../copy.h"

namespace ascendc::engine {

using lang::Axis, lang::MatrixLayout, lang::MatrixView, lang::Store;

// Reads from any memory. Like every read of GM, it bypasses the L1 cache.
template <class T>
ASCENDC_INLINE T load_aligned(const T* address) {
  if constexpr (sizeof(T) == 16) {
    return cuda::bit_cast<T>(load_16_bytes(address));
  } else {
    return cuda::bit_cast<T>(lang::Raw<T>{*reinterpret_cast<const volatile lang::Raw<T>*>(address)});
  }
}

template <class T>
ASCENDC_INLINE auto load_element(const T* start, uint64_t offset) {
  if constexpr (lang::kElementBits<T> == 4) {
    const T pair = load_aligned(start + offset / 2);
    return MatrixView<const T>{&pair}.at(offset % 2);
  } else {
    return load_aligned(start + offset);
  }
}

// Whether each row divides into aligned packs of `lanes` adjacent elements, but for a shorter one at its end.
template <class T>
ASCENDC_INLINE bool has_packed_rows(const T* start, const Axis& rows, const Axis& columns, uint32_t lanes) {
  const uint32_t steps = (rows.count > 1 ? rows.step : 0) | (rows.count > rows.group() ? rows.group_step : 0) |
                         (columns.is_even() ? 0 : columns.group_step | columns.group());
  return columns.step == 1 && steps % lanes == 0 && reinterpret_cast<uintptr_t>(start) % (lanes * sizeof(T)) == 0;
}

// A Store, once scalar code has looked up the core's atomic mode.
enum class Update : uint8_t { kAtomicAdd, kAtomicMax, kAtomicMin, kReplace, kAdd };

ASCENDC_INLINE Update update_for(Store store) {
  if (store == Store::kByAtomicMode && has_atomic_mode()) return Update(core.atomic_mode % AtomicModes::kPerType);
  return store == Store::kAtomicAdd ? Update::kAtomicAdd : store == Store::kAdd ? Update::kAdd : Update::kReplace;
}

ASCENDC_INLINE bool is_atomic(Update update) { return update < Update::kReplace; }

template <class D>
__attribute__((noinline)) void update_atomically(D* target, D value, Update update) {
  if (update == Update::kAtomicAdd) combine_into<D, element::Total>(target, value);
  if (update == Update::kAtomicMax) combine_into<D, element::Larger>(target, value);
  if (update == Update::kAtomicMin) combine_into<D, element::Smaller>(target, value);
}

// For workers. Updates the columns from `first` to `end` with the packs of kLanes that produce(row, column) returns.
template <uint32_t kLanes, class D, class Produce>
ASCENDC_INLINE void update_columns(const MatrixView<D>& target, uint32_t first, uint32_t end, Update update,
                                   const Produce& produce) {
  constexpr uint32_t kRowsAtOnce = 4;  // Their loads are in flight together.
  if (first == end) return;
  const uint32_t packs = (end - first) / kLanes, rows = target.layout.rows.count;
  const uint32_t width_bits = 32 - __builtin_clz((packs < worker_count() ? packs : worker_count()) - 1);
  const uint32_t row_step = worker_count() >> width_bits;
#pragma unroll 1
  for (uint32_t pack = rank() % (1u << width_bits); pack < packs; pack += worker_count()) {
    const uint32_t column = first + pack * kLanes;
    D* const top = target.start + target.layout.columns.offset(column);
    const auto place = [&](uint32_t row) {
      return reinterpret_cast<Pack<D, kLanes>*>(top + target.layout.rows.offset(row));
    };
#pragma unroll 1
    for (uint32_t row = rank() >> width_bits; row < rows; row += kRowsAtOnce * row_step) {
      Pack<D, kLanes> rounded[kRowsAtOnce];
      const auto round_each = [&](const auto& round) __attribute__((always_inline)) {
#pragma unroll
        for (uint32_t index = 0; index < kRowsAtOnce; ++index) {
          const uint32_t own = row + index * row_step < rows ? row + index * row_step : row;
          const auto results = produce(own, column);
          const Pack<D, kLanes> old = update == Update::kAdd ? load_aligned(place(own)) : Pack<D, kLanes>{};
#pragma unroll
          for (uint32_t at = 0; at < kLanes; ++at) rounded[index].lanes[at] = round(old.lanes[at], results.lanes[at]);
        }
      };
      if (update == Update::kAdd) {
        round_each([](D old, auto result) { return narrowed<D>(widened(old) + widened(result)); });
      } else {
        round_each([](D, auto result) { return narrowed<D>(result); });
      }
#pragma unroll
      for (uint32_t index = 0; index < kRowsAtOnce; ++index) {
        if (row + index * row_step >= rows) break;
        Pack<D, kLanes>* const into = place(row + index * row_step);
        if constexpr (kLanes == 1 && sizeof(D) <= 4) {
          if (is_atomic(update)) {
            update_atomically(into->lanes, rounded[index].lanes[0], update);
            continue;
          }
        }
        using Bits = std::conditional_t<sizeof(*into) == 16, uint4, lang::Raw<Pack<D, kLanes>>>;
        *reinterpret_cast<Bits*>(into) = cuda::bit_cast<Bits>(rounded[index]);
      }
    }
  }
}

// For workers. produce(lanes, row, column) returns a pack of `lanes` results, which is 1 unless `may_pack` holds.
template <uint32_t kLanes, class D, class Produce>
ASCENDC_INLINE void update_matrix(const MatrixView<D>& target, Update update, bool may_pack, const Produce& produce) {
  const Axis& columns = target.layout.columns;
  may_pack &= !is_atomic(update) && has_packed_rows(target.start, target.layout.rows, columns, kLanes);
  const uint32_t packed = may_pack ? columns.count / kLanes * kLanes : 0;
  update_columns<kLanes>(target, 0, packed, update, [&](uint32_t row, uint32_t column) {
    return produce(std::integral_constant<uint32_t, kLanes>{}, row, column);
  });
  update_columns<1>(target, packed, columns.count, update, [&](uint32_t row, uint32_t column) {
    return produce(std::integral_constant<uint32_t, 1>{}, row, column);
  });
}

// Two threads may write the halves of one byte, so this uses atomics.
template <class T>
__attribute__((noinline)) void move_nibbles(MatrixView<T> target, MatrixView<const T> source) {
  const uint32_t columns = target.layout.columns.count;
  for (uint32_t index = rank(); index < target.layout.rows.count * columns; index += worker_count()) {
    const uint32_t row = index / columns, column = index % columns;
    const uint64_t nibble = 2 * reinterpret_cast<uintptr_t>(target.start) + target.layout.offset(row, column);
    uint32_t* const word = reinterpret_cast<uint32_t*>(nibble / 8 * 4);
    atomicAnd(word, ~(15u << nibble % 8 * 4));
    atomicOr(word, (load_element(source.start, source.layout.offset(row, column)) & 15u) << nibble % 8 * 4);
  }
}

template <class D, class S, class Element>
__attribute__((noinline)) void convert_elements(MatrixView<D> target, MatrixView<const S> source, Element element,
                                                Update update) {
  constexpr uint32_t kLanes = 16 / (sizeof(D) > sizeof(S) ? sizeof(D) : sizeof(S));
  if (target.layout.columns.step != 1) target = target.transposed(), source = source.transposed();
  const bool may_pack = has_packed_rows(source.start, source.layout.rows, source.layout.columns, kLanes);
  update_matrix<kLanes>(target, update, may_pack, [&](auto lanes, uint32_t row, uint32_t column) {
    const auto pack =
        load_aligned(reinterpret_cast<const Pack<S, lanes.value>*>(source.start + source.layout.offset(row, column)));
    if constexpr (std::is_same_v<void(Element, S), void(element::Same, D)>) {
      return pack;
    } else {
      struct {
        lang::Wide<D> lanes[decltype(lanes)::value];
      } results;
#pragma unroll
      for (uint32_t at = 0; at < lanes; ++at) results.lanes[at] = widened(element(widened(pack.lanes[at])));
      return results;
    }
  });
}

template <class D, class S, class Element>
ASCENDC_INLINE void convert(MatrixView<D> target, MatrixView<const S> source, Element element, Store store) {
  annotate_cube_work();
  const Update update = update_for(store);
  run_on_workers([=] {
    if constexpr (lang::kElementBits<D> == 4) {
      move_nibbles(target, source);
    } else {
      convert_elements(target, source, element, update);
    }
  });
  sync_scalar_code();  // The scalar code may read a target in GM back through a pointer.
}

}  // namespace ascendc::engine
