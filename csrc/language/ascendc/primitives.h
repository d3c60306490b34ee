// The few things that a kernel can do to memory. Each keeps the access inside memory that exists, tells the observer,
// and hands plain pointers to the engine. No other part of the language touches UB or GM.
#pragma once

#include "access.h"

namespace ascendc::lang {

// dst[i] = element(sources[i]...), in each operand's Wide type.
template <class D, class Element, class... S>
ASCENDC_INLINE void map(Call call, int64_t count, Element element, Local<D> dst, Local<S>... sources) {
  const auto run = [&](const S*... from) __attribute__((always_inline)) {
    engine::map(touch(call, PIPE_V, Use::kWrite, dst, {bytes_of<D>(count)}), count, element, from...);
  };
  run(touch(call, PIPE_V, Use::kRead, sources, {bytes_of<S>(count)})...);
}

// The same, a repeat at a time, and each repeat is read before it is written. A Bit is an element of 0 or not 0.
template <class D, class Element, class... S>
void map(Call call, const Lanes& lanes, Element element, Strided<D> dst, Strided<S>... sources) {
  const auto run = [&](Repeated<S>... from) __attribute__((always_inline)) {
    engine::map(touch(call, Use::kWrite, dst, lanes), lanes, element, from...);
  };
  run(touch(call, Use::kRead, sources, lanes)...);
}

// dst[i] = element(i), in UB or GM.
template <class Target, class Element>
ASCENDC_INLINE void generate(Call call, pipe_t pipe, int64_t count, Element element, Target dst) {
  engine::generate(touch(call, pipe, Use::kWrite, dst, {bytes_of<decltype(element(0))>(count)}), count, element);
}

// Combines element(source[i]) as a tree, in an order that depends on nothing but the count.
template <class T, class Combine, class Element>
ASCENDC_INLINE float reduce(Call call, int64_t count, Combine combine, Element element, Local<T> source) {
  return engine::reduce(touch(call, PIPE_V, Use::kRead, source, {bytes_of<T>(count)}), count, combine, element);
}

// Combines each kGroup lanes, and stores result(total, the first lane that equals it). A repeat's results lie side by
// side, `pitch` bytes after those of the repeat before. A group with no lane on stores nothing.
template <uint32_t kGroup, class R, class T, class Combine, class Result>
void reduce_groups(Call call, const Lanes& lanes, Combine combine, Result result, Local<R> dst, uint32_t pitch,
                   Strided<T> source) {
  const Repeated<T> from = touch(call, Use::kRead, source, lanes);
  const auto groups = [](Mask mask) { return first_lanes((end_of(mask) + kGroup - 1) / kGroup); };
  const Lanes results{lanes.repeats, groups(lanes.mask), groups(lanes.last)};
  uint8_t* const to = inside_ub(call, dst.address, Strides<R>{kBlockBytes, pitch}.span(results));
  if constexpr (observer::kIsPresent) {
    lanes.for_each_run(kGroup, [&](uint32_t repeat, uint32_t first, uint32_t) {
      touch(call, PIPE_V, Use::kWrite, dst.after(repeat * pitch) + first / kGroup, {sizeof(R)});
    });
  }
  engine::reduce_groups<kGroup>(to, pitch, lanes, combine, result, from);
}

// The position of the first element that matches, or `count`.
template <class T, class Matches>
ASCENDC_INLINE uint32_t find(Call call, int64_t count, Matches matches, Local<T> source) {
  return engine::find(touch(call, PIPE_V, Use::kRead, source, {bytes_of<T>(count)}), count, matches);
}

// dst[i] = the element at `base` plus offsets[i] bytes.
template <class T>
ASCENDC_INLINE void gather(Call call, int64_t count, Local<T> dst, Local<T> base, Local<uint32_t> offsets) {
  inside_ub(call, base.address, count == 0 ? 0 : sizeof(T));
  const uint32_t highest = engine::ub_bytes() - sizeof(T);
  const auto leaves_ub = [=](uint32_t offset) { return base.address + offset > highest; };
  const uint32_t* const from = touch(call, PIPE_V, Use::kRead, offsets, {bytes_of<uint32_t>(count)});
  if (const uint32_t lane = engine::find(from, count, leaves_ub); lane < count) {
    engine::fault(call, "offset %u is %u bytes, which leaves UB. Offsets count bytes; set every one, padding included.",
                  lane, engine::load(from + lane));
  }
  if constexpr (observer::kIsPresent) {
    for (int64_t lane = 0; lane < count; ++lane) touch(call, PIPE_V, Use::kRead, base.after(from[lane]), {sizeof(T)});
  }
  engine::gather(touch(call, PIPE_V, Use::kWrite, dst, {bytes_of<T>(count)}), count, base.address, from);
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

// Fills runs of `lanes` elements, each at dst.offset(run), from source.offset(run, lane). The two may overlap.
template <class T, class To, class From>
ASCENDC_INLINE void rearrange(Call call, uint32_t runs, uint32_t lanes, Scattered<T, To> dst,
                              Scattered<T, From> source) {
  if (runs == 0 || lanes == 0) return;
  const uint8_t* const from = inside_ub(call, source.start.address, source.span);
  uint8_t* const to = inside_ub(call, dst.start.address, dst.span);
  for (uint32_t run = 0; observer::kIsPresent && run < runs; ++run) {
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      touch(call, PIPE_V, Use::kRead, source.start.after(source.offset(run, lane)), {sizeof(T)});
    }
    touch(call, PIPE_V, Use::kWrite, dst.start.after(dst.offset(run)), {lanes * sizeof(T)});
  }
  engine::rearrange<T>(to, dst.span, dst.offset, runs, lanes, from, source.span, source.offset);
}

// Calls use(position), where position(n) is that of the element with the n-th highest key. Ties keep their order.
template <class T, class Key, class User>
ASCENDC_INLINE void sort(Call call, int64_t count, Key key, Local<T> source, User use) {
  engine::sort(touch(call, PIPE_V, Use::kRead, source, {bytes_of<T>(count)}), count, key, use);
}

// Either side is a Local or a GM pointer. The two extents differ at most in pitch.
template <class Target, class Source>
ASCENDC_INLINE void copy(Call call, pipe_t pipe, Target target, Extent target_extent, Source source,
                         Extent source_extent) {
  const bool is_atomic = pipe == PIPE_MTE3 && engine::has_atomic_mode();
  const void* from = touch(call, pipe, Use::kRead, source, source_extent);
  void* to = touch(call, pipe, is_atomic ? Use::kAtomic : Use::kWrite, target, target_extent);
  engine::copy(pipe, to, target_extent, from, source_extent);
}

template <class T, class Operand>
ASCENDC_INLINE T load(Call call, pipe_t pipe, Operand operand) {
  static_assert(kElementBits<T> != 4, "An int4b_t has no address of its own. Cast the tensor to half first.");
  return engine::load(touch(call, pipe, Use::kRead, operand, {sizeof(T)}));
}

template <class Operand, class T>
ASCENDC_INLINE void store(Call call, pipe_t pipe, Operand operand, T value) {
  engine::store(touch(call, pipe, Use::kWrite, operand, {sizeof(T)}), value);
}

// Copies one element within UB.
template <class T>
ASCENDC_INLINE void move(Call call, Local<T> dst, Local<T> source) {
  store(call, PIPE_V, dst, load<T>(call, PIPE_V, source));
}

// An engine finishes each primitive before it starts the next, so ordering between pipes concerns only the observer.
ASCENDC_INLINE void sync(Call call, SyncStep step, pipe_t from, pipe_t to, int event) {
  observer::sync(call, step, from, to, event);
}

// The blocks of a launch share counters, which start at 0. This adds 1 to one, and returns its new value.
inline uint64_t signal(Call call, uint64_t counter) { return engine::signal(call, counter); }

// Lets other blocks run until the counter reaches `value`. If none of them can, that is a fault, with this remedy.
inline void await(Call call, uint64_t counter, uint64_t value, const char* remedy) {
  if (const char* wrong = engine::await(counter, value)) engine::fault(call, "%s %s", wrong, remedy);
}

}  // namespace ascendc::lang
