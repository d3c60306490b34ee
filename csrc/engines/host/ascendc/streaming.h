// For a launch whose data is larger than the caches, where plain copies would leave the memory bus idle between tiles.
#pragma once

#include <ascendc/call.h>

namespace ascendc::engine {

// Guesses that what follows each tile is wanted next, and asks for it a few lines at a time from inside the copies and
// the vector loops. So memory works while the core computes, as on the chip. A wrong guess is harmless.
class Streamer {
  struct Wish {
    const char *next, *end;
  };

 public:
  // One loop's share of the prefetching. Its pace follows the backlog, which spreads that over a tile's loops however
  // many they are. A burst would stall the core.
  class Pass {
   public:
    ASCENDC_INLINE explicit Pass(Streamer* streamer) : streamer_(streamer) {
      if (streamer == nullptr) return;
      constexpr uint64_t kStepsToClear = 48;
      wish_ = streamer->begun_;
      const uint64_t backlog = streamer->waiting_bytes_ + (wish_.end - wish_.next);
      bytes_a_step_ = (backlog + kStepsToClear * kLine - 1) / (kStepsToClear * kLine) * kLine;
    }

    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    ASCENDC_INLINE ~Pass() {
      if (streamer_ != nullptr) streamer_->begun_ = wish_;
    }

    ASCENDC_INLINE void step() {
      if (bytes_a_step_ == 0) return;
      if (__builtin_expect(wish_.next == wish_.end, 0)) wish_ = streamer_->take_oldest();
      const uint64_t left = wish_.end - wish_.next, bytes = left < bytes_a_step_ ? left : bytes_a_step_;
      for (uint64_t offset = 0; offset < bytes; offset += kLine) __builtin_prefetch(wish_.next + offset, 0, 2);
      wish_.next += bytes;
    }

   private:
    Streamer* const streamer_;
    Wish wish_{};
    uint64_t bytes_a_step_ = 0;
  };

  // Tiles that lie side by side, as the two halves of a row do, are read together. Then what follows both is wanted.
  void wish_for_what_follows(const char* source, uint64_t bytes) {
    const char *next = source + bytes, *const end = next + 2 * bytes;
    for (const Wish& earlier : wishes_) {
      if (next < earlier.end && earlier.end <= end) next = earlier.end;
    }
    if (next == end) return;
    if (newest_ - oldest_ == kWishes) take_oldest();
    wishes_[newest_++ % kWishes] = {next, end};
    waiting_bytes_ += end - next;
  }

  void copy_in(char* target, const char* source, uint64_t bytes) {
    wish_for_what_follows(source, bytes);
    uint64_t done = 0;
    for (Pass pass(this); done + kStep <= bytes; done += kStep) {
      pass.step();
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
      done = head;
      is_unfinished_ = true;
      for (Pass pass(this); done + kStep <= bytes; done += kStep) {
        pass.step();
        for (uint64_t part = 0; part < kStep / sizeof(HalfLine); ++part) {
          const HalfLine lanes = reinterpret_cast<const HalfLine*>(source + done)[part];
          __asm__("vmovntdq %1, %0" : "=m"(reinterpret_cast<HalfLine*>(target + done)[part]) : "x"(lanes));
        }
      }
    }
#endif
    if (done == 0) finish_if_needed();  // So short a copy may be a flag.
    if (done < bytes) __builtin_memcpy(target + done, source + done, bytes - done);
  }

  void finish_if_needed() {
    if (is_unfinished_) finish();
    is_unfinished_ = false;
  }

  // Makes what copy_out wrote visible to other threads.
  static void finish() {
#ifdef __AVX__
    __asm__ volatile("sfence" ::: "memory");
#endif
  }

 private:
  static constexpr uint64_t kLine = 64, kStep = 8 * kLine;
  static constexpr uint32_t kWishes = 8;
  typedef char HalfLine __attribute__((vector_size(32), aligned(1)));

  Wish take_oldest() {
    if (oldest_ == newest_) return {};
    const Wish wish = wishes_[oldest_++ % kWishes];
    waiting_bytes_ -= wish.end - wish.next;
    return wish;
  }

  Wish wishes_[kWishes], begun_;
  uint64_t waiting_bytes_;
  uint32_t oldest_, newest_;
  bool is_unfinished_;
};

}  // namespace ascendc::engine
