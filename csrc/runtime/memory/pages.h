// Which 2 MiB pages of a segment are reserved. The others keep their addresses, but take no RAM.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ascendc::runtime {

// Each range below is a pair of offsets into the segment.
class Pages {
 public:
  static constexpr size_t kBytes = 2 << 20;

  size_t reserved_bytes() const { return reserved_bytes_; }

  // How much `reserve` would add.
  size_t missing_bytes(size_t begin, size_t end) const {
    size_t missing = 0;
    for (size_t page = begin / kBytes; page * kBytes < end; ++page) {
      missing += page >= states_.size() || states_[page] == State::kMissing;
    }
    return missing * kBytes;
  }

  void reserve(size_t begin, size_t end) {
    reserved_bytes_ += missing_bytes(begin, end);
    states_.resize(std::max(states_.size(), (end + kBytes - 1) / kBytes), State::kMissing);
    note_use(begin, end);
  }

  void note_use(size_t begin, size_t end) {
    for (size_t page = begin / kBytes; page * kBytes < end; ++page) states_[page] = State::kRecent;
  }

  // Gives the pages that lie wholly in a free range back to the system. With `spares_recent`, a page is released only
  // if it has not been used since the previous call.
  void release(char* base, size_t begin, size_t end, bool spares_recent) {
    for (size_t page = (begin + kBytes - 1) / kBytes; page < std::min(end / kBytes, states_.size()); ++page) {
      State& state = states_[page];
      if (state == State::kRecent && spares_recent) {
        state = State::kIdle;
      } else if (state != State::kMissing) {
        madvise(base + page * kBytes, kBytes, MADV_DONTNEED);
        state = State::kMissing;
        reserved_bytes_ -= kBytes;
      }
    }
  }

 private:
  enum class State : uint8_t { kMissing, kIdle, kRecent };

  std::vector<State> states_;  // Any page past these is missing.
  size_t reserved_bytes_ = 0;
};

}  // namespace ascendc::runtime
