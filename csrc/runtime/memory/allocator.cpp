#include "memory/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "devices/cuda/device.h"
#include "error.h"
#include "graph/capture.h"

namespace ascendc::runtime {
namespace {

// The sizes of torch's CUDA allocator, which torch_npu shares, so that statistics read as they do on a card.
constexpr size_t kBlockUnit = 512;
constexpr size_t kMiB = 1 << 20;
constexpr size_t kLargestSmallBlock = kMiB;
constexpr size_t kSegmentUnit = Pages::kBytes;
constexpr size_t kSharedSegment = 20 * kMiB;
constexpr size_t kOwnSegmentFrom = 10 * kMiB;
// Kernels round their reads up to whole vectors, so a little past the last block has to be readable.
constexpr size_t kSlack = 4096;
// A graph's pool can give nothing back, since replays go on using what its tensors have freed. So its segments have
// this many times the addresses that they need, and a larger capture lies over the memory of the smaller ones.
constexpr size_t kGraphSegmentGrowth = 64;
// A cached page goes back to the system once it has lain unused while this many times the reserved bytes were
// allocated. Faulting it in again is then a small part of the work in between, whatever a program's scale.
constexpr size_t kAgingPeriod = 32;
constexpr size_t kLeastWorkOfAnAllocation = 64 << 10;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

size_t segment_bytes_for(size_t block_bytes) {
  if (block_bytes <= kLargestSmallBlock) return kSegmentUnit;
  return block_bytes < kOwnSegmentFrom ? kSharedSegment : round_up(block_bytes, kSegmentUnit);
}

void* map_ram(size_t bytes, [[maybe_unused]] bool wants_huge_pages) {
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  if (wants_huge_pages) madvise(mapping, bytes, MADV_HUGEPAGE);
#endif
  return mapping;
}

void count(AscendcCounter (&counters)[3], bool is_small, int64_t change) {
  for (AscendcCounter* counter : {&counters[0], &counters[is_small ? 1 : 2]}) {
    counter->current += change;
    counter->peak = std::max(counter->peak, counter->current);
    (change > 0 ? counter->allocated : counter->freed) += std::abs(change);
  }
}

template <class Visit>
void for_each_counter(AscendcMemoryStats& stats, Visit visit) {
  for (auto* counters : {&stats.allocations, &stats.allocated_bytes, &stats.requested_bytes, &stats.active,
                         &stats.active_bytes, &stats.segments, &stats.reserved_bytes}) {
    for (AscendcCounter& counter : *counters) visit(counter);
  }
}

}  // namespace

Allocator& Allocator::instance() {
  static Allocator* const allocator = new Allocator();  // Never destroyed: tensors are freed during exit.
  return *allocator;
}

Allocator::Allocator() : capacity_bytes_(static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE)) {
  const auto unlock = [] { instance().mutex_.unlock(); };
  pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
}

