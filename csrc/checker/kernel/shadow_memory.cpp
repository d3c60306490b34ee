// Propagates uninitialised bits through one memory.
#include "shadow_memory.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "poison.h"

namespace ascendc::checker {
namespace {

constexpr uint32_t kBlock = 32;
constexpr size_t kMostOrigins = 1024;

uint32_t first_byte(LaneRun run, uint32_t lane) { return (run.first_bit + lane * run.lane_bits) / 8; }
uint32_t end_byte(LaneRun run, uint32_t lane) { return (run.first_bit + lane * run.lane_bits + 7) / 8; }

enum class Flow { kAny, kAnd, kOr, kBitwise, kSelect };

Flow flow_of(std::string_view call) {
  if (call == "Select") return Flow::kSelect;
  return call == "And"                    ? Flow::kAnd
         : call == "Or"                   ? Flow::kOr
         : call == "Not" || call == "Xor" ? Flow::kBitwise
                                          : Flow::kAny;
}

}  // namespace

ShadowMemory::ShadowMemory(AscendcSpace space, uint8_t* data, uint32_t bytes)
    : space_(space),
      data_(data),
      states_(bytes / kBlock, kUninitialised),
      bits_(new uint8_t[bytes]),
      origin_indices_(bytes / kBlock) {}

void ShadowMemory::reserve(uint32_t end) {
  if (end <= poisoned_end_) return;
  poison(poisoned_end_, end);
  poisoned_end_ = end;
}

std::optional<uint32_t> ShadowMemory::first_uninitialised(uint32_t begin, uint32_t end) const {
  if (begin >= end) return std::nullopt;
  // Usually every block is initialised, which this loop finds quickly because it vectorises.
  uint8_t any = 0;
  for (const BlockState *state = &states_[begin / kBlock], *last = &states_[(end - 1) / kBlock]; state <= last; ++state)
    any |= *state;
  for (uint32_t byte = begin; any != 0 && byte < end; ++byte) {
    if (states_[byte / kBlock] == kInitialised) {
      byte |= kBlock - 1;
    } else if (shadow_at(byte) != 0) {
      return byte;
    }
  }
  return std::nullopt;
}

bool ShadowMemory::is_all_uninitialised(uint32_t begin, uint32_t end) const {
  for (uint32_t byte = begin; byte < end; ++byte) {
    if (shadow_at(byte) == 0) return false;
    if (states_[byte / kBlock] == kUninitialised) byte |= kBlock - 1;
  }
  return true;
}

Origin ShadowMemory::origin(uint32_t address, const Where& reader) const {
  const uint16_t index = origin_indices_[address / kBlock];
  return index != 0 ? origins_[index] : Origin{reader, address, Origin::Kind::kUnwritten, space_};
}

void ShadowMemory::mark_uninitialised(uint32_t begin, uint32_t end, const Origin& origin) {
  fill(begin, end, 0xFF);
  if (begin < end)
    std::fill(&origin_indices_[begin / kBlock], &origin_indices_[(end - 1) / kBlock] + 1, index_of(origin));
}

void ShadowMemory::mark_leftover(uint32_t begin, uint32_t end, const Origin& origin) {
  const uint16_t index = index_of(origin);
  BlockState* const states = states_.data();
  uint16_t* const indices = origin_indices_.data();
  for (size_t block = begin / kBlock; block < end / kBlock; ++block) {
    indices[block] = states[block] == kInitialised ? index : indices[block];
    states[block] = kUninitialised;
  }
}

void ShadowMemory::note_sum(uint32_t begin, uint32_t end, const Where& where) {
  const auto first = first_uninitialised(begin, end);
  if (!first) return;
  const uint16_t index = index_of({where, *first, Origin::Kind::kSum, space_});
  for (uint32_t block = *first / kBlock; block * kBlock < end; ++block) {
    const Origin& known = origins_[origin_indices_[block]];
    const bool is_unwritten = !known.where.file || (known.kind == Origin::Kind::kLeftover && known.space == space_);
    if (states_[block] != kInitialised && is_unwritten) origin_indices_[block] = index;
  }
}

void ShadowMemory::poison(uint32_t begin, uint32_t end) {
  for (uint32_t first = begin, stop; first < end; first = stop) {
    stop = std::min(end, (first | (kBlock - 1)) + 1);
    if (states_[first / kBlock] == kUninitialised) checker::poison(data_ + first, stop - first);
    for (uint32_t byte = first; states_[first / kBlock] == kMixed && byte < stop; ++byte) {
      if (bits_[byte] == 0xFF) data_[byte] = poison_at(data_ + byte);
    }
  }
}

void ShadowMemory::map(const Where& where, uint32_t count, LaneRun dst, const LaneRun* sources, uint32_t source_count) {
  // Usually only a few padding lanes are uninitialised, so initialised stretches are handled in bulk.
  const auto are_initialised = [&](uint32_t first, uint32_t end) {
    return std::all_of(sources, sources + source_count,
                       [&](LaneRun run) { return !first_uninitialised(first_byte(run, first), end_byte(run, end)); });
  };
  if (are_initialised(0, count)) return mark_initialised(first_byte(dst, 0), end_byte(dst, count));

  constexpr uint32_t kStep = 8;
  const Flow flow = flow_of(where.name);
  for (uint32_t first = 0; first < count; first += kStep) {
    const uint32_t end = std::min(count, first + kStep);
    if (are_initialised(first, end)) {
      mark_initialised(first_byte(dst, first), end_byte(dst, end));
      continue;
    }
    uint64_t results[kStep];
    std::optional<Origin> from;
    for (uint32_t lane = first; lane < end; ++lane) {
      uint64_t shadow[3] = {}, any = 0;
      for (uint32_t index = 0; index < source_count; ++index) any |= shadow[index] = lane_shadow(sources[index], lane);
      if (flow == Flow::kSelect && shadow[0] == 0) {
        any = shadow[lane_value(sources[0], lane) != 0 ? 1 : 2];
      } else if (flow == Flow::kAnd || flow == Flow::kOr) {
        const auto lets_through = [&](int index) {
          const uint64_t value = lane_value(sources[index], lane);
          return shadow[index] | (flow == Flow::kAnd ? value : ~value);
        };
        any = (shadow[0] & lets_through(1)) | (shadow[1] & lets_through(0));
      }
      results[lane - first] = any == 0 || (flow != Flow::kAny && flow != Flow::kSelect) ? any : ~uint64_t{0};
      for (uint32_t index = 0; any != 0 && !from; ++index) {
        if (shadow[index] != 0) from = origin(first_byte(sources[index], lane), where);
      }
    }
    for (uint32_t lane = first; lane < end; ++lane) {
      const uint32_t byte = first_byte(dst, lane), shift = (dst.first_bit + lane * dst.lane_bits) % 8;
      const uint64_t shadow = results[lane - first];
      if (dst.lane_bits == 1) set(byte, (shadow_at(byte) & ~(1 << shift)) | (shadow & 1) << shift);
      for (uint32_t part = 0; part < dst.lane_bits / 8; ++part) set(byte + part, shadow >> 8 * part);
      if (shadow != 0 && (lane == first || results[lane - first - 1] == 0 || byte % kBlock == 0))
        note_origin(byte, *from);
    }
    update_block_states(first_byte(dst, first), end_byte(dst, end));
  }
}

void ShadowMemory::move(const Where& where, uint32_t element_bytes,
                        const std::vector<std::pair<uint32_t, uint32_t>>& to_and_from) {
  const auto run = [&](uint32_t byte) { return LaneRun{8 * byte, 8 * element_bytes}; };
  std::vector<std::tuple<uint32_t, uint64_t, Origin>> uninitialised;
  for (const auto& [to, from] : to_and_from) {
    if (const uint64_t shadow = lane_shadow(run(from), 0)) uninitialised.emplace_back(to, shadow, origin(from, where));
  }
  for (const auto& [to, from] : to_and_from) mark_initialised(to, to + element_bytes);
  for (const auto& [to, shadow, from] : uninitialised) {
    for (uint32_t part = 0; part < element_bytes; ++part) set(to + part, shadow >> 8 * part);
    note_origin(to, from);
  }
}

void ShadowMemory::set(uint32_t byte, uint8_t shadow) {
  if (shadow_at(byte) == shadow) return;
  BlockState& state = states_[byte / kBlock];
  if (state != kMixed) std::memset(&bits_[byte / kBlock * kBlock], state == kInitialised ? 0 : 0xFF, kBlock);
  state = kMixed;
  bits_[byte] = shadow;
}

void ShadowMemory::fill(uint32_t begin, uint32_t end, uint8_t shadow) {
  const auto fill_part = [&](uint32_t first, uint32_t stop) {
    if (first >= stop || states_[first / kBlock] == (shadow == 0 ? kInitialised : kUninitialised)) return;
    for (uint32_t byte = first; byte < stop; ++byte) set(byte, shadow);
    update_block_states(first, stop);
  };
  const uint32_t head_end = std::min(end, (begin + kBlock - 1) / kBlock * kBlock);
  const uint32_t tail = std::max(head_end, end / kBlock * kBlock);
  fill_part(begin, head_end);
  std::fill_n(states_.data() + head_end / kBlock, (tail - head_end) / kBlock,
              shadow == 0 ? kInitialised : kUninitialised);
  fill_part(tail, end);
}

// Gives a mixed block that has become uniform one of the two cheaper states.
void ShadowMemory::update_block_states(uint32_t begin, uint32_t end) {
  for (uint32_t block = begin / kBlock; block * kBlock < end; ++block) {
    if (states_[block] != kMixed) continue;
    uint64_t words[4];
    std::memcpy(words, &bits_[block * kBlock], kBlock);
    if ((words[0] | words[1] | words[2] | words[3]) == 0) states_[block] = kInitialised;
    if (~(words[0] & words[1] & words[2] & words[3]) == 0) states_[block] = kUninitialised;
  }
}

uint64_t ShadowMemory::lane_shadow(LaneRun run, uint32_t lane) const {
  const uint32_t byte = first_byte(run, lane);
  if (run.lane_bits == 1) return shadow_at(byte) >> (run.first_bit + lane) % 8 & 1;
  uint64_t shadow = 0;
  for (uint32_t part = 0; part < run.lane_bits / 8; ++part) shadow |= uint64_t{shadow_at(byte + part)} << 8 * part;
  return shadow;
}

uint64_t ShadowMemory::lane_value(LaneRun run, uint32_t lane) const {
  const uint32_t byte = first_byte(run, lane);
  if (run.lane_bits == 1) return data_[byte] >> (run.first_bit + lane) % 8 & 1;
  uint64_t value = 0;
  std::memcpy(&value, data_ + byte, run.lane_bits / 8);
  return value;
}

// Origins that differ only in their address share an index, which keeps their number small.
uint16_t ShadowMemory::index_of(const Origin& origin) {
  const auto is_same = [&](const Origin& known) {
    // Leftovers are the exception, because one line of a helper function may allocate from many queues.
    const bool is_same_place = origin.kind != Origin::Kind::kLeftover || known.address == origin.address;
    return known.where == origin.where && known.kind == origin.kind && known.space == origin.space && is_same_place;
  };
  const auto found = std::find_if(origins_.rbegin(), origins_.rend(), is_same);
  if (found != origins_.rend()) return origins_.rend() - found - 1;
  if (origins_.size() < kMostOrigins) origins_.push_back(origin);
  return origins_.size() - 1;
}

}  // namespace ascendc::checker
