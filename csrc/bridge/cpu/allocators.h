// torch's allocators for the CPU backing, implemented by the runtime's allocator.
#pragma once

#include <utility>

#include "backing.h"

namespace ascendc::bridge::cpu {

inline void free_block(void* address) {
  if (address != nullptr) ascendc_free(address);
}

inline c10::DataPtr allocate_block(int device, size_t bytes, c10::Device label) {
  void* const address = output_of<void*>(ascendc_allocate, device, bytes);
  return {address, address, &free_block, label};
}

template <class Stat>
void fill_stat(Stat& stat, const AscendcCounter& counter) {
  stat.current = counter.current;
  stat.peak = counter.peak;
  stat.allocated = counter.allocated;
  stat.freed = counter.freed;
}

inline AscendcMemoryStats stats_of(int device) {
  AscendcMemoryStats stats{sizeof(stats)};
  check(ascendc_memory_stats(device, &stats));
  return stats;
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Device device = npu_device(-1);
    return allocate_block(device.index(), bytes, device);
  }

  c10::DeleterFnPtr raw_deleter() const override { return &free_block; }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    check(ascendc_launch_copy(current_stream(npu_device(-1)), target, source, bytes));
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override { ascendc_empty_cache(); }
  // No work outlasts its launch, so this matters only to observers.
  void recordStream(const c10::DataPtr& memory, c10::Stream stream) override {
    if (stream.device().is_privateuseone()) check(ascendc_record_stream(to_runtime(stream), memory.get()));
  }

  void resetPeakStats(c10::DeviceIndex device) override { check(ascendc_reset_peak_memory_stats(device)); }

  void resetAccumulatedStats(c10::DeviceIndex device) override {
    check(ascendc_reset_accumulated_memory_stats(device));
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    const AscendcMemoryStats ours = stats_of(device);
    c10::CachingDeviceAllocator::DeviceStats stats;
    for (size_t kind = 0; kind < std::size(ours.allocations); ++kind) {
      fill_stat(stats.allocation[kind], ours.allocations[kind]);
      fill_stat(stats.allocated_bytes[kind], ours.allocated_bytes[kind]);
      fill_stat(stats.requested_bytes[kind], ours.requested_bytes[kind]);
      fill_stat(stats.active[kind], ours.active[kind]);
      fill_stat(stats.active_bytes[kind], ours.active_bytes[kind]);
      fill_stat(stats.segment[kind], ours.segments[kind]);
      fill_stat(stats.reserved_bytes[kind], ours.reserved_bytes[kind]);
    }
    stats.num_ooms = ours.out_of_memory_count;
    stats.num_device_alloc = ours.segments[0].allocated;
    stats.num_device_free = ours.segments[0].freed;
    return stats;
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex) override {
    uint64_t free_bytes = 0, total_bytes = 0;
    ascendc_memory_info(&free_bytes, &total_bytes);
    return {free_bytes, total_bytes};
  }
};

class PinnedAllocator final : public at::HostAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override { return allocate_block(ASCENDC_PINNED_HOST, bytes, c10::kCPU); }
  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }
  bool record_event(void* address, void*, c10::Stream) override { return backing().is_pinned(address); }
  void empty_cache() override { ascendc_empty_cache(); }
  void reset_peak_stats() override { check(ascendc_reset_peak_memory_stats(ASCENDC_PINNED_HOST)); }
  void reset_accumulated_stats() override { check(ascendc_reset_accumulated_memory_stats(ASCENDC_PINNED_HOST)); }

  at::HostStats get_stats() override {
    const AscendcMemoryStats ours = stats_of(ASCENDC_PINNED_HOST);
    at::HostStats stats;
    fill_stat(stats.active_requests, ours.allocations[0]);
    fill_stat(stats.active_bytes, ours.allocated_bytes[0]);
    fill_stat(stats.allocations, ours.segments[0]);
    fill_stat(stats.allocated_bytes, ours.reserved_bytes[0]);
    return stats;
  }
};

// While this exists, the thread's CPU tensors are allocated in the device's memory. A CPU kernel therefore writes its
// results straight into npu memory, which is cached and counted.
class AllocateOnDevice {
 public:
  static constexpr int kNone = -1;
  static inline thread_local int current = kNone;

  explicit AllocateOnDevice(c10::Device device) : previous_(std::exchange(current, device.index())) {}
  AllocateOnDevice(const AllocateOnDevice&) = delete;
  ~AllocateOnDevice() { current = previous_; }

 private:
  const int previous_;
};

// Replaces torch's CPU allocator to implement AllocateOnDevice, and otherwise forwards to the original.
class RoutingAllocator final : public c10::Allocator {
 public:
  static inline c10::Allocator* original = nullptr;

  c10::DataPtr allocate(size_t bytes) override {
    const int device = AllocateOnDevice::current;
    return device == AllocateOnDevice::kNone ? original->allocate(bytes) : allocate_block(device, bytes, c10::kCPU);
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* address) {
      if (!ascendc_free(address)) original->raw_deallocate(address);
    };
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }
};

}  // namespace ascendc::bridge::cpu
