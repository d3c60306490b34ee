// The half of the allocator that maps segments, splits and merges their blocks, and gives unused memory back.
#include <algorithm>

#include "allocator.h"
#include "devices/device.h"

namespace ascendc::runtime {
namespace {

// Segment sizes match torch's CUDA allocator too. A large block below kOwnSegmentFrom shares its segment.
constexpr size_t kSegmentUnit = Pages::kBytes, kSharedSegment = 20 << 20, kOwnSegmentFrom = 10 << 20;
// A graph's pool can give nothing back, because replays go on using memory that its tensors have freed. So its segments
// reserve this many times the addresses that they need, which lets a larger capture reuse the smaller ones' memory.
constexpr size_t kGraphSegmentGrowth = 64;
// A cached page goes back to the system once it has lain unused while this many times the reserved bytes were
// allocated. Faulting it in again is then a small part of the work in between, whatever a program's scale.
constexpr size_t kAgingPeriod = 32;
constexpr size_t kLeastAgingPerAllocation = 64 << 10;

}  // namespace

// Returns a block that is reserved and in no free list, or blocks_.end().
Allocator::Blocks::iterator Allocator::take_block(Pool& pool, size_t bytes) {
  const bool is_small = bytes <= kLargestSmallBlock;
  FreeList& free_list = is_small ? pool.small : pool.large;
  auto fit = free_list.lower_bound({bytes, nullptr});
  if (fit == free_list.end()) {
    // Every cached block is too small, and a tensor that keeps growing would never use them again. Blocks are released
    // only to make way for a larger one, so a loop over fixed sizes soon stops reaching this point.
    const size_t peak = std::max(pool.peak_bytes, pool.active_bytes + bytes);
    const bool is_wasteful = pool.reserved_bytes + bytes > peak + peak / 2;
    if (is_wasteful && !is_small && !pool.is_private() && Device::instance().can_unmap_now()) release_free_blocks(pool);
    const auto mapped = map_segment(pool, bytes);
    if (mapped == blocks_.end()) return mapped;
    fit = free_list.emplace(mapped->second.bytes, mapped->first).first;
  }

  const auto found = blocks_.find(fit->second);
  auto& [address, block] = *found;
  const size_t rest = block.bytes - bytes, offset = address - block.segment->base;
  const bool is_split = rest > (is_small ? 0 : kLargestSmallBlock);
  if (!reserve(*block.segment, offset, offset + (is_split ? bytes : block.bytes))) return blocks_.end();
  free_list.erase(fit);
  if (is_split) {
    blocks_.emplace_hint(std::next(found), address + bytes, Block{block.segment, rest});
    free_list.emplace(rest, address + bytes);
    block.bytes = bytes;
  }
  return found;
}

// Returns the new segment's one block, which is in no free list, or blocks_.end().
Allocator::Blocks::iterator Allocator::map_segment(Pool& pool, size_t block_bytes) {
  const bool is_small = block_bytes <= kLargestSmallBlock;
  const size_t needed =
      !is_small && block_bytes < kOwnSegmentFrom ? kSharedSegment : round_up(block_bytes, kSegmentUnit);
  if (needed > capacity_bytes_ - reserved_bytes_) return blocks_.end();
  const bool has_room_to_grow = pool.is_private() && !is_small && Device::instance().uses_host_memory;
  const size_t largest = round_up(capacity_bytes_, kSegmentUnit);
  const size_t bytes =
      has_room_to_grow ? std::min(kGraphSegmentGrowth * std::max(needed, pool.reserved_bytes), largest) : needed;
  void* mapping = Device::instance().map(pool.device(), bytes + kSlack, /*is_large=*/!is_small);
  if (mapping == nullptr) return blocks_.end();
  char* base = static_cast<char*>(mapping);
  Segment& segment = segments_.emplace(base, Segment{base, bytes, &pool, is_small, base}).first->second;
  ++pool.segments;
  count(stats_of(pool.device()).segments, is_small, 1);
  reserve(segment, 0, needed);
  return blocks_.emplace(base, Block{&segment, bytes}).first;
}

bool Allocator::reserve(Segment& segment, size_t begin, size_t end) {
  if (segment.pages.reserved_bytes() == segment.bytes) return true;
  const size_t missing = segment.pages.missing_bytes(begin, end);
  // The system would promise more than it has, and later kill the process.
  if (missing > capacity_bytes_ - reserved_bytes_) return false;
  segment.pages.reserve(begin, end);
  count_reserved(segment, missing);
  return true;
}

void Allocator::count_reserved(Segment& segment, int64_t change) {
  reserved_bytes_ += change;
  segment.pool->reserved_bytes += change;
  count(stats_of(segment.pool->device()).reserved_bytes, segment.is_small, change);
}

// Frees a block and merges it with its free neighbours. Returns the merged block.
Allocator::Blocks::iterator Allocator::recycle(Blocks::iterator block) {
  Segment& segment = *block->second.segment;
  AscendcMemoryStats& stats = stats_of(segment.pool->device());
  count(stats.active, segment.is_small, -1);
  count(stats.active_bytes, segment.is_small, -static_cast<int64_t>(block->second.bytes));
  block->second.state = State::kFree;
  segment.pool->active_bytes -= block->second.bytes;
  const size_t offset = block->first - segment.base;
  segment.pages.note_use(offset, offset + block->second.bytes);

  FreeList& free_list = segment.free_list();
  const auto take_if_free = [&](Blocks::iterator neighbour) {
    if (neighbour->second.segment != &segment || neighbour->second.state != State::kFree) return false;
    free_list.erase({neighbour->second.bytes, neighbour->first});
    return true;
  };
  if (const auto next = std::next(block); next != blocks_.end() && take_if_free(next)) {
    block->second.bytes += next->second.bytes;
    blocks_.erase(next);
  }
  if (block != blocks_.begin() && take_if_free(std::prev(block))) {
    std::prev(block)->second.bytes += block->second.bytes;
    block = std::prev(blocks_.erase(block));
  }
  free_list.emplace(block->second.bytes, block->first);
  return block;
}

// Gives a free block back to the system: its whole segment if possible, and otherwise its pages.
void Allocator::release(Blocks::iterator block, bool spares_recent) {
  Segment& segment = *block->second.segment;
  const bool is_leased = segment.leases > 0;
  if (block->second.bytes == segment.bytes && !is_leased && !spares_recent) return unmap(segment);
  if (!Device::instance().uses_host_memory) return;
  // One graph may read what another left in a free block of their pool.
  if (is_leased && segment.pool->is_private()) return;
  const size_t offset = block->first - segment.base, before = segment.pages.reserved_bytes();
  segment.pages.release(segment.base, offset, offset + block->second.bytes, spares_recent);
  count_reserved(segment, -static_cast<int64_t>(before - segment.pages.reserved_bytes()));
}

void Allocator::unmap(Segment& segment) {
  char* const base = segment.base;
  Pool& pool = *segment.pool;
  Device::instance().unmap(pool.device(), base, segment.bytes + kSlack);
  count_reserved(segment, -static_cast<int64_t>(segment.pages.reserved_bytes()));
  count(stats_of(pool.device()).segments, segment.is_small, -1);
  segment.free_list().erase({segment.bytes, base});
  blocks_.erase(base);
  segments_.erase(base);
  --pool.segments;
}

void Allocator::release_free_blocks(Pool& pool, bool spares_recent) {
  for (FreeList* free_list : {&pool.small, &pool.large}) {
    for (auto next = free_list->lower_bound({Pages::kBytes, nullptr}); next != free_list->end();) {
      release(blocks_.find((next++)->second), spares_recent);
    }
  }
}

// Releases what is free in pools whose graphs are gone and, if asked, what the default pools cache.
void Allocator::release_unused(bool cached_too) {
  for (auto next = pools_.begin(); next != pools_.end();) {
    Pool& pool = next->second;
    if (pool.is_abandoned() || (cached_too && !pool.is_private())) {
      release_free_blocks(pool);
      pool.peak_bytes = pool.active_bytes;
    }
    next = pool.is_abandoned() && pool.segments == 0 ? pools_.erase(next) : std::next(next);
  }
}

void Allocator::age_caches(size_t allocated_bytes) {
  work_since_aging_ += std::max(allocated_bytes, kLeastAgingPerAllocation);
  if (work_since_aging_ < kAgingPeriod * reserved_bytes_) return;
  work_since_aging_ = 0;
  for (auto& [key, pool] : pools_) {
    if (!pool.is_private()) release_free_blocks(pool, /*spares_recent=*/true);
  }
}

}  // namespace ascendc::runtime
