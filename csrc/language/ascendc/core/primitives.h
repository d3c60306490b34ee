// The few things that a kernel can do to memory. Each keeps the access inside memory that exists, tells the checker,
// and hands the operands to the engine. No other part of the language touches UB or GM.
#pragma once

#include "access.h"

namespace ascendc::lang {

template <class Pattern, class... Operands>
ASCENDC_INLINE void report_map(Call call, const Pattern& lanes, const Operands&... given) {
  const Operand operands[] = {given...};
  engine::observer()->map(call, lanes, operands, sizeof...(Operands));
}

// dst[i] = element(sources[i]...), in each operand's Wide type.
template <class D, class Element, class... S>
ASCENDC_INLINE void map(Call call, int64_t count, Element element, Local<D> dst, Local<S>... sources) {
  const auto run = [&](auto... from) __attribute__((always_inline)) {
    const auto to = reach_unsettled(call, dst, bytes_of<D>(count));
    if (engine::observer()) report_map(call, count, Operand{dst.place()}, Operand{sources.place()}...);
    engine::map(to, count, element, from...);
  };
  run(reach_unsettled(call, sources, bytes_of<S>(count))...);
}

// The same, a repeat at a time, and each repeat is read before it is written. A Bit is an element of 0 or not 0.
template <class D, class Element, class... S>
void map(Call call, const Lanes& lanes, Element element, Strided<D> dst, Strided<S>... sources) {
  const auto run = [&](Repeated<S>... from) __attribute__((always_inline)) {
    const Repeated<D> to = touch(call, dst, lanes);
    if (engine::observer()) report_map(call, lanes, dst.operand(), sources.operand()...);
    engine::map(to, lanes, element, from...);
  };
  run(touch(call, sources, lanes)...);
}

// An operand, in UB or GM, of which a call reads or writes every byte.
template <class Start>
ASCENDC_INLINE auto read_all(Call call, pipe_t pipe, Start start, uint64_t bytes) {
  const auto handle = reach(call, start, bytes);
  if (BlockObserver* const observer = engine::observer()) observer->read(call, pipe, start.place(), bytes);
  return handle;
}

template <class Start>
ASCENDC_INLINE auto write_all(Call call, pipe_t pipe, Start start, uint64_t bytes, const void* value = nullptr) {
  const auto handle = reach(call, start, bytes);
  if (BlockObserver* const observer = engine::observer()) observer->write(call, pipe, start.place(), bytes, value);
  return handle;
}

// dst[i] = element(i), in UB or GM.
template <class Target, class Element>
ASCENDC_INLINE void generate(Call call, pipe_t pipe, int64_t count, Element element, Target dst) {
  engine::generate(write_all(call, pipe, dst, bytes_of<decltype(element(0))>(count)), count, element);
}

// Combines element(source[i]) as a tree, in an order that depends on nothing but the count.
template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(Call call, int64_t count, Combine combine, Element element, Local<T> source) {
  const auto from = reach_unsettled(call, source, bytes_of<T>(count));
  if (BlockObserver* const observer = engine::observer())
    observer->read(call, PIPE_V, source.place(), bytes_of<T>(count));
  return engine::reduce(from, count, combine, element);
}

// Combines each kGroup lanes, and stores result(total, the first lane that equals it). A repeat's results lie side by
// side, `pitch` bytes after those of the repeat before. A group with no lane on stores nothing.
template <uint32_t kGroup, class R, class T, class Combine, class Result>
void reduce_groups(Call call, const Lanes& lanes, Combine combine, Result result, Local<R> dst, uint32_t pitch,
                   Strided<T> source) {
  const Repeated<T> from = touch(call, source, lanes);
  const auto groups = [](Mask mask) { return first_lanes((end_of(mask) + kGroup - 1) / kGroup); };
  const Strided<R> results{dst.anywhere(), {kBlockBytes, pitch}};
  uint8_t* const to = touch(call, results, Lanes{lanes.repeats, groups(lanes.mask), groups(lanes.last)}).start;
  if (BlockObserver* const observer = engine::observer()) {
    observer->reduce_groups(call, lanes, kGroup, results.operand(), source.operand());
  }
  engine::reduce_groups<kGroup>(to, pitch, lanes, combine, result, from);
}

// The position of the first element that matches, or `count`.
template <class T, class Matches>
ASCENDC_INLINE uint32_t find(Call call, int64_t count, Matches matches, Local<T> source) {
  return engine::find(engine::pointer_to(read_all(call, PIPE_V, source, bytes_of<T>(count))), count, matches);
}

// dst[i] = the element at `base` plus offsets[i] bytes.
template <class T>
ASCENDC_INLINE void gather(Call call, int64_t count, Local<T> dst, Local<T> base, Local<uint32_t> offsets) {
  touch(call, base, count == 0 ? 0 : sizeof(T));
  const uint32_t highest = engine::ub_bytes() - sizeof(T);
  const auto leaves_ub = [=](uint32_t offset) { return base.address + offset > highest; };
  const uint32_t* const from = engine::pointer_to(read_all(call, PIPE_V, offsets, bytes_of<uint32_t>(count)));
  if (const uint32_t lane = engine::find(from, count, leaves_ub); lane < count) {
    engine::fault(call, "offset %u is %u bytes, which leaves UB. Offsets count bytes; set every one, padding included.",
                  lane, engine::load(from + lane));
  }
  T* const to = touch(call, dst, bytes_of<T>(count));
  if (BlockObserver* const observer = engine::observer()) {
    const uint32_t one_run = 0;
    observer->permute(call, dst.place(), base.place(), {1, static_cast<uint32_t>(count), &one_run, from});
  }
  engine::gather(to, count, base.address, from);
}

// A UB operand whose elements lie wherever `offset` says, within `span` bytes.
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
  constexpr uint64_t kTooMany = 1 << 28;  // For any UB, and yet few enough that the span cannot wrap around.
  const Extent extent{bytes_of<T>(width), rows < kTooMany ? rows : kTooMany, pitch_bytes};
  return Scattered{start, extent.span(), [pitch_bytes](uint32_t row) { return row * pitch_bytes; }};
}

