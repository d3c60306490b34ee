#include "pages.h"

#include <sys/mman.h>

#include <algorithm>

namespace ascendc::runtime {

size_t Pages::missing_bytes(size_t begin, size_t end) const {
  size_t missing = 0;
  for (size_t page = begin / kBytes; page * kBytes < end; ++page) {
    missing += page >= states_.size() || states_[page] == State::kMissing;
  }
  return missing * kBytes;
}

void Pages::reserve(size_t begin, size_t end) {
  reserved_bytes_ += missing_bytes(begin, end);
  states_.resize(std::max(states_.size(), (end + kBytes - 1) / kBytes), State::kMissing);
  note_use(begin, end);
}

void Pages::note_use(size_t begin, size_t end) {
  for (size_t page = begin / kBytes; page * kBytes < end; ++page) states_[page] = State::kRecent;
}

void Pages::release(char* base, size_t begin, size_t end, bool spares_recent) {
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

}  // namespace ascendc::runtime
