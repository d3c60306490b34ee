// In a large launch, a copy into UB is deferred. Until it is performed, vector calls read the source directly, which
// saves a pass over the data. A cast from bfloat16 to float is deferred in the same way. The runtime keeps a source in
// GM read-only meanwhile.
#pragma once

#include <ascendc/numbers.h>

namespace ascendc::engine {

// A range of addresses.
struct Bytes {
  template <class T>
  static ASCENDC_INLINE Bytes of(const T* start, uint64_t count) {
    const uintptr_t begin = reinterpret_cast<uintptr_t>(start);
    return {begin, begin + count * sizeof(T)};
  }

  ASCENDC_INLINE uint64_t size() const { return end - begin; }
  ASCENDC_INLINE bool overlaps(Bytes other) const { return (begin < other.end) & (other.begin < end); }
  ASCENDC_INLINE bool holds(Bytes part) const { return (begin <= part.begin) & (part.end <= end); }

  uintptr_t begin, end;
};

// One block's deferred copies and casts. No two targets overlap, and no source overlaps a target.
class DeferredCopies {
 public:
  ASCENDC_INLINE bool is_empty() const { return count_ == 0; }
  ASCENDC_INLINE void disable() { is_disabled_ = true; }

  // Each returns false if the caller must do the work at once. The source is in GM, or a result of `source_of`.
  ASCENDC_INLINE bool defer_copy(char* target, const char* source, uint64_t bytes) {
    constexpr uint64_t kWidestElement = 8;
    const Bytes to = Bytes::of(target, bytes), from = Bytes::of(source, bytes);
    return (from.begin - to.begin) % kWidestElement == 0 && add(to, from);
  }

  ASCENDC_INLINE bool defer_cast(float* target, const bfloat16_t* source, size_t count, bool is_in_ub) {
    if (is_in_ub) extend(bounds_, Bytes::of(source, count));
    return add(Bytes::of(target, count), Bytes::of(source, count));
  }

  // Where these elements of UB can be read: at the source of a deferred copy, or else in UB, which is then up to date.
  template <class T>
  ASCENDC_INLINE const T* source_of(const T* start, size_t count) {
    const Bytes wanted = Bytes::of(start, count);
    return bounds_.overlaps(wanted) ? reinterpret_cast<const T*>(find_or_perform(wanted)) : start;
  }

  // The bfloat16 source of a deferred cast to these floats. Null if there is none, or if it overlaps `written`.
  ASCENDC_INLINE const bfloat16_t* narrow_source_of(const float* start, size_t count, Bytes written = {}) const {
    const Bytes wanted = Bytes::of(start, count);
    return bounds_.overlaps(wanted) ? reinterpret_cast<const bfloat16_t*>(find_cast(wanted, written)) : nullptr;
  }

  // Call this before all of these bytes of UB are written. A copy whose whole target is among them is dropped.
  ASCENDC_INLINE void overwrite(Bytes bytes) {
    if (bounds_.overlaps(bytes)) retire(bytes, /*replaced=*/bytes);
  }

  // Call this before any other access to these bytes of UB.
  ASCENDC_INLINE void flush(Bytes bytes) {
    if (bounds_.overlaps(bytes)) retire(bytes, /*replaced=*/{});
  }

 private:
  static constexpr uint32_t kCapacity = 8;
  static constexpr uint64_t kMinBytes = 1024;

  struct Deferred {
    ASCENDC_INLINE bool is_cast() const { return source.size() != target.size(); }

    Bytes target, source;
  };

  static ASCENDC_INLINE void extend(Bytes& bounds, Bytes more) {
    bounds = {more.begin < bounds.begin ? more.begin : bounds.begin, more.end > bounds.end ? more.end : bounds.end};
  }

  __attribute__((noinline)) bool add(Bytes target, Bytes source) {
    if (is_disabled_ || target.size() < kMinBytes || target.overlaps(source)) return false;
    for (Deferred* entry = entries_; entry != entries_ + count_; ++entry) {
      if ((entry->target.begin == target.begin) & (entry->target.end == target.end))
        return entry->source = source, true;
    }
    retire(target, /*replaced=*/target);
    if (count_ == kCapacity) return false;
    entries_[count_++] = {target, source};
    extend(bounds_, target);
    return true;
  }

  __attribute__((noinline)) uintptr_t find_or_perform(Bytes wanted) {
    for (uint32_t index = count_; index-- > 0;) {
      const Deferred& entry = entries_[index];
      if (!entry.target.overlaps(wanted)) continue;
      if (entry.target.holds(wanted) && !entry.is_cast())
        return entry.source.begin + (wanted.begin - entry.target.begin);
      perform(entry);
      entries_[index] = entries_[--count_];
    }
    return wanted.begin;
  }

  __attribute__((noinline)) uintptr_t find_cast(Bytes wanted, Bytes written) const {
    for (uint32_t index = count_; index-- > 0;) {
      const Deferred& entry = entries_[index];
      if (!entry.target.holds(wanted)) continue;
      const uint64_t offset = wanted.begin - entry.target.begin;
      const bool is_usable = entry.is_cast() && offset % sizeof(float) == 0 && !entry.source.overlaps(written);
      return is_usable ? entry.source.begin + offset / 2 : 0;
    }
    return 0;
  }

  // Removes each entry whose target or source overlaps `used`. It is performed unless its target is within `replaced`.
  __attribute__((noinline)) void retire(Bytes used, Bytes replaced) {
    for (uint32_t index = count_; index-- > 0;) {
      const Deferred& entry = entries_[index];
      if (!(entry.target.overlaps(used) | entry.source.overlaps(used))) continue;
      if (!replaced.holds(entry.target)) perform(entry);
      entries_[index] = entries_[--count_];
    }
  }

  __attribute__((noinline)) static void perform(const Deferred& entry) {
    auto* __restrict const target = reinterpret_cast<float*>(entry.target.begin);
    const auto* __restrict const source = reinterpret_cast<const bfloat16_t*>(entry.source.begin);
    if (!entry.is_cast()) return void(__builtin_memcpy(static_cast<void*>(target), source, entry.target.size()));
    const size_t count = entry.target.size() / sizeof(float);
    for (size_t lane = 0; lane < count; ++lane) target[lane] = lang::widen(source[lane]);
  }

  Deferred entries_[kCapacity];
  Bytes bounds_{~uintptr_t{0}, 0};  // Spans every part of UB that an entry has used. Most calls lie outside.
  uint32_t count_ = 0;
  bool is_disabled_ = false;
};

}  // namespace ascendc::engine
