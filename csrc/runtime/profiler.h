// Shows the launch point's work to a framework's profiler.
#pragma once

#include <atomic>

#include "node.h"

namespace ascendc::runtime {

inline std::atomic<const AscendcProfiler*> profiler{nullptr};

// Null unless this thread is being profiled.
inline const AscendcProfiler* active_profiler() {
  const AscendcProfiler* const found = profiler.load(std::memory_order_acquire);
  return found != nullptr && found->is_on() ? found : nullptr;
}

// One event of the profile, for as long as it exists.
class ProfiledRange {
 public:
  ProfiledRange(const AscendcProfiler* active, const Node& node)
      : profiler_(active), range_(active != nullptr ? active->begin(node.name.c_str()) : nullptr) {}
  ProfiledRange(const ProfiledRange&) = delete;
  ProfiledRange& operator=(const ProfiledRange&) = delete;

  ~ProfiledRange() {
    if (profiler_ != nullptr) profiler_->end(range_);
  }

 private:
  const AscendcProfiler* const profiler_;
  void* const range_;
};

}  // namespace ascendc::runtime
