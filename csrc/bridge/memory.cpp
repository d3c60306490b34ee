#include "memory.h"

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>

#include <utility>

#include "backing.h"
#include "cuda_backing.h"

namespace ascendc::bridge {
namespace {

constexpr int kNoDevice = -1;
thread_local int device_for_cpu_tensors = kNoDevice;

void free_block(void* address) {
  if (address != nullptr) ascendc_free(address);
}

c10::DataPtr allocate_block(int device, size_t bytes, c10::Device label) {
  void* address = nullptr;
  check(ascendc_allocate(device, bytes, &address));
  return {address, address, &free_block, label};
}

template <class Stat>
void fill_stat(Stat& stat, const AscendcCounter& counter) {
  stat.current = counter.current;
  stat.peak = counter.peak;
  stat.allocated = counter.allocated;
  stat.freed = counter.freed;
}

AscendcMemoryStats stats_of(int device) {
  AscendcMemoryStats stats;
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
  void recordStream(const c10::DataPtr&, c10::Stream) override {}  // No work outlasts its launch.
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
  bool record_event(void* address, void*, c10::Stream) override { return is_pinned(address); }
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

// Stands in front of torch's CPU allocator, and passes everything on to it outside AllocateOnDevice.
class CpuRouter final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const int device = device_for_cpu_tensors;
    return device == kNoDevice ? plain->allocate(bytes) : allocate_block(device, bytes, c10::kCPU);
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* address) {
      if (!ascendc_free(address)) plain->raw_deallocate(address);
    };
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

  static inline c10::Allocator* plain = nullptr;
};

[[maybe_unused]] const bool allocators_registered = [] {
  c10::SetAllocator(kNpu, device_allocator());
  at::setHostAllocator(kNpu, static_cast<at::HostAllocator*>(pinned_allocator()));
  if (is_on_cuda()) return true;
  CpuRouter::plain = c10::GetCPUAllocator();
  c10::SetCPUAllocator(new CpuRouter(), /*priority=*/UINT8_MAX);
  return true;
}();

}  // namespace

// The allocators are never destroyed, since tensors are freed during exit.
c10::Allocator* device_allocator() {
  static c10::Allocator* const allocator = is_on_cuda() ? over_cuda::allocator() : new DeviceAllocator();
  return allocator;
}

c10::Allocator* pinned_allocator() {
  static c10::Allocator* const allocator = is_on_cuda() ? at::getHostAllocator(c10::kCUDA) : new PinnedAllocator();
  return allocator;
}

bool is_pinned(const void* address) {
  AscendcAllocation allocation;
  if (!is_on_cuda() && ascendc_find_allocation(address, &allocation)) return allocation.device == ASCENDC_PINNED_HOST;
  // Where there is a GPU, torch's factories take pinned memory from CUDA, whatever the accelerator is.
  const at::CUDAHooksInterface& cuda = at::detail::getCUDAHooks();
  return cuda.hasCUDA() && cuda.isPinnedPtr(address);
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::Device device = storage.device();
  const c10::DeviceGuard guard(device);
  c10::DataPtr moved = device_allocator()->allocate(bytes);
  const size_t kept = storage.data() == nullptr ? 0 : std::min(bytes, storage.nbytes());
  check(ascendc_launch_copy(current_stream(device), moved.get(), storage.data(), kept));
  storage.set_data_ptr(std::move(moved));
  storage.set_nbytes(bytes);
}

bool is_device_memory(const c10::Storage& storage) {
  if (is_on_cuda()) return storage.data_ptr().get_deleter() == device_allocator()->raw_deleter();
  return storage.data_ptr().get_deleter() == &free_block && storage.allocator() != pinned_allocator();
}

AllocateOnDevice::AllocateOnDevice(c10::Device device)
    : previous_(std::exchange(device_for_cpu_tensors, device.index())) {}

AllocateOnDevice::~AllocateOnDevice() { device_for_cpu_tensors = previous_; }

}  // namespace ascendc::bridge
