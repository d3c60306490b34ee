#include "allocator.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "devices/device.h"
#include "error.h"

namespace ascendc::runtime {

void Allocator::count(AscendcCounter (&counters)[3], bool is_small, int64_t change) {
  for (AscendcCounter* counter : {&counters[0], &counters[is_small ? 1 : 2]}) {
    counter->current += change;
    counter->peak = std::max(counter->peak, counter->current);
    (change > 0 ? counter->allocated : counter->freed) += std::abs(change);
  }
}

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

  // A result read before the first replay should show as NaN, not as a plausible zero.
  char*& untouched = block.segment->untouched;
  if (char* end = address + block.bytes; pool.is_private() && end > untouched && Device::instance().uses_host_memory) {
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

std::optional<AscendcAllocation> Allocator::find(const void* address, uint64_t generation) {
  const std::lock_guard lock(mutex_);
  const auto found = block_holding(address);
  if (found == blocks_.end() || found->second.state != State::kLive) return std::nullopt;
  const auto& [start, block] = *found;
  if (generation != kAnyGeneration && generation != block.generation) return std::nullopt;
  return AscendcAllocation{start, block.requested, block.generation, block.segment->pool->device()};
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
  for (auto next = block_holding(address); next != blocks_.end() && next->first < end; ++next) {
    const auto& [start, block] = *next;
    if (block.state != State::kLive || start + block.requested <= address) continue;
    found.push_back({start, block.requested, block.generation, block.segment->pool->device()});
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
