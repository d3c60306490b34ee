// Which 2 MiB pages of a segment are reserved. The others keep their addresses, but take no RAM.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ascendc::runtime {

// Each range below is a pair of offsets into the segment.
class Pages {
 public:
  static constexpr size_t kBytes = 2 << 20;

  size_t reserved_bytes() const { return reserved_bytes_; }

  // How much `reserve` would add.
  size_t missing_bytes(size_t begin, size_t end) const;
  void reserve(size_t begin, size_t end);
  void note_use(size_t begin, size_t end);

  // Gives the pages that lie wholly in a free range back to the system. With `spares_recent`, a page is released only
  // if it has not been used since the previous call.
  void release(char* base, size_t begin, size_t end, bool spares_recent);

 private:
  enum class State : uint8_t { kMissing, kIdle, kRecent };

  std::vector<State> states_;  // Any page past these is missing.
  size_t reserved_bytes_ = 0;
};

}  // namespace ascendc::runtime
