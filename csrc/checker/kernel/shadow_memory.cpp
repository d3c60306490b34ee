#include "shadow_memory.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "poison.h"

namespace ascendc::checker {
namespace {

constexpr uint32_t kBlock = 32;
constexpr size_t kMostOrigins = 1024;

uint32_t first_byte(Column column, uint32_t lane) { return (column.first_bit + lane * column.lane_bits) / 8; }
uint32_t end_byte(Column column, uint32_t lane) { return (column.first_bit + lane * column.lane_bits + 7) / 8; }

enum class Flow { kAny, kAnd, kOr, kBitwise, kSelect };

Flow flow_of(std::string_view call) {
  if (call == "Select") return Flow::kSelect;
  return call == "And"                    ? Flow::kAnd
         : call == "Or"                   ? Flow::kOr
         : call == "Not" || call == "Xor" ? Flow::kBitwise
                                          : Flow::kAny;
}

}  // namespace

Junk::Junk(uint8_t* ub, uint32_t bytes)
    : ub_(ub), kinds_(bytes / kBlock, kAllJunk), bits_(new uint8_t[bytes]), origin_indices_(bytes / kBlock) {}

void Junk::reserve(uint32_t end) {
  if (end <= poisoned_end_) return;
  poison(poisoned_end_, end);
  poisoned_end_ = end;
}

bool Junk::is_clean(uint32_t begin, uint32_t end) const {
  if (begin >= end) return true;
  uint8_t any = 0;
  for (const Kind *kind = &kinds_[begin / kBlock], *last = &kinds_[(end - 1) / kBlock]; kind <= last; ++kind)
    any |= *kind;
  return any == 0 || !find(begin, end);
}

std::optional<uint32_t> Junk::find(uint32_t begin, uint32_t end) const {
  for (uint32_t byte = begin; byte < end; ++byte) {
    if (kinds_[byte / kBlock] == kClean) {
      byte |= kBlock - 1;
    } else if (junk_at(byte) != 0) {
      return byte;
    }
  }
  return std::nullopt;
}

Origin Junk::origin(uint32_t address, const Where& reader) const {
  const uint16_t index = origin_indices_[address / kBlock];
  return index != 0 ? origins_[index] : Origin{reader, address};
}

void Junk::clean(uint32_t begin, uint32_t end) { fill(begin, end, 0); }

void Junk::spoil(uint32_t begin, uint32_t end, const Origin& origin) {
  fill(begin, end, 0xFF);
  for (uint32_t byte = begin; byte < end; byte = (byte | (kBlock - 1)) + 1) note_origin(byte, origin);
}

void Junk::outdate(uint32_t begin, uint32_t end, const Origin& origin) {
  const uint16_t index = index_of(origin);
  for (uint32_t block = begin / kBlock; block < end / kBlock; ++block) {
    if (kinds_[block] == kClean) origin_indices_[block] = index;
    kinds_[block] = kAllJunk;
  }
}

void Junk::poison(uint32_t begin, uint32_t end) {
  for (uint32_t first = begin, stop; first < end; first = stop) {
    stop = std::min(end, (first | (kBlock - 1)) + 1);
    if (kinds_[first / kBlock] == kAllJunk) checker::poison(ub_ + first, stop - first);
    for (uint32_t byte = first; kinds_[first / kBlock] == kMixed && byte < stop; ++byte) {
      if (bits_[byte] == 0xFF) ub_[byte] = poison_at(ub_ + byte);
    }
  }
}

void Junk::map(const Where& where, uint32_t count, Column dst, const Column* sources, uint32_t source_count) {
  // Most junk is a few padding lanes, so whatever is clean is dealt with in bulk.
  const auto is_clean_from = [&](uint32_t first, uint32_t end) {
    const auto has_none = [&](Column it) { return is_clean(first_byte(it, first), end_byte(it, end)); };
    return std::all_of(sources, sources + source_count, has_none);
  };
  if (is_clean_from(0, count)) return clean(first_byte(dst, 0), end_byte(dst, count));

  constexpr uint32_t kStep = 8;
  const Flow flow = flow_of(where.name);
  for (uint32_t first = 0; first < count; first += kStep) {
    const uint32_t end = std::min(count, first + kStep);
    if (is_clean_from(first, end)) {
      clean(first_byte(dst, first), end_byte(dst, end));
      continue;
    }
    uint64_t results[kStep];
    std::optional<Origin> from;
    for (uint32_t lane = first; lane < end; ++lane) {
      uint64_t junk[3] = {}, any = 0;
      for (uint32_t index = 0; index < source_count; ++index) any |= junk[index] = lane_junk(sources[index], lane);
      if (flow == Flow::kSelect && junk[0] == 0) {
        any = junk[lane_value(sources[0], lane) != 0 ? 1 : 2];
      } else if (flow == Flow::kAnd || flow == Flow::kOr) {
        const auto lets_through = [&](int index) {
          const uint64_t value = lane_value(sources[index], lane);
          return junk[index] | (flow == Flow::kAnd ? value : ~value);
        };
        any = (junk[0] & lets_through(1)) | (junk[1] & lets_through(0));
      }
      results[lane - first] = any == 0 || (flow != Flow::kAny && flow != Flow::kSelect) ? any : ~uint64_t{0};
      for (uint32_t index = 0; any != 0 && !from; ++index) {
        if (junk[index] != 0) from = origin(first_byte(sources[index], lane), where);
      }
    }
    for (uint32_t lane = first; lane < end; ++lane) {
      const uint32_t byte = first_byte(dst, lane), shift = (dst.first_bit + lane * dst.lane_bits) % 8;
      const uint64_t junk = results[lane - first];
      if (dst.lane_bits == 1) set(byte, (junk_at(byte) & ~(1 << shift)) | (junk & 1) << shift);
      for (uint32_t part = 0; part < dst.lane_bits / 8; ++part) set(byte + part, junk >> 8 * part);
      if (junk != 0 && (lane == first || results[lane - first - 1] == 0 || byte % kBlock == 0))
        note_origin(byte, *from);
    }
    settle(first_byte(dst, first), end_byte(dst, end));
  }
}

void Junk::move(const Where& where, uint32_t element_bytes,
                const std::vector<std::pair<uint32_t, uint32_t>>& to_and_from) {
  const auto column = [&](uint32_t byte) { return Column{8 * byte, 8 * element_bytes}; };
  std::vector<std::tuple<uint32_t, uint64_t, Origin>> spoilt;
  for (const auto& [to, from] : to_and_from) {
    if (const uint64_t junk = lane_junk(column(from), 0)) spoilt.emplace_back(to, junk, origin(from, where));
  }
  for (const auto& [to, from] : to_and_from) clean(to, to + element_bytes);
  for (const auto& [to, junk, from] : spoilt) {
    for (uint32_t part = 0; part < element_bytes; ++part) set(to + part, junk >> 8 * part);
    note_origin(to, from);
  }
}

void Junk::set(uint32_t byte, uint8_t junk) {
  if (junk_at(byte) == junk) return;
  Kind& kind = kinds_[byte / kBlock];
  if (kind != kMixed) std::memset(&bits_[byte / kBlock * kBlock], kind == kClean ? 0 : 0xFF, kBlock);
  kind = kMixed;
  bits_[byte] = junk;
}

void Junk::fill(uint32_t begin, uint32_t end, uint8_t junk) {
  const auto fill_part = [&](uint32_t first, uint32_t stop) {
    if (first >= stop || kinds_[first / kBlock] == (junk == 0 ? kClean : kAllJunk)) return;
    for (uint32_t byte = first; byte < stop; ++byte) set(byte, junk);
    settle(first, stop);
  };
  const uint32_t head_end = std::min(end, (begin + kBlock - 1) / kBlock * kBlock);
  const uint32_t tail = std::max(head_end, end / kBlock * kBlock);
  fill_part(begin, head_end);
  std::fill_n(kinds_.data() + head_end / kBlock, (tail - head_end) / kBlock, junk == 0 ? kClean : kAllJunk);
  fill_part(tail, end);
}

// Turns mixed blocks that no longer are back into the cheap kinds.
void Junk::settle(uint32_t begin, uint32_t end) {
  for (uint32_t block = begin / kBlock; block * kBlock < end; ++block) {
    if (kinds_[block] != kMixed) continue;
    uint64_t words[4];
    std::memcpy(words, &bits_[block * kBlock], kBlock);
    if ((words[0] | words[1] | words[2] | words[3]) == 0) kinds_[block] = kClean;
    if (~(words[0] & words[1] & words[2] & words[3]) == 0) kinds_[block] = kAllJunk;
  }
}

uint64_t Junk::lane_junk(Column column, uint32_t lane) const {
  const uint32_t byte = first_byte(column, lane);
  if (column.lane_bits == 1) return junk_at(byte) >> (column.first_bit + lane) % 8 & 1;
  uint64_t junk = 0;
  for (uint32_t part = 0; part < column.lane_bits / 8; ++part) junk |= uint64_t{junk_at(byte + part)} << 8 * part;
  return junk;
}

uint64_t Junk::lane_value(Column column, uint32_t lane) const {
  const uint32_t byte = first_byte(column, lane);
  if (column.lane_bits == 1) return ub_[byte] >> (column.first_bit + lane) % 8 & 1;
  uint64_t value = 0;
  std::memcpy(&value, ub_ + byte, column.lane_bits / 8);
  return value;
}

void Junk::note_origin(uint32_t address, const Origin& origin) { origin_indices_[address / kBlock] = index_of(origin); }

// Origins that differ only in their address count as one, which bounds their number.
uint16_t Junk::index_of(const Origin& origin) {
  const auto is_same = [&](const Origin& it) {
    // One line of a helper may allocate from many queues, whose buffers have addresses of their own.
    const bool is_same_place = origin.kind != Origin::Kind::kLeftover || it.address == origin.address;
    return it.where == origin.where && it.kind == origin.kind && is_same_place;
  };
  const auto found = std::find_if(origins_.rbegin(), origins_.rend(), is_same);
  if (found != origins_.rend()) return origins_.rend() - found - 1;
  if (origins_.size() < kMostOrigins) origins_.push_back(origin);
  return origins_.size() - 1;
}

}  // namespace ascendc::checker
