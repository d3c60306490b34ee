// The C functions for memory, over the allocator.
#include "error.h"
#include "graph/capture.h"

using namespace ascendc::runtime;

namespace {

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
    if (AscendcAllocation allocation; has_observers() && Allocator::instance().find(*address, allocation)) {
      for_each_observer(
          [&](Observer& observer) { observer.on_allocate(allocation, pool.own != 0 || pool.shared != 0); });
    }
  });
}

int ascendc_free(void* address) {
  guarded([] { Device::instance().wait_before_reuse(); });
  if (AscendcAllocation live; has_observers() && Allocator::instance().find(address, live) && live.address == address) {
    for_each_observer([&](Observer& observer) { observer.on_free(live); });
  }
  return Allocator::instance().free(address);
}

int ascendc_find_allocation(const void* address, AscendcAllocation* allocation) {
  if (Allocator::instance().find(address, *allocation)) return 1;
  const auto foreign = Device::instance().find_foreign_allocation(address);
  if (foreign) *allocation = *foreign;
  return foreign.has_value();
}

AscendcOwner ascendc_owner_of(const AscendcOperand* operand) {
  if (operand->copy_to != ASCENDC_NOT_COPIED || operand->address == nullptr) return ASCENDC_OWNER_LAUNCH;
  Allocator& allocator = Allocator::instance();
  if (allocator.is_in_graph_pool(operand->address)) return ASCENDC_OWNER_POOL;
  AscendcAllocation live;
  const bool is_same = allocator.find(operand->address, live) && live.generation == operand->generation;
  return is_same || !allocator.is_mapped(operand->address, 0) ? ASCENDC_OWNER_TENSOR : ASCENDC_OWNER_FREED;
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
