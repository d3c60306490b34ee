// Copies for a launch whose data is larger than the caches, where memmove leaves the memory bus idle between tiles.
#pragma once

#include <ascendc/keywords.h>

namespace ascendc::engine {

// Asks for the next tiles of the last two inputs: half while each is copied in, and the rest while a result is copied
// out, so that reads are always in flight. A prefetch of memory that does not exist is harmless.
class Streamer {
 public:
  void copy_in(char* target, const char* source, uint64_t bytes) {
    uint64_t done = 0;
    for (; done + 2 * kLine <= bytes; done += 2 * kLine) {
      __builtin_prefetch(source + bytes + done / 2, 0, 2);
      for (int part = 0; part < 4; ++part) {
        reinterpret_cast<HalfLine*>(target + done)[part] = reinterpret_cast<const HalfLine*>(source + done)[part];
      }
    }
    __builtin_memcpy(target + done, source + done, bytes - done);
    ahead_[1] = ahead_[0];
    ahead_[0] = source + bytes + bytes / 2;
  }

  // Writes whole lines past the cache, which saves reading them first.
  void copy_out(char* target, const char* source, uint64_t bytes) const {
    uint64_t done = 0;
#ifdef __AVX__
    if (const uint64_t head = -reinterpret_cast<uintptr_t>(target) % kLine; head + 2 * kLine <= bytes) {
      const char *const newer = ahead_[0], *const older = ahead_[1] != nullptr ? ahead_[1] : newer;
      __builtin_memcpy(target, source, head);
      for (done = head; done + 2 * kLine <= bytes; done += 2 * kLine) {
        __builtin_prefetch(older + done / 2, 0, 2);
        __builtin_prefetch(newer + done / 2, 0, 2);
        for (int part = 0; part < 4; ++part) {
          const HalfLine lanes = reinterpret_cast<const HalfLine*>(source + done)[part];
          __asm__("vmovntdq %1, %0" : "=m"(reinterpret_cast<HalfLine*>(target + done)[part]) : "x"(lanes));
        }
      }
    }
#endif
    __builtin_memcpy(target + done, source + done, bytes - done);
  }

  // Makes what copy_out wrote visible to other threads.
  static void finish() {
#ifdef __AVX__
    __asm__ volatile("sfence" ::: "memory");
#endif
  }

 private:
  static constexpr uint64_t kLine = 64;
  typedef char HalfLine __attribute__((vector_size(32), aligned(1)));

  const char* ahead_[2] = {};
};

}  // namespace ascendc::engine
