// torch's allocators, over the runtime's.
#pragma once

#include <c10/core/Storage.h>

#include "common.h"

namespace ascendc::bridge {

c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();

bool is_pinned(const void* address);

// Keeps the contents, through the launch point, so that a capture sees the move.
void resize_storage(const c10::Storage& storage, size_t bytes);

// Whether a storage owns memory of the device's allocator, and so can be relabelled as an npu one.
bool is_device_memory(const c10::Storage& storage);

// While one exists, this thread's CPU tensors are allocated in the device's memory. That is how a CPU kernel writes
// its results straight into cached, counted npu memory.
class AllocateOnDevice {
 public:
  explicit AllocateOnDevice(c10::Device device);
  AllocateOnDevice(const AllocateOnDevice&) = delete;
  AllocateOnDevice& operator=(const AllocateOnDevice&) = delete;
  ~AllocateOnDevice();

 private:
  int previous_;
};

}  // namespace ascendc::bridge
