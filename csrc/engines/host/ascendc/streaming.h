// Prefetching and non-temporal stores, for a launch whose data is larger than the caches. Plain copies would leave the
// memory bus idle between tiles.
#pragma once

#include <ascendc/call.h>

namespace ascendc::engine {

// Guesses that the bytes after each tile will be read next, and prefetches them a few cache lines at a time from inside
// the copies and vector loops. Memory then works while the core computes, as on the chip. A wrong guess is harmless.
class Streamer {
  struct Range {
    const char *next, *end;
  };

 public:
  // Does one loop's share of the prefetching. Its rate is proportional to the backlog, which spreads the work over
  // however many loops a tile has. Prefetching it all at once would stall the core.
  class Prefetcher {
   public:
    ASCENDC_INLINE explicit Prefetcher(Streamer* streamer) : streamer_(streamer) {
      if (streamer == nullptr) return;
      constexpr uint64_t kStepsToClear = 48;
      range_ = streamer->current_;
      const uint64_t backlog = streamer->waiting_bytes_ + (range_.end - range_.next);
      bytes_per_step_ = (backlog + kStepsToClear * kLine - 1) / (kStepsToClear * kLine) * kLine;
    }

    Prefetcher(const Prefetcher&) = delete;
    Prefetcher& operator=(const Prefetcher&) = delete;

    ASCENDC_INLINE ~Prefetcher() {
      if (streamer_ != nullptr) streamer_->current_ = range_;
    }

    ASCENDC_INLINE void step() {
      if (bytes_per_step_ == 0) return;
      if (__builtin_expect(range_.next == range_.end, 0)) range_ = streamer_->take_oldest();
      const uint64_t left = range_.end - range_.next, bytes = left < bytes_per_step_ ? left : bytes_per_step_;
      for (uint64_t offset = 0; offset < bytes; offset += kLine) __builtin_prefetch(range_.next + offset, 0, 2);
      range_.next += bytes;
    }

   private:
    Streamer* const streamer_;
    Range range_{};
    uint64_t bytes_per_step_ = 0;
  };

  // Queues the bytes after a tile. If adjacent tiles are read together, as a row's halves are, this reaches past both.
  void prefetch_after(const char* source, uint64_t bytes) {
    const char *next = source + bytes, *const end = next + 2 * bytes;
    for (const Range& earlier : queue_) {
      if (next < earlier.end && earlier.end <= end) next = earlier.end;
    }
    if (next == end) return;
    if (newest_ - oldest_ == kQueueLength) take_oldest();
    queue_[newest_++ % kQueueLength] = {next, end};
    waiting_bytes_ += end - next;
  }

  void copy_in(char* target, const char* source, uint64_t bytes) {
    prefetch_after(source, bytes);
    uint64_t done = 0;
    for (Prefetcher prefetcher(this); done + kStep <= bytes; done += kStep) {
      prefetcher.step();
      for (uint64_t part = 0; part < kStep / sizeof(HalfLine); ++part) {
        reinterpret_cast<HalfLine*>(target + done)[part] = reinterpret_cast<const HalfLine*>(source + done)[part];
      }
    }
    if (done < bytes) __builtin_memcpy(target + done, source + done, bytes - done);
  }

  // Writes whole cache lines with non-temporal stores, which saves reading them first.
  void copy_out(char* target, const char* source, uint64_t bytes) {
    uint64_t done = 0;
#ifdef __AVX__
    if (const uint64_t head = -reinterpret_cast<uintptr_t>(target) % kLine; head + kStep <= bytes) {
      if (head != 0) __builtin_memcpy(target, source, head);
      done = head;
      needs_fence_ = true;
      for (Prefetcher prefetcher(this); done + kStep <= bytes; done += kStep) {
        prefetcher.step();
        for (uint64_t part = 0; part < kStep / sizeof(HalfLine); ++part) {
          const HalfLine lanes = reinterpret_cast<const HalfLine*>(source + done)[part];
          __asm__("vmovntdq %1, %0" : "=m"(reinterpret_cast<HalfLine*>(target + done)[part]) : "x"(lanes));
        }
      }
    }
#endif
    if (done == 0) fence_if_needed();  // A short copy may be a flag that announces earlier data.
    if (done < bytes) __builtin_memcpy(target + done, source + done, bytes - done);
  }

  void fence_if_needed() {
    if (needs_fence_) fence();
    needs_fence_ = false;
  }

  // Makes what copy_out wrote visible to other threads.
  static void fence() {
#ifdef __AVX__
    __asm__ volatile("sfence" ::: "memory");
#endif
  }

 private:
  static constexpr uint64_t kLine = 64, kStep = 8 * kLine;
  static constexpr uint32_t kQueueLength = 8;
  typedef char HalfLine __attribute__((vector_size(32), aligned(1)));

  Range take_oldest() {
    if (oldest_ == newest_) return {};
    const Range range = queue_[oldest_++ % kQueueLength];
    waiting_bytes_ -= range.end - range.next;
    return range;
  }

  Range queue_[kQueueLength], current_;
  uint64_t waiting_bytes_;
  uint32_t oldest_, newest_;
  bool needs_fence_;
};

}  // namespace ascendc::engine
