// One of a core's own memories, such as UB. Inaccessible pages follow it, so that a raw pointer which runs off its end
// fails the block and damages nothing.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <new>

namespace ascendc::runtime::host {

class LocalMemory {
 public:
  explicit LocalMemory(uint32_t bytes) : usable_((bytes + kSlack + kPage - 1) / kPage * kPage) {
    void* const mapped = mmap(nullptr, usable_ + kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    mapping_ = static_cast<uint8_t*>(mapped);
    if (mprotect(mapping_, usable_, PROT_READ | PROT_WRITE) != 0) {
      munmap(mapping_, usable_ + kGuard);
      throw std::bad_alloc();
    }
    start_ = mapping_ + (usable_ - kSlack - bytes) / kSlack * kSlack;
    // On the chip these memories hold leftovers, so a kernel must not be able to rely on zeros.
    std::memset(start_, 0xFF, bytes + kSlack);
  }
  LocalMemory(const LocalMemory&) = delete;
  LocalMemory& operator=(const LocalMemory&) = delete;
  ~LocalMemory() { munmap(mapping_, usable_ + kGuard); }

  uint8_t* start() const { return start_; }
  bool is_past_end(const void* address) const {
    return address >= mapping_ + usable_ && address < mapping_ + usable_ + kGuard;
  }

 private:
  // The slack is what AscendcLocalMemory lets an engine read past the end, rounded up to a cache line. The guard
  // covers the addresses that the language takes for offsets in UB.
  static constexpr size_t kSlack = 64, kPage = 64 << 10, kGuard = 8 << 20;

  const size_t usable_;
  uint8_t *mapping_, *start_;
};

}  // namespace ascendc::runtime::host
