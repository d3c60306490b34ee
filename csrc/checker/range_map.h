// Maps every byte of an address space to a value. It is stored as runs of equal values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory_resource>

namespace ascendc::checker {

template <class Value>
class RangeMap {
 public:
  RangeMap() { runs_.emplace(0, Value{}); }

  // Calls change(begin, end, value) on each run of the range.
  template <class Change>
  void update(uint64_t begin, uint64_t end, Change change) {
    if (begin >= end) return;
    auto run = std::prev(runs_.upper_bound(begin));
    if (run->first != begin) run = runs_.emplace_hint(std::next(run), begin, run->second);
    while (true) {
      auto next = std::next(run);
      if (next == runs_.end() || next->first > end) next = runs_.emplace_hint(next, end, run->second);
      change(run->first, next->first, run->second);
      const bool continues_previous = run != runs_.begin() && std::prev(run)->second == run->second;
      if (continues_previous) runs_.erase(run);
      if (next->first == end) {
        if (std::prev(next)->second == next->second) runs_.erase(next);
        return;
      }
      run = next;
    }
  }

  void assign(uint64_t begin, uint64_t end, const Value& value) {
    update(begin, end, [&](uint64_t, uint64_t, Value& old) { old = value; });
  }

  template <class Visit>
  void visit(uint64_t begin, uint64_t end, Visit visit) const {
    for (auto run = std::prev(runs_.upper_bound(begin)); begin < end;) {
      const Value& value = (run++)->second;
      const uint64_t stop = run == runs_.end() ? end : std::min(end, run->first);
      visit(begin, stop, value);
      begin = stop;
    }
  }

  bool is_blank() const { return runs_.size() == 1; }

 private:
  std::pmr::unsynchronized_pool_resource nodes_;
  std::pmr::map<uint64_t, Value> runs_{&nodes_};  // Keyed by first byte. A run ends where the next begins.
};

}  // namespace ascendc::checker
