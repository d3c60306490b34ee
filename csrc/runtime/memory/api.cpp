// The C functions for memory, over the allocator.
#include "error.h"
#include "graph/capture.h"

using namespace ascendc::runtime;

namespace {

AscendcPoolId pool_for(const Stream& stream) {
  if (stream.capture_id == 0) return kDefaultPool;
  const auto [lock, recording] = lock_recording(stream);
  return recording ? recording->pool : kDefaultPool;
}

template <class Action>
AscendcStatus with_stats(int device, Action action) {
  return guarded([&] {
    if (device != ASCENDC_PINNED_HOST) check_device(device);
    Allocator::instance().with_stats(device, action);
  });
}

template <class Visit>
void for_each_counter(AscendcMemoryStats& stats, Visit visit) {
  for (auto* counters : {&stats.allocations, &stats.allocated_bytes, &stats.requested_bytes, &stats.active,
                         &stats.active_bytes, &stats.segments, &stats.reserved_bytes}) {
    for (AscendcCounter& counter : *counters) visit(counter);
  }
}

}  // namespace

AscendcStatus ascendc_allocate(int device, size_t bytes, void** address) {
  return guarded([&] {
    const AscendcPoolId pool = device == ASCENDC_PINNED_HOST ? kDefaultPool : pool_for(current_stream(device));
    // The gap lets an observer tell an address just past one tensor from the start of the next.
    *address = Allocator::instance().allocate(device, pool, bytes, /*gap=*/has_observers() ? 32 : 0);
    for_each_observer([&](Observer& observer) {
      if (const auto live = Allocator::instance().find(*address)) observer.on_allocate(*live, pool.own || pool.shared);
    });
  });
}

int ascendc_free(void* address) {
  guarded([] { Device::instance().wait_before_reuse(); });
  for_each_observer([&](Observer& observer) {
    if (const auto live = Allocator::instance().find(address); live && live->address == address)
      observer.on_free(*live);
  });
  return Allocator::instance().free(address);
}

int ascendc_find_allocation(const void* address, AscendcAllocation* allocation) {
  auto found = Allocator::instance().find(address);
  if (!found) found = Device::instance().find_foreign_allocation(address);
  if (found) *allocation = *found;
  return found.has_value();
}

AscendcOwner ascendc_owner_of(const AscendcOperand* operand) {
  if (operand->copy_to != ASCENDC_NOT_COPIED || operand->address == nullptr) return ASCENDC_OWNER_LAUNCH;
  Allocator& allocator = Allocator::instance();
  if (allocator.is_in_graph_pool(operand->address)) return ASCENDC_OWNER_POOL;
  if (allocator.find(operand->address, operand->generation)) return ASCENDC_OWNER_TENSOR;
  return allocator.is_mapped(operand->address, 0) ? ASCENDC_OWNER_FREED : ASCENDC_OWNER_TENSOR;
}

void ascendc_empty_cache() { Allocator::instance().empty_cache(); }

AscendcStatus ascendc_memory_stats(int device, AscendcMemoryStats* result) {
  return with_stats(device, [&](AscendcMemoryStats stats) {
    stats.size = read_sized(result, offsetof(AscendcMemoryStats, allocations)).size;
    std::memcpy(result, &stats, stats.size);
  });
}

AscendcStatus ascendc_reset_peak_memory_stats(int device) {
  return with_stats(device, [](AscendcMemoryStats& stats) {
    for_each_counter(stats, [](AscendcCounter& counter) { counter.peak = counter.current; });
  });
}

AscendcStatus ascendc_reset_accumulated_memory_stats(int device) {
  return with_stats(device, [](AscendcMemoryStats& stats) {
    for_each_counter(stats, [](AscendcCounter& counter) { counter.allocated = counter.freed = 0; });
    stats.out_of_memory_count = 0;
  });
}

void ascendc_memory_info(uint64_t* free_bytes, uint64_t* total_bytes) {
  std::tie(*free_bytes, *total_bytes) = Allocator::instance().free_and_total_bytes();
}
