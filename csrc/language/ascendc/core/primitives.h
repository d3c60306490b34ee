// The few operations from which every AscendC call is built. With the matrix primitives of cube/primitives.h,
// they are the only part of the language that accesses memory.
//
// Each primitive checks that its operands lie in memory that exists (access.h), reports to the observer if there is one
// (reporting.h), and has the engine do the work. So a call that is written over them runs on every engine, and is
// checked, with no further code. Most calls need only `map`.
#pragma once

#include <ascendc/element_functions.h>

#include "reporting.h"

namespace ascendc::lang {

// dst[i] = element(sources[i]...) for the first `count` elements. `element` takes and returns Wide types, so it sees
// half and bfloat16_t as float.
template <class D, class Element, class... S>
ASCENDC_INLINE void map(Call call, int64_t count, Element element, Local<D> dst, Local<S>... sources) {
  if (skips_vector_call(call)) return;
  const auto run = [&](auto... from) __attribute__((always_inline)) {
    const auto to = resolve_without_flush(call, dst, bytes_of<D>(count));
    if (engine::observer()) report_map(call, count, dst, sources...);
    engine::map(to, count, element, from...);
  };
  run(resolve_without_flush(call, sources, bytes_of<S>(count))...);
}

// The same under a mask and with strides. Repeats run in order, and each is read whole before it is written.
// `element` sees an operand of Bits as numbers that are 0 or not 0.
template <class D, class Element, class... S>
void map(Call call, const Lanes& lanes, Element element, Strided<D> dst, Strided<S>... sources) {
  if (skips_vector_call(call)) return;
  const auto run = [&](Repeated<S>... from) __attribute__((always_inline)) {
    const Repeated<D> to = flushed_pointer(call, dst, lanes);
    if (engine::observer()) report_map(call, lanes, dst, sources...);
    engine::map(to, lanes, element, from...);
  };
  run(flushed_pointer(call, sources, lanes)...);
}

// A cube core has no UB. It skips an access there, and a value that it reads is 0.
template <class Start>
ASCENDC_INLINE bool skips_access(Call call, Start start) {
  return ascendc_on_cube && start.space() == ASCENDC_UB && skips_vector_call(call);
}

// These two resolve a Local or a Global of which an instruction reads, or writes, every byte.
template <class Start>
ASCENDC_INLINE auto read_all(Call call, CostClass cost, pipe_t pipe, Start start, uint64_t bytes) {
  const auto handle = resolve(call, start, bytes);
  if (engine::observer()) report_access(call, cost, pipe, Use::kRead, start.place(), bytes);
  return handle;
}

template <class Start>
ASCENDC_INLINE auto write_all(Call call, pipe_t pipe, Start start, uint64_t bytes, const void* value = nullptr) {
  const auto handle = resolve(call, start, bytes);
  if (engine::observer()) report_access(call, cost_of_moving(pipe), pipe, Use::kWrite, start.place(), bytes, value);
  return handle;
}

// dst[i] = element(i), in UB or GM.
template <class Target, class Element>
ASCENDC_INLINE void generate(Call call, pipe_t pipe, int64_t count, Element element, Target dst) {
  if (skips_access(call, dst)) return;
  engine::generate(write_all(call, pipe, dst, bytes_of<decltype(element(0))>(count)), count, element);
}

// Combines every element(source[i]) as a tree. The order depends only on the count, so results are reproducible.
template <class T, class Combine, class Element = element::Same>
ASCENDC_INLINE float reduce(Call call, int64_t count, Combine combine, Local<T> source, Element element = {}) {
  if (skips_vector_call(call)) return 0;
  const auto from = resolve_without_flush(call, source, bytes_of<T>(count));
  if (engine::observer())
    report_access(call, CostClass::kRoutine, PIPE_V, Use::kRead, source.place(), bytes_of<T>(count));
  return engine::reduce(from, count, combine, element);
}

// Combines each group of kGroup lanes, and stores result(total, the first lane that equals the total). A repeat's
// results are adjacent, and start `pitch` bytes after the previous repeat's. A group with no lane on is skipped.
template <uint32_t kGroup, class R, class T, class Combine, class Result>
void reduce_groups(Call call, const Lanes& lanes, Combine combine, Result result, Local<R> dst, uint32_t pitch,
                   Strided<T> source) {
  if (skips_vector_call(call)) return;
  const Repeated<T> from = flushed_pointer(call, source, lanes);
  const auto groups_of = [](Mask mask) { return first_lanes((end_of(mask) + kGroup - 1) / kGroup); };
  const Strided<R> results{dst.unaligned(), {kBlockBytes, pitch}};
  const Lanes groups{lanes.repeats, groups_of(lanes.mask), groups_of(lanes.last)};
  uint8_t* const to = flushed_pointer(call, results, groups).start;
  if (engine::observer()) report_reduce_groups<kGroup>(call, lanes, groups, results, source);
  engine::reduce_groups<kGroup>(to, pitch, lanes, combine, result, from);
}

// Returns the position of the first element that matches, or `count` if there is none.
template <class T, class Matches>
ASCENDC_INLINE uint32_t find(Call call, int64_t count, Matches matches, Local<T> source) {
  if (skips_vector_call(call)) return count;
  const auto from = read_all(call, CostClass::kRoutine, PIPE_V, source, bytes_of<T>(count));
  return engine::find(engine::pointer_to(from), count, matches);
}

// dst[i] = the element that lies offsets[i] bytes after `base`.
template <class T>
ASCENDC_INLINE void gather(Call call, int64_t count, Local<T> dst, Local<T> base, Local<uint32_t> offsets) {
  if (skips_vector_call(call)) return;
  flushed_pointer(call, base, count == 0 ? 0 : sizeof(T));
  const uint32_t highest = engine::ub_bytes() - sizeof(T);
  const auto leaves_ub = [=](uint32_t offset) { return base.address + offset > highest; };
  const uint32_t* const from =
      engine::pointer_to(read_all(call, CostClass::kIncluded, PIPE_V, offsets, bytes_of<uint32_t>(count)));
  if (const uint32_t lane = engine::find(from, count, leaves_ub); lane < count) {
    engine::fault(call, "offset %u is %u bytes, which leaves UB. Offsets count bytes; set every one, padding included.",
                  lane, engine::load(from + lane));
  }
  T* const to = flushed_pointer(call, dst, bytes_of<T>(count));
  if (engine::observer()) {
    const uint32_t run_offset = 0, lanes = count;
    report_permutation(call, CostClass::kGather, dst.place(), base.place(), {1, lanes, &run_offset, from});
  }
  engine::gather(to, count, base.address, from);
}

// An operand of `rearrange`. The function `offset` gives the byte offsets of its elements, which all lie within `span`.
template <class T, class Offset>
struct Scattered {
  Local<T> start;
  uint64_t span;
  Offset offset;
};

template <class T, class Offset>
Scattered(Local<T>, uint64_t, Offset) -> Scattered<T, Offset>;

// A target of `rearrange` whose runs are evenly spaced.
template <class T>
ASCENDC_INLINE auto rows_at(Local<T> start, uint64_t rows, uint64_t width, uint64_t pitch_bytes) {
  constexpr uint64_t kTooMany = 1 << 28;  // More rows than any UB holds, but too few for the span to wrap around.
  const Extent extent{bytes_of<T>(width), rows < kTooMany ? rows : kTooMany, pitch_bytes};
  return Scattered{start, extent.span(), [pitch_bytes](uint32_t row) { return row * pitch_bytes; }};
}

// Moves elements within UB. The target is `runs` runs of `lanes` consecutive elements, and run r starts at byte
// dst.offset(r). Its element i is read from byte source.offset(r, i). The operands may overlap.
// For example, one run whose source offset is `2 * i * sizeof(T)` keeps every second element.
template <class T, class To, class From>
ASCENDC_INLINE void rearrange(Call call, uint64_t runs, uint64_t lanes, Scattered<T, To> dst,
                              Scattered<T, From> source) {
  if (skips_vector_call(call)) return;
  if (runs == 0 || lanes == 0) return;
  const uint8_t* const from = flushed_pointer(call, source.start.template as<uint8_t>(), source.span);
  uint8_t* const to = flushed_pointer(call, dst.start.template as<uint8_t>(), dst.span);
  if (engine::observer()) report_rearrangement(call, runs, lanes, dst, source);
  engine::rearrange<T>(to, dst.span, dst.offset, runs, lanes, from, source.span, source.offset);
}

// Calls use(position), where position(n) is the index of the element with the n-th highest key. The sort is stable.
template <class T, class Key, class User>
ASCENDC_INLINE void sort(Call call, int64_t count, Key key, Local<T> source, User use) {
  if (skips_vector_call(call)) return;
  const auto from = read_all(call, CostClass::kSort, PIPE_V, source, bytes_of<T>(count));
  engine::sort(engine::pointer_to(from), count, key, use);
}

// Each side is a Local or a Global, and their two spaces decide the pipe. The extents may differ only in pitch.
template <class Target, class Source>
ASCENDC_INLINE void copy(Call call, Target target, Extent target_extent, Source source, Extent source_extent) {
  if (is_for_other_core(call, target, source)) return;
  const pipe_t pipe = route(call, source.space(), target.space());
  const auto from = resolve_for_copy(call, Use::kRead, source, source_extent.span());
  const auto to = resolve_for_copy(call, Use::kWrite, target, target_extent.span());
  if (engine::observer()) {
    const Use use = target.space() == ASCENDC_GM && engine::has_atomic_mode() ? Use::kAtomic : Use::kWrite;
    report_copy(call, pipe, {use, target.place(), target_extent}, {Use::kRead, source.place(), source_extent});
  }
  const engine::Route route = source.space() == ASCENDC_GM   ? engine::Route::kFromGm
                              : target.space() == ASCENDC_GM ? engine::Route::kToGm
                                                             : engine::Route::kWithinCore;
  engine::copy(route, to, target_extent, from, source_extent);
}

template <class T, class Start>
ASCENDC_INLINE T load(Call call, pipe_t pipe, Start start) {
  static_assert(kElementBits<T> != 4, "An int4b_t has no address of its own. Cast the tensor to half first.");
  if (skips_access(call, start)) return {};
  return engine::load(read_all(call, cost_of_moving(pipe), pipe, start, sizeof(T)));
}

template <class Start, class T>
ASCENDC_INLINE void store(Call call, pipe_t pipe, Start start, T value) {
  if (skips_access(call, start)) return;
  const T reported = value;  // Taking the address of `value` itself would keep it out of a register.
  engine::store(write_all(call, pipe, start, sizeof(T), &reported), value);
}

// Returns a reference to one element. The kernel may write through that, which no observer or engine can follow.
template <template <class> class Start, class T>
ASCENDC_INLINE T& refer_to(Call call, Start<T> start) {
  if (skips_access(call, start)) {
    static std::remove_const_t<T> unused;
    return unused;
  }
  T* const element = flushed_pointer(call, start, sizeof(T));
  if (BlockObserver* const observer = engine::observer()) {
    report_access(call, CostClass::kScalar, PIPE_S, Use::kRead, start.place(), sizeof(T));
    observer->on_raw_pointer(start.place(), sizeof(T));
  }
  engine::expose();
  return *element;
}

// Copies one element within UB.
template <class T>
ASCENDC_INLINE void move(Call call, Local<T> dst, Local<T> source) {
  if (skips_vector_call(call)) return;
  const auto to = resolve(call, dst, sizeof(T));
  const auto from = resolve(call, source, sizeof(T));
  if (engine::observer()) {
    report_copy(call, PIPE_V, {Use::kWrite, dst.place(), {sizeof(T)}}, {Use::kRead, source.place(), {sizeof(T)}});
  }
  engine::store(to, engine::load(from));
}

// A flag or a barrier. Engines run primitives in program order, so they need only finish any delayed copies to GM
// before the scalar unit goes on.
ASCENDC_INLINE void sync(Call call, Operation operation, pipe_t from, pipe_t to, int event) {
  if (engine::observer()) report_sync(call, operation, from, to, event);
  if (from == PIPE_ALL || (from == kUbToGm && to == PIPE_S)) engine::finish_copies_out();
}

// The cores of a launch share counters, which start at 0. This adds 1 to one, once the earlier work of `pipe` is done.
inline void signal(Call call, Counter counter, pipe_t pipe) {
  if (BlockObserver* const observer = engine::observer()) observer->on_signal(call, counter, pipe_t(pipe % kPipes));
  engine::signal(call, counter.packed());
}

// Lets other cores run until the counter reaches `value`. If none can run, this faults, and says what was `awaited`.
inline void await(Call call, Counter counter, uint64_t value, const char* awaited, const char* remedy) {
  if (const char* problem = engine::await(counter.packed(), value)) {
    if (counter.is_of_flag())
      engine::fault(call, "it waits for %s %u, but %s %s [deadlock]", awaited, counter.flag(), problem, remedy);
    engine::fault(call, "it waits for %s, but %s %s [deadlock]", awaited, problem, remedy);
  }
  if (BlockObserver* const observer = engine::observer()) observer->on_awaited(call, counter, value);
}

}  // namespace ascendc::lang
