// The error for the faults of one launch's cores.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "error.h"
#include "kernel.h"

namespace ascendc::runtime {

// Each Fault has a `core` and a `description`. Normally the first is the cause. A deadlock has no single cause, so its
// error lists every different wait.
template <class Fault>
std::string describe_faults(const std::vector<Fault>& faults, bool is_deadlock, const std::string& title,
                            uint32_t blocks) {
  constexpr int kMostListed = 8;
  std::string message;
  int listed = 0;
  for (auto fault = faults.begin(); fault != faults.end() && listed < (is_deadlock ? kMostListed : 1); ++fault) {
    const auto is_alike = [&](const Fault& other) { return other.description == fault->description; };
    if (std::any_of(faults.begin(), fault, is_alike)) continue;
    const auto others = is_deadlock ? std::count_if(fault + 1, faults.end(), is_alike) : 0;
    message += text(listed++ == 0 ? "" : "\n", fault->description, describe_core(title, fault->core, blocks),
                    others == 0 ? "" : text(", and ", others, others == 1 ? " other core" : " other cores"));
  }
  return message;
}

}  // namespace ascendc::runtime