void* Allocator::allocate(int device, AscendcPoolId pool_id, size_t requested, size_t gap) {
  if (requested == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  AscendcMemoryStats& stats = stats_of(device);
  const size_t bytes = round_up(std::min(requested, capacity_bytes_ + 1) + gap, kBlockUnit);
  const bool is_small = bytes <= kLargestSmallBlock;
  Blocks::iterator found = take_block(pool_for(device, pool_id), bytes);
  if (found == blocks_.end()) {
    release_unused(/*cached_too=*/true);
    found = take_block(pool_for(device, pool_id), bytes);
  }
  if (found == blocks_.end()) {
    ++stats.out_of_memory_count;
    fail(ASCENDC_OUT_OF_MEMORY, "NPU out of memory. Tried to allocate ", round_up(requested / 1024, 1024) / 1024,
         " MiB with ", reserved_bytes_ / kMiB, " of ", capacity_bytes_ / kMiB,
         " MiB reserved. npu tensors live in host RAM: free tensors and graphs, or use smaller shapes.");
  }

  auto& [address, block] = *found;
  Pool& pool = *block.segment->pool;
  block.state = State::kLive;
  block.requested = requested;
  block.generation = ++generation_;
  pool.active_bytes += block.bytes;
  pool.peak_bytes = std::max(pool.peak_bytes, pool.active_bytes);

  // A result read before the first replay shall show as NaN, not as a plausible zero.
  char*& untouched = block.segment->untouched;
  if (char* end = address + block.bytes; pool.is_private() && end > untouched && !cuda::is_on()) {
    std::memset(untouched, 0xFF, end - untouched);
    untouched = end;
  }

  count(stats.allocations, is_small, 1);
  count(stats.active, is_small, 1);
  count(stats.allocated_bytes, is_small, block.bytes);
  count(stats.active_bytes, is_small, block.bytes);
  count(stats.requested_bytes, is_small, requested);
  age_caches(bytes);
  return address;
}

bool Allocator::free(void* address) {
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.find(static_cast<char*>(address));
  if (found == blocks_.end() || found->second.state != State::kLive) return false;
  Block& block = found->second;
  Segment& segment = *block.segment;
  AscendcMemoryStats& stats = stats_of(segment.pool->device());
  count(stats.allocations, segment.is_small, -1);
  count(stats.allocated_bytes, segment.is_small, -static_cast<int64_t>(block.bytes));
  count(stats.requested_bytes, segment.is_small, -static_cast<int64_t>(block.requested));
  if (block.leases > 0) {
    block.state = State::kLeasedOnly;
    return true;
  }
  const auto merged = recycle(found);
  if (Pool& pool = *segment.pool; pool.is_abandoned()) {
    release(merged);
    if (pool.segments == 0) pools_.erase(PoolKey(pool.key));
  }
  return true;
}

bool Allocator::find(const void* address, AscendcAllocation& allocation) {
  const std::lock_guard lock(mutex_);
  const auto found = block_holding(address);
  if (found == blocks_.end() || found->second.state != State::kLive) return false;
  const Block& block = found->second;
  allocation = {found->first, block.requested, block.generation, block.segment->pool->device()};
  return true;
}

bool Allocator::is_mapped(const void* address, size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto next = segments_.upper_bound(static_cast<char*>(const_cast<void*>(address)));
  if (next == segments_.begin()) return false;
  const Segment& segment = std::prev(next)->second;
  const size_t offset = static_cast<const char*>(address) - segment.base;
  const size_t mapped = segment.bytes + kSlack;
  return offset < mapped && bytes <= mapped - offset;
}

std::vector<AscendcAllocation> Allocator::find_all(const void* address, size_t bytes) {
  const std::lock_guard lock(mutex_);
  std::vector<AscendcAllocation> found;
  const char* const end = static_cast<const char*>(address) + bytes;
  for (auto it = block_holding(address); it != blocks_.end() && it->first < end; ++it) {
    const Block& block = it->second;
    if (block.state != State::kLive || it->first + block.requested <= address) continue;
    found.push_back({it->first, block.requested, block.generation, block.segment->pool->device()});
  }
  return found;
}

bool Allocator::is_in_graph_pool(const void* address) {
  const std::lock_guard lock(mutex_);
  const auto found = block_holding(address);
  return found != blocks_.end() && found->second.segment->pool->is_private() &&
         !found->second.segment->pool->is_abandoned();
}

bool Allocator::is_pinned(const void* address) {
  const std::lock_guard lock(mutex_);
  const auto found = block_holding(address);
  return found != blocks_.end() && found->second.segment->pool->device() == ASCENDC_PINNED_HOST;
}

uint64_t Allocator::next_generation() {
  const std::lock_guard lock(mutex_);
  return generation_ + 1;
}

void Allocator::empty_cache() {
  const std::lock_guard lock(mutex_);
  release_unused(/*cached_too=*/true);
}

AscendcMemoryStats Allocator::stats(int device) {
  const std::lock_guard lock(mutex_);
  return stats_of(device);
}

void Allocator::reset_peak_stats(int device) {
  const std::lock_guard lock(mutex_);
  for_each_counter(stats_of(device), [](AscendcCounter& counter) { counter.peak = counter.current; });
}

void Allocator::reset_accumulated_stats(int device) {
  const std::lock_guard lock(mutex_);
  for_each_counter(stats_of(device), [](AscendcCounter& counter) { counter.allocated = counter.freed = 0; });
  stats_of(device).out_of_memory_count = 0;
}

std::pair<uint64_t, uint64_t> Allocator::free_and_total_bytes() {
  const std::lock_guard lock(mutex_);
  return {capacity_bytes_ - reserved_bytes_, capacity_bytes_};
}

Allocator::Pool& Allocator::pool_for(int device, AscendcPoolId id) {
  const PoolKey key{device, id.own, id.shared};
  return pools_.try_emplace(key, key, &nodes_).first->second;
}

Allocator::Blocks::iterator Allocator::block_holding(const void* address) {
  char* byte = static_cast<char*>(const_cast<void*>(address));
  const auto next = blocks_.upper_bound(byte);
  if (next == blocks_.begin()) return blocks_.end();
  const auto found = std::prev(next);
  return byte < found->first + found->second.bytes ? found : blocks_.end();
}

// Returns a block that is reserved and in no free list, or blocks_.end().
Allocator::Blocks::iterator Allocator::take_block(Pool& pool, size_t bytes) {
  const bool is_small = bytes <= kLargestSmallBlock;
  FreeList& free_list = is_small ? pool.small : pool.large;
  auto fit = free_list.lower_bound({bytes, nullptr});
  if (fit == free_list.end()) {
    // All that is cached is too small, and a tensor that keeps growing would never use it again. Only smaller blocks
    // ever make way for a larger one, so a loop over fixed sizes soon stops coming here.
    const size_t peak = std::max(pool.peak_bytes, pool.active_bytes + bytes);
    const bool is_wasteful = pool.reserved_bytes + bytes > peak + peak / 2;
    const bool would_break_capture = cuda::is_on() && is_any_capture_running();
    if (is_wasteful && !is_small && !pool.is_private() && !would_break_capture) release_free_blocks(pool);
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
  const size_t needed = segment_bytes_for(block_bytes);
  if (needed > capacity_bytes_ - reserved_bytes_) return blocks_.end();
  const bool is_small = block_bytes <= kLargestSmallBlock;
  const bool has_room_to_grow = pool.is_private() && !is_small && !cuda::is_on();
  const size_t largest = round_up(capacity_bytes_, kSegmentUnit);
  const size_t bytes =
      has_room_to_grow ? std::min(kGraphSegmentGrowth * std::max(needed, pool.reserved_bytes), largest) : needed;
  void* mapping = cuda::is_on() ? cuda::map_memory(pool.device(), bytes + kSlack) : map_ram(bytes + kSlack, !is_small);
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

// Returns the free block that this one is now part of.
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

// Gives the system a free block's whole segment if it can, and otherwise its pages.
void Allocator::release(Blocks::iterator block, bool spares_recent) {
  Segment& segment = *block->second.segment;
  const bool is_leased = segment.leases > 0;
  if (block->second.bytes == segment.bytes && !is_leased && !spares_recent) return unmap(segment);
  // One graph may read what another left in a free block of its pool.
  if (cuda::is_on() || (is_leased && segment.pool->is_private())) return;
  const size_t offset = block->first - segment.base, before = segment.pages.reserved_bytes();
  segment.pages.release(segment.base, offset, offset + block->second.bytes, spares_recent);
  count_reserved(segment, -static_cast<int64_t>(before - segment.pages.reserved_bytes()));
}

void Allocator::unmap(Segment& segment) {
  char* const base = segment.base;
  Pool& pool = *segment.pool;
  cuda::is_on() ? cuda::unmap_memory(pool.device(), base) : void(munmap(base, segment.bytes + kSlack));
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
  work_since_aging_ += std::max(allocated_bytes, kLeastWorkOfAnAllocation);
  if (work_since_aging_ < kAgingPeriod * reserved_bytes_) return;
  work_since_aging_ = 0;
  for (auto& [key, pool] : pools_) {
    if (!pool.is_private()) release_free_blocks(pool, /*spares_recent=*/true);
  }
}

Allocator::Lease::Lease(int device, AscendcPoolId pool) {
  Allocator& allocator = instance();
  const std::lock_guard lock(allocator.mutex_);
  pool_ = &allocator.pool_for(device, pool);
  ++pool_->leases;
}

Allocator::Lease::~Lease() {
  Allocator& allocator = instance();
  const std::lock_guard lock(allocator.mutex_);
  for (char* address : blocks_) {
    const auto found = allocator.blocks_.find(address);
    if (--found->second.leases == 0 && found->second.state == State::kLeasedOnly) allocator.recycle(found);
  }
  for (Segment* segment : segments_) --segment->leases;
  --pool_->leases;
  allocator.release_unused(/*cached_too=*/false);
}

uint64_t Allocator::Lease::cover(const void* address) {
  Allocator& allocator = instance();
  const std::lock_guard lock(allocator.mutex_);
  const auto found = allocator.block_holding(address);
  if (found == allocator.blocks_.end()) return 0;
  Block& block = found->second;
  const bool in_use = block.state != State::kFree;
  if (block.segment->pool != pool_) {
    if (segments_.insert(block.segment).second) ++block.segment->leases;
    if (in_use && blocks_.insert(found->first).second) ++block.leases;
  }
  return in_use ? block.generation : 0;
}

}  // namespace ascendc::runtime
