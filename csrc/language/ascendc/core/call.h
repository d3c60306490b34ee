// What the language tells engines and the checker about a call.
#pragma once

#include "keywords.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };

namespace ascendc::lang {

// Every call ends in a defaulted Site. Only error paths and the checker read it, so otherwise it compiles to nothing.
class Site {
 public:
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return Site(Tag{}, file, line);
  }

  const char* file;
  int line;

 private:
  struct Tag {};  // Keeps a kernel's braced parameter lists from converting to a Site.
  constexpr Site(Tag, const char* file, int line) : file(file), line(line) {}
};

#define ASCENDC_SITE ::ascendc::lang::Site site = ::ascendc::lang::Site::here()

// A build with ASCENDC_INSTRUMENTED reports to the checker whenever that is on. No other build holds any code for it.
#ifdef ASCENDC_INSTRUMENTED
inline constexpr bool kIsInstrumented = true;
#else
inline constexpr bool kIsInstrumented = false;
#endif

#ifdef ASCENDC_INSTRUMENTED
inline thread_local uint32_t calls_made = 0;
ASCENDC_INLINE uint32_t next_serial() { return ++calls_made; }
#else
constexpr uint32_t next_serial() { return 0; }
#endif

struct Call {
#ifndef __CUDACC_RTC__
  ASCENDC_INLINE Call(const char* name, Site site) : name(name), site(site) {}
  // Field by field, or g++ builds the whole in memory before each check, for the sake of a fault that never comes.
  ASCENDC_INLINE Call(const Call& other)
      : name(other.name), site(Site::here(other.site.file, other.site.line)), serial(other.serial) {}
  Call& operator=(const Call&) = default;
#endif

  const char* name;
  Site site;
  uint32_t serial = next_serial();  // Tells the primitives of one call from those of the next.
};

// `count` runs of `bytes` each, whose starts are `pitch` apart.
struct Extent {
  constexpr uint64_t span() const { return count == 0 ? 0 : (count - 1) * pitch + bytes; }

  uint64_t bytes;
  uint64_t count = 1;
  uint64_t pitch = 0;
};

enum class Space : uint8_t { kUb, kGm };
enum class Use : uint8_t { kRead, kWrite, kAtomic };
enum class SyncStep { kSetFlag, kWaitFlag, kBarrier };
enum class BufferStep { kAllocate, kEnqueue, kDequeue, kFree, kFreeElsewhere };

}  // namespace ascendc::lang
