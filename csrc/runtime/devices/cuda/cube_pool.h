// The memory from which a GPU's running cores borrow their L1 and the cube unit's other memories.
#pragma once

#include <algorithm>
#include <mutex>

#include "device.h"

namespace ascendc::runtime::cuda {

inline AscendcCudaCubePool* new_cube_pool(int device) {
  constexpr uint32_t kAlignment = 1024, kReadPastEnd = 32;
  const auto aligned = [](size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; };
  AscendcCudaCubePool pool{};
  pool.slots = std::min<uint32_t>(attribute_of(device, kMultiprocessors), ASCENDC_CUDA_MAX_POOL_SLOTS);
  for (int space = 0; space < ASCENDC_LOCAL_SPACES; ++space) {
    pool.offsets[space] = pool.slot_bytes;
    pool.bytes[space] = settings().chip->cores[ASCENDC_CUBE_CORE].bytes[space];
    pool.slot_bytes += aligned(pool.bytes[space] + kReadPastEnd);
  }
  const size_t bytes = aligned(sizeof(pool)) + pool.slots * pool.slot_bytes;
  void* const memory = Device::instance().map(device, bytes, /*is_large=*/true);
  if (memory == nullptr) {
    fail(ASCENDC_OUT_OF_MEMORY, "NPU out of memory: the cube cores' L1 and L0 need ", bytes >> 20,
         " MiB. Call torch.npu.empty_cache().");
  }
  pool.first_slot = static_cast<uint8_t*>(memory) + aligned(sizeof(pool));
  check(driver().cuMemcpyAsync(memory, &pool, sizeof(pool), private_stream(device)), "A copy");
  check(driver().cuStreamSynchronize(private_stream(device)), "A copy");
  return static_cast<AscendcCudaCubePool*>(memory);
}

// Made on first use. It lasts as long as the process, since every stream and graph shares it.
inline AscendcCudaCubePool* cube_pool(int device) {
  static std::mutex mutex;
  static AscendcCudaCubePool* pools[kMaxDevices];
  const std::lock_guard lock(mutex);
  return pools[device] != nullptr ? pools[device] : pools[device] = new_cube_pool(device);
}

}  // namespace ascendc::runtime::cuda
