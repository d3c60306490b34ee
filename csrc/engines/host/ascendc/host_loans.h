// Copies into UB that are put off, and casts of them from bfloat16. Until one is settled, GM is read in its place.
#pragma once

#include <ascendc/numbers.h>

namespace ascendc::engine {

class Loans {
 public:
  ASCENDC_INLINE bool is_empty() const { return count_ == 0; }

  // These stand in for a copy and a cast, if they can. The source must not change unless `settle` hears of it first.
  ASCENDC_INLINE bool take(char* target, const char* source, uint64_t bytes) {
    constexpr uint64_t kWidestElement = 8;
    return (number(source) - number(target)) % kWidestElement == 0 && take({number(target), number(source), bytes, 0});
  }

  ASCENDC_INLINE bool take(float* target, const bfloat16_t* source, size_t count) {
    return take({number(target), number(source), count * sizeof(float), 1});
  }

  // Where these elements of UB can be read.
  template <class T>
  ASCENDC_INLINE const T* source_of(const T* address, uint64_t bytes) {
    if (is_empty()) return address;
    if (const uintptr_t found = find(number(address), bytes, 0)) return reinterpret_cast<const T*>(found);
    settle(address, bytes);
    return address;
  }

  // What these floats were to be cast from, or null.
  ASCENDC_INLINE const bfloat16_t* narrow_source_of(const float* address, size_t count) const {
    return reinterpret_cast<const bfloat16_t*>(find(number(address), count * sizeof(float), 1));
  }

  // Before these bytes of UB are written, all of them.
  __attribute__((noinline)) void overwrite(const void* address, uint64_t bytes) {
    for (uint32_t index = count_; index-- > 0;) {
      const Loan& it = loans_[index];
      if (!overlap(it.target, it.bytes, number(address), bytes)) continue;
      if (!contains(number(address), bytes, it.target, it.bytes)) pay(it);
      loans_[index] = loans_[--count_];
    }
  }

  // Before any other use of these bytes, which may be in UB or in GM.
  __attribute__((noinline)) void settle(const void* address, uint64_t bytes) {
    for (uint32_t index = count_; index-- > 0;) {
      const Loan& it = loans_[index];
      const bool is_concerned = overlap(it.target, it.bytes, number(address), bytes) ||
                                overlap(it.source, it.bytes >> it.widening, number(address), bytes);
      if (!is_concerned) continue;
      pay(it);
      loans_[index] = loans_[--count_];
    }
  }

  ASCENDC_INLINE void refuse_more() { is_refusing_ = true; }

 private:
  static constexpr uint32_t kMost = 8;
  static constexpr uint64_t kFewestBytes = 1024;

  // No two have overlapping targets.
  struct Loan {
    uintptr_t target, source;
    uint64_t bytes;     // Of the target.
    uint32_t widening;  // 1 for a cast, whose source has half the bytes.
  };

  static ASCENDC_INLINE uintptr_t number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

  static ASCENDC_INLINE bool overlap(uintptr_t a, uint64_t a_bytes, uintptr_t b, uint64_t b_bytes) {
    return (a < b + b_bytes) & (b < a + a_bytes);
  }

  static ASCENDC_INLINE bool contains(uintptr_t whole, uint64_t whole_bytes, uintptr_t part, uint64_t part_bytes) {
    return (whole <= part) & (part + part_bytes <= whole + whole_bytes);
  }

  __attribute__((noinline)) bool take(const Loan& loan) {
    if (is_refusing_ || loan.bytes < kFewestBytes) return false;
    for (Loan* it = loans_; it != loans_ + count_; ++it) {
      if ((it->target == loan.target) & (it->bytes == loan.bytes)) return *it = loan, true;
    }
    overwrite(reinterpret_cast<const void*>(loan.target), loan.bytes);
    if (count_ == kMost) return false;
    loans_[count_++] = loan;
    return true;
  }

  __attribute__((noinline)) uintptr_t find(uintptr_t address, uint64_t bytes, uint32_t widening) const {
    for (const Loan* it = loans_; it != loans_ + count_; ++it) {
      if (!contains(it->target, it->bytes, address, bytes) || it->widening != widening) continue;
      const uint64_t offset = address - it->target;
      return widening == 0 || offset % sizeof(float) == 0 ? it->source + (offset >> widening) : 0;
    }
    return 0;
  }

  __attribute__((noinline)) static void pay(const Loan& loan) {
    auto* __restrict const target = reinterpret_cast<float*>(loan.target);
    const auto* __restrict const source = reinterpret_cast<const bfloat16_t*>(loan.source);
    if (loan.widening == 0) return void(__builtin_memcpy(static_cast<void*>(target), source, loan.bytes));
    for (size_t lane = 0, count = loan.bytes / sizeof(float); lane < count; ++lane)
      target[lane] = lang::widen(source[lane]);
  }

  Loan loans_[kMost];
  uint32_t count_ = 0;
  bool is_refusing_ = false;
};

}  // namespace ascendc::engine
