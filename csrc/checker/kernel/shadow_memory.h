// Which bits of one core's UB hold junk. Computing on junk is normal, so it is followed, and only judged where it
// leaves.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "report.h"

namespace ascendc::checker {

// How junk came about: the call that first used it, and where it lay then.
struct Origin {
  enum class Kind { kUnwritten, kPadding, kFromGm, kLeftover };

  Where where;  // Empty while no call has.
  uint32_t address = 0;
  Kind kind = Kind::kUnwritten;
};

// Lanes side by side in UB. A lane may be a single bit, so the address counts bits.
struct Column {
  uint32_t first_bit, lane_bits;
};

class Junk {
 public:
  Junk(uint8_t* ub, uint32_t bytes);

  // Poisons memory that is given to a buffer for the first time.
  void reserve(uint32_t end);

  bool is_clean(uint32_t begin, uint32_t end) const;
  // The first byte that has junk in it.
  std::optional<uint32_t> find(uint32_t begin, uint32_t end) const;
  // Names `reader` if no call has used that junk before.
  Origin origin(uint32_t address, const Where& reader) const;

  void clean(uint32_t begin, uint32_t end);
  void spoil(uint32_t begin, uint32_t end, const Origin& origin);
  // What was clean becomes junk.
  void outdate(uint32_t begin, uint32_t end, const Origin& origin);
  // Makes the junk's values poison too, so that it is known again after a trip through GM or a C++ variable.
  void poison(uint32_t begin, uint32_t end);

  // A lane of the target is junk if that of any source is, except that Select and the bitwise calls are followed
  // exactly.
  void map(const Where& where, uint32_t count, Column dst, const Column* sources, uint32_t source_count);
  // Each of the elements goes from its offset in `from` to that in `to`. All are read first.
  void move(const Where& where, uint32_t element_bytes, const std::vector<std::pair<uint32_t, uint32_t>>& to_and_from);

 private:
  enum Kind : uint8_t { kClean, kAllJunk, kMixed };

  uint8_t junk_at(uint32_t byte) const {
    return kinds_[byte / 32] == kMixed ? bits_[byte] : kinds_[byte / 32] == kClean ? 0 : 0xFF;
  }

  void set(uint32_t byte, uint8_t junk);
  void fill(uint32_t begin, uint32_t end, uint8_t junk);
  void settle(uint32_t begin, uint32_t end);
  uint64_t lane_junk(Column column, uint32_t lane) const;
  uint64_t lane_value(Column column, uint32_t lane) const;
  void note_origin(uint32_t address, const Origin& origin);
  uint16_t index_of(const Origin& origin);

  uint8_t* const ub_;
  uint32_t poisoned_end_ = 0;
  std::vector<Kind> kinds_;                // By block.
  const std::unique_ptr<uint8_t[]> bits_;  // By byte, but only in a mixed block.
  std::vector<uint16_t> origin_indices_;   // By block.
  std::vector<Origin> origins_{1};
};

}  // namespace ascendc::checker
