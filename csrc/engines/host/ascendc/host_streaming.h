// For a launch whose data is larger than the caches, where plain copies would leave the memory bus idle between tiles.
#pragma once

#include <ascendc/keywords.h>

namespace ascendc::engine {

// Guesses that what follows each tile is wanted next, and asks for it a few lines at a time from inside the copies and
// the vector loops. So memory works while the core computes, as on the chip. A wrong guess is harmless.
class Streamer {
 public:
  ASCENDC_INLINE void prefetch() {
    Wish& wish = wishes_[oldest_ % kWishes];
    if (oldest_ == newest_) return;
    for (uint64_t line = 0; line < kLinesAtOnce; ++line) __builtin_prefetch(wish.next + line * kLine, 0, 2);
    wish.next += kLinesAtOnce * kLine;
    oldest_ += wish.next >= wish.end;
  }

  void copy_in(char* target, const char* source, uint64_t bytes) {
    wish_for_what_follows(source, bytes);
    uint64_t done = 0;
    for (; done + kStep <= bytes; done += kStep) {
      prefetch();
      for (uint64_t part = 0; part < kStep / sizeof(HalfLine); ++part) {
        reinterpret_cast<HalfLine*>(target + done)[part] = reinterpret_cast<const HalfLine*>(source + done)[part];
      }
    }
    if (done < bytes) __builtin_memcpy(target + done, source + done, bytes - done);
  }

  // Writes whole lines past the cache, which saves reading them first.
  void copy_out(char* target, const char* source, uint64_t bytes) {
    uint64_t done = 0;
#ifdef __AVX__
    if (const uint64_t head = -reinterpret_cast<uintptr_t>(target) % kLine; head + kStep <= bytes) {
      if (head != 0) __builtin_memcpy(target, source, head);
      for (done = head; done + kStep <= bytes; done += kStep) {
        prefetch();
        for (uint64_t part = 0; part < kStep / sizeof(HalfLine); ++part) {
          const HalfLine lanes = reinterpret_cast<const HalfLine*>(source + done)[part];
          __asm__("vmovntdq %1, %0" : "=m"(reinterpret_cast<HalfLine*>(target + done)[part]) : "x"(lanes));
        }
      }
    }
#endif
    if (done < bytes) __builtin_memcpy(target + done, source + done, bytes - done);
  }

  // Makes what copy_out wrote visible to other threads.
  static void finish() {
#ifdef __AVX__
    __asm__ volatile("sfence" ::: "memory");
#endif
  }

 private:
  static constexpr uint64_t kLine = 64, kLinesAtOnce = 2, kStep = 4 * kLine;
  static constexpr uint32_t kWishes = 4;
  typedef char HalfLine __attribute__((vector_size(32), aligned(1)));

  struct Wish {
    const char *next, *end;
  };

  // Tiles that lie side by side, as the two halves of a row do, are read together. Then what follows both is wanted.
  void wish_for_what_follows(const char* source, uint64_t bytes) {
    const char *next = source + bytes, *const end = next + 2 * bytes;
    for (const Wish& earlier : wishes_) {
      if (next < earlier.end && earlier.end <= end) next = earlier.end;
    }
    if (next == end) return;
    if (newest_ - oldest_ == kWishes) ++oldest_;
    wishes_[newest_++ % kWishes] = {next, end};
  }

  Wish wishes_[kWishes] = {};
  uint32_t oldest_ = 0, newest_ = 0;
};

}  // namespace ascendc::engine