template <class Target, class Source>
__attribute__((noinline)) void report_rearrangement(Call call, uint32_t runs, uint32_t lanes, const Target& dst,
                                                    const Source& source) {
  uint32_t* const offsets = static_cast<uint32_t*>(__builtin_alloca(runs * (lanes + 1) * sizeof(uint32_t)));
  for (uint32_t run = 0; run < runs; ++run) {
    offsets[run] = dst.offset(run);
    for (uint32_t lane = 0; lane < lanes; ++lane) offsets[runs + run * lanes + lane] = source.offset(run, lane);
  }
  engine::observer()->permute(call, dst.start.place(), source.start.place(), {runs, lanes, offsets, offsets + runs});
}

// Fills runs of `lanes` elements, each at dst.offset(run), from source.offset(run, lane). The two may overlap.
template <class T, class To, class From>
ASCENDC_INLINE void rearrange(Call call, uint32_t runs, uint32_t lanes, Scattered<T, To> dst,
                              Scattered<T, From> source) {
  if (runs == 0 || lanes == 0) return;
  const uint8_t* const from = touch(call, source.start.template as<uint8_t>(), source.span);
  uint8_t* const to = touch(call, dst.start.template as<uint8_t>(), dst.span);
  if (engine::observer()) report_rearrangement(call, runs, lanes, dst, source);
  engine::rearrange<T>(to, dst.span, dst.offset, runs, lanes, from, source.span, source.offset);
}

// Calls use(position), where position(n) is that of the element with the n-th highest key. Ties keep their order.
template <class T, class Key, class User>
ASCENDC_INLINE void sort(Call call, int64_t count, Key key, Local<T> source, User use) {
  engine::sort(engine::pointer_to(read_all(call, PIPE_V, source, bytes_of<T>(count))), count, key, use);
}

// Either side is a Local or a Global. The two extents differ at most in pitch.
template <class Target, class Source>
ASCENDC_INLINE void copy(Call call, pipe_t pipe, Target target, Extent target_extent, Source source,
                         Extent source_extent) {
  const auto from = reach_to_copy(call, source, source_extent.span());
  const auto to = reach_unsettled(call, target, target_extent.span());
  if (BlockObserver* const observer = engine::observer()) {
    const Use use = pipe == PIPE_MTE3 && engine::has_atomic_mode() ? Use::kAtomic : Use::kWrite;
    observer->copy(call, pipe, use, target.place(), target_extent, source.place(), source_extent);
  }
  engine::copy(pipe, to, target_extent, from, source_extent);
}

template <class T, class Start>
ASCENDC_INLINE T load(Call call, pipe_t pipe, Start start) {
  static_assert(kElementBits<T> != 4, "An int4b_t has no address of its own. Cast the tensor to half first.");
  return engine::load(read_all(call, pipe, start, sizeof(T)));
}

template <class Start, class T>
ASCENDC_INLINE void store(Call call, pipe_t pipe, Start start, T value) {
  const T shown = value;
  engine::store(write_all(call, pipe, start, sizeof(T), &shown), value);
}

// A reference for the scalar unit, through which it may read or write.
template <template <class> class Start, class T>
ASCENDC_INLINE T& refer_to(Call call, Start<T> start) {
  T* const element = touch(call, start, sizeof(T));
  if (BlockObserver* const observer = engine::observer()) {
    observer->read(call, PIPE_S, start.place(), sizeof(T));
    observer->expose(start.place(), sizeof(T));
  }
  engine::expose();
  return *element;
}

// Copies one element within UB.
template <class T>
ASCENDC_INLINE void move(Call call, Local<T> dst, Local<T> source) {
  const auto to = reach(call, dst, sizeof(T));
  const auto from = reach(call, source, sizeof(T));
  if (BlockObserver* const observer = engine::observer()) {
    observer->copy(call, PIPE_V, Use::kWrite, dst.place(), {sizeof(T)}, source.place(), {sizeof(T)});
  }
  engine::store(to, engine::load(from));
}

// An engine keeps primitives in order, so that between pipes concerns little but the checker.
ASCENDC_INLINE void sync(Call call, SyncStep step, pipe_t from, pipe_t to, int event) {
  if (BlockObserver* const observer = engine::observer()) observer->sync(call, step, from, to, event);
  if (from == PIPE_ALL || (from == PIPE_MTE3 && to == PIPE_S)) engine::finish_copies_out();
}

// The blocks of a launch share counters, which start at 0. This adds 1 to one, and returns its new value.
inline uint64_t signal(Call call, uint64_t counter) {
  if (BlockObserver* const observer = engine::observer()) observer->signal(counter);
  return engine::signal(call, counter);
}

// Lets other blocks run until the counter reaches `value`. If none of them can, that is a fault, with this remedy.
inline void await(Call call, uint64_t counter, uint64_t value, const char* remedy) {
  if (const char* wrong = engine::await(counter, value)) engine::fault(call, "%s %s [deadlock]", wrong, remedy);
  if (BlockObserver* const observer = engine::observer()) observer->awaited(call, counter);
}

}  // namespace ascendc::lang
