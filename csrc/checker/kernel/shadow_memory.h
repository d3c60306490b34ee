// Tracks which bits of one of a core's memories are uninitialised. A shadow bit of 1 marks such a bit. Kernels
// routinely compute on uninitialised lanes, so that is no error: the shadow follows the data, and is checked when data
// goes to GM.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ascendc/kernel_abi.h"
#include "report.h"

namespace ascendc::checker {

// Explains uninitialised data in a report: the call that first used the data, and its address at that time.
struct Origin {
  enum class Kind { kUnwritten, kPadding, kFromGm, kLeftover, kSum };

  Where where;  // Empty if no call has used the data yet.
  uint32_t address = 0;
  Kind kind = Kind::kUnwritten;
  AscendcSpace space = ASCENDC_UB;
};

// Adjacent lanes in UB. A lane may be a single bit, so the address counts bits.
struct LaneRun {
  uint32_t first_bit, lane_bits;
};

class ShadowMemory {
 public:
  ShadowMemory(AscendcSpace space, uint8_t* data, uint32_t bytes);

  // Fills the memory with poison up to `end`, but for the part that earlier buffers have covered.
  void reserve(uint32_t end);

  // Returns the first byte that has an uninitialised bit.
  std::optional<uint32_t> first_uninitialised(uint32_t begin, uint32_t end) const;
  bool is_all_uninitialised(uint32_t begin, uint32_t end) const;
  // The result names `reader` if no call has used that data before.
  Origin origin(uint32_t address, const Where& reader) const;

  void mark_initialised(uint32_t begin, uint32_t end) { fill(begin, end, 0); }
  void mark_uninitialised(uint32_t begin, uint32_t end, const Origin& origin);
  // Marks a reused buffer as uninitialised. Blocks that were already uninitialised, even in part, keep their origin.
  void mark_leftover(uint32_t begin, uint32_t end, const Origin& origin);
  // A call adds to these bytes. It becomes the origin of those that nothing has written, which stay uninitialised.
  void note_sum(uint32_t begin, uint32_t end, const Where& where);
  // Writes poison to uninitialised bytes, which shows them again after they pass through GM or a C++ variable.
  void poison(uint32_t begin, uint32_t end);

  // A lane of the target becomes uninitialised if that lane of any source is. Select and the bitwise calls are followed
  // exactly, so they can mask uninitialised data out.
  void map(const Where& where, uint32_t count, LaneRun dst, const LaneRun* sources, uint32_t source_count);
  // Moves the shadow of each element from the second address of its pair to the first. All reads precede all writes.
  void move(const Where& where, uint32_t element_bytes, const std::vector<std::pair<uint32_t, uint32_t>>& to_and_from);

 private:
  enum BlockState : uint8_t { kInitialised, kUninitialised, kMixed };

  uint8_t shadow_at(uint32_t byte) const {
    return states_[byte / 32] == kMixed ? bits_[byte] : states_[byte / 32] == kInitialised ? 0 : 0xFF;
  }

  void set(uint32_t byte, uint8_t shadow);
  void fill(uint32_t begin, uint32_t end, uint8_t shadow);
  void update_block_states(uint32_t begin, uint32_t end);
  uint64_t lane_shadow(LaneRun run, uint32_t lane) const;
  uint64_t lane_value(LaneRun run, uint32_t lane) const;
  void note_origin(uint32_t address, const Origin& origin) { origin_indices_[address / 32] = index_of(origin); }
  uint16_t index_of(const Origin& origin);

  const AscendcSpace space_;
  uint8_t* const data_;
  uint32_t poisoned_end_ = 0;
  std::vector<BlockState> states_;         // By block.
  const std::unique_ptr<uint8_t[]> bits_;  // By byte. Valid only in a mixed block.
  std::vector<uint16_t> origin_indices_;   // By block.
  std::vector<Origin> origins_{1};
};

}  // namespace ascendc::checker
