// Copies into UB and casts from bfloat16 that are put off. Until one is paid, its source is read in its place.
// The runtime sees to it that a source in GM does not change meanwhile.
#pragma once

#include <ascendc/numbers.h>

namespace ascendc::engine {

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

// No two have overlapping targets, and no source overlaps a target.
class Loans {
 public:
  ASCENDC_INLINE bool is_empty() const { return count_ == 0; }
  ASCENDC_INLINE void refuse_more() { is_refusing_ = true; }

  // These stand in for a copy and a cast, if they can. The source is one that `source_of` gave, or GM.
  ASCENDC_INLINE bool borrow_copy(char* target, const char* source, uint64_t bytes) {
    constexpr uint64_t kWidestElement = 8;
    const Bytes to = Bytes::of(target, bytes), from = Bytes::of(source, bytes);
    return (from.begin - to.begin) % kWidestElement == 0 && take(to, from);
  }

  ASCENDC_INLINE bool borrow_cast(float* target, const bfloat16_t* source, size_t count, bool is_in_ub) {
    if (is_in_ub) extend(in_ub_, Bytes::of(source, count));
    return take(Bytes::of(target, count), Bytes::of(source, count));
  }

  // Where these elements of UB can be read.
  template <class T>
  ASCENDC_INLINE const T* source_of(const T* start, size_t count) {
    const Bytes wanted = Bytes::of(start, count);
    return in_ub_.overlaps(wanted) ? reinterpret_cast<const T*>(find_or_pay(wanted)) : start;
  }

  // What these floats were to be cast from, or null. It does not overlap `written`.
  ASCENDC_INLINE const bfloat16_t* narrow_source_of(const float* start, size_t count, Bytes written = {}) const {
    const Bytes wanted = Bytes::of(start, count);
    return in_ub_.overlaps(wanted) ? reinterpret_cast<const bfloat16_t*>(find_cast(wanted, written)) : nullptr;
  }

  // Before all these bytes of UB are written.
  ASCENDC_INLINE void overwrite(Bytes bytes) {
    if (in_ub_.overlaps(bytes)) end_loans(bytes, /*replaced=*/bytes);
  }

  // Before any other use of these bytes of UB.
  ASCENDC_INLINE void flush(Bytes bytes) {
    if (in_ub_.overlaps(bytes)) end_loans(bytes, /*replaced=*/{});
  }

 private:
  static constexpr uint32_t kMost = 8;
  static constexpr uint64_t kFewestBytes = 1024;

  struct Loan {
    ASCENDC_INLINE bool is_cast() const { return source.size() != target.size(); }  // A bfloat16 is the smaller.

    Bytes target, source;
  };

  static ASCENDC_INLINE void extend(Bytes& hull, Bytes more) {
    hull = {more.begin < hull.begin ? more.begin : hull.begin, more.end > hull.end ? more.end : hull.end};
  }

  __attribute__((noinline)) bool take(Bytes target, Bytes source) {
    if (is_refusing_ || target.size() < kFewestBytes || target.overlaps(source)) return false;
    for (Loan* it = loans_; it != loans_ + count_; ++it) {
      if ((it->target.begin == target.begin) & (it->target.end == target.end)) return it->source = source, true;
    }
    end_loans(target, /*replaced=*/target);
    if (count_ == kMost) return false;
    loans_[count_++] = {target, source};
    extend(in_ub_, target);
    return true;
  }

  __attribute__((noinline)) uintptr_t find_or_pay(Bytes wanted) {
    for (uint32_t index = count_; index-- > 0;) {
      const Loan& it = loans_[index];
      if (!it.target.overlaps(wanted)) continue;
      if (it.target.holds(wanted) && !it.is_cast()) return it.source.begin + (wanted.begin - it.target.begin);
      pay(it);
      loans_[index] = loans_[--count_];
    }
    return wanted.begin;
  }

  __attribute__((noinline)) uintptr_t find_cast(Bytes wanted, Bytes written) const {
    for (uint32_t index = count_; index-- > 0;) {
      const Loan& it = loans_[index];
      if (!it.target.holds(wanted)) continue;
      const uint64_t offset = wanted.begin - it.target.begin;
      const bool serves = it.is_cast() && offset % sizeof(float) == 0 && !it.source.overlaps(written);
      return serves ? it.source.begin + offset / 2 : 0;
    }
    return 0;
  }

  __attribute__((noinline)) void end_loans(Bytes used, Bytes replaced) {
    for (uint32_t index = count_; index-- > 0;) {
      const Loan& it = loans_[index];
      if (!(it.target.overlaps(used) | it.source.overlaps(used))) continue;
      if (!replaced.holds(it.target)) pay(it);
      loans_[index] = loans_[--count_];
    }
  }

  __attribute__((noinline)) static void pay(const Loan& loan) {
    auto* __restrict const target = reinterpret_cast<float*>(loan.target.begin);
    const auto* __restrict const source = reinterpret_cast<const bfloat16_t*>(loan.source.begin);
    if (!loan.is_cast()) return void(__builtin_memcpy(static_cast<void*>(target), source, loan.target.size()));
    const size_t count = loan.target.size() / sizeof(float);
    for (size_t lane = 0; lane < count; ++lane) target[lane] = lang::widen(source[lane]);
  }

  Loan loans_[kMost];
  Bytes in_ub_{~uintptr_t{0}, 0};  // Around all of UB that loans have concerned. Most calls miss it.
  uint32_t count_ = 0;
  bool is_refusing_ = false;
};

}  // namespace ascendc::engine
