// Copies for a launch whose data is larger than the caches, where memmove leaves the memory bus idle between tiles.
#pragma once

#include <ascendc/keywords.h>

namespace ascendc::engine {

inline constexpr uint64_t kCacheLine = 64;
typedef char HalfLine __attribute__((vector_size(32), aligned(1)));

// Asks for the next tile while it copies this one. A prefetch of memory that does not exist is harmless.
inline void stream_in(char* target, const char* source, uint64_t bytes) {
  uint64_t done = 0;
  for (; done + kCacheLine <= bytes; done += kCacheLine) {
    __builtin_prefetch(source + bytes + done, 0, 2);
    *reinterpret_cast<HalfLine*>(target + done) = *reinterpret_cast<const HalfLine*>(source + done);
    *reinterpret_cast<HalfLine*>(target + done + 32) = *reinterpret_cast<const HalfLine*>(source + done + 32);
  }
  __builtin_memcpy(target + done, source + done, bytes - done);
}

// Writes whole lines past the cache, which saves reading them first.
inline void stream_out(char* target, const char* source, uint64_t bytes) {
  uint64_t done = 0;
#ifdef __AVX__
  if (const uint64_t head = -reinterpret_cast<uintptr_t>(target) % kCacheLine; head + kCacheLine <= bytes) {
    __builtin_memcpy(target, source, head);
    const uint64_t end = bytes - (bytes - head) % kCacheLine;
    for (done = head; done < end; done += sizeof(HalfLine)) {
      const HalfLine lanes = *reinterpret_cast<const HalfLine*>(source + done);
      __asm__("vmovntdq %1, %0" : "=m"(*reinterpret_cast<HalfLine*>(target + done)) : "x"(lanes));
    }
  }
#endif
  __builtin_memcpy(target + done, source + done, bytes - done);
}

// Makes what stream_out wrote visible to other threads.
inline void finish_streaming() {
#ifdef __AVX__
  __asm__ volatile("sfence" ::: "memory");
#endif
}

}  // namespace ascendc::engine
