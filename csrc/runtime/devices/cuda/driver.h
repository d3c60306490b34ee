// The part of CUDA's driver API that the runtime uses. The driver is loaded at run time, so that one build serves every
// engine.
#pragma once

#include <dlfcn.h>

#include <mutex>
#include <optional>

#include "error.h"
#include "settings.h"

namespace ascendc::runtime::cuda {

using Handle = void*;  // Of a context, a stream, an event, a graph, a module or a function.

// Each returns 0, or an error code.
#define ASCENDC_DRIVER_CALLS(CALL)                                                                                     \
  CALL(cuInit, , unsigned)                                                                                             \
  CALL(cuGetErrorString, , int, const char**)                                                                          \
  CALL(cuDeviceGetCount, , int*)                                                                                       \
  CALL(cuDeviceGetAttribute, , int*, int, int)                                                                         \
  CALL(cuDevicePrimaryCtxRetain, , Handle*, int)                                                                       \
  CALL(cuCtxGetCurrent, , Handle*)                                                                                     \
  CALL(cuCtxSetCurrent, , Handle)                                                                                      \
  CALL(cuCtxSynchronize, )                                                                                             \
  CALL(cuThreadExchangeStreamCaptureMode, , int*)                                                                      \
  CALL(cuStreamCreate, , Handle*, unsigned)                                                                            \
  CALL(cuStreamQuery, , Handle)                                                                                        \
  CALL(cuStreamSynchronize, , Handle)                                                                                  \
  CALL(cuStreamWaitEvent, , Handle, Handle, unsigned)                                                                  \
  CALL(cuStreamBeginCapture, _v2, Handle, int)                                                                         \
  CALL(cuStreamEndCapture, , Handle, Handle*)                                                                          \
  CALL(cuGraphInstantiateWithFlags, , Handle*, Handle, unsigned long long)                                             \
  CALL(cuGraphLaunch, , Handle, Handle)                                                                                \
  CALL(cuGraphDestroy, , Handle)                                                                                       \
  CALL(cuGraphExecDestroy, , Handle)                                                                                   \
  CALL(cuEventCreate, , Handle*, unsigned)                                                                             \
  CALL(cuEventDestroy, _v2, Handle)                                                                                    \
  CALL(cuEventRecord, , Handle, Handle)                                                                                \
  CALL(cuEventQuery, , Handle)                                                                                         \
  CALL(cuEventElapsedTime, , float*, Handle, Handle)                                                                   \
  CALL(cuMemAlloc, _v2, void**, size_t)                                                                                \
  CALL(cuMemFree, _v2, void*)                                                                                          \
  CALL(cuMemHostAlloc, , void**, size_t, unsigned)                                                                     \
  CALL(cuMemFreeHost, , void*)                                                                                         \
  CALL(cuMemcpyAsync, , void*, const void*, size_t, Handle)                                                            \
  CALL(cuMemsetD8Async, , void*, unsigned char, size_t, Handle)                                                        \
  CALL(cuPointerGetAttributes, , unsigned, const int*, void* const*, const void*)                                      \
  CALL(cuModuleLoadData, , Handle*, const void*)                                                                       \
  CALL(cuModuleGetFunction, , Handle*, Handle, const char*)                                                            \
  CALL(cuModuleGetGlobal, _v2, void**, size_t*, Handle, const char*)                                                   \
  CALL(cuFuncGetAttribute, , int*, int, Handle)                                                                        \
  CALL(cuFuncSetAttribute, , Handle, int, int)                                                                         \
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, , int*, Handle, int, size_t)                                       \
  CALL(cuLaunchKernel, , Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, \
       void**)                                                                                                         \
  CALL(cuLaunchCooperativeKernel, , Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
       Handle, void**)

struct Driver {
#define ASCENDC_MEMBER(name, suffix, ...) int (*name)(__VA_ARGS__);
  ASCENDC_DRIVER_CALLS(ASCENDC_MEMBER)
#undef ASCENDC_MEMBER
};

inline constexpr int kNotReady = 600;

// Fails, with the remedy, if there is no driver or no GPU.
inline Driver load_driver() {
  constexpr const char* kRemedy = " Use a machine with an NVIDIA GPU, or set ASCENDC_ENGINE=host.";
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail(ASCENDC_ERROR, "The cuda engine found no NVIDIA driver (libcuda.so.1).", kRemedy);
  Driver found{};
#define ASCENDC_FIND(name, suffix, ...)                                               \
  found.name = reinterpret_cast<decltype(found.name)>(dlsym(library, #name #suffix)); \
  if (found.name == nullptr) fail(ASCENDC_ERROR, "The NVIDIA driver has no " #name ". Upgrade it.");
  ASCENDC_DRIVER_CALLS(ASCENDC_FIND)
#undef ASCENDC_FIND
  int count = 0;
  if (found.cuInit(0) != 0 || found.cuDeviceGetCount(&count) != 0 || count == 0) {
    fail(ASCENDC_ERROR, "The cuda engine found no GPU.", kRemedy);
  }
  if (count < settings().device_count) {
    fail(ASCENDC_ERROR, "ASCENDC_DEVICE_COUNT asks for ", settings().device_count, " devices, but there are ", count,
         " GPU(s). Lower it.");
  }
  return found;
}

inline const Driver& driver() {
  static const Driver loaded = load_driver();
  return loaded;
}

// Fails unless the result is 0.
inline void check(int result, const char* action) {
  if (result == 0) return;
  const char* description = "an unknown error";
  driver().cuGetErrorString(result, &description);
  constexpr int kOutOfMemory = 2, kIllegalAddress = 700, kFirstTrap = 710, kLastTrap = 719;
  if (result == kIllegalAddress || (result >= kFirstTrap && result <= kLastTrap)) {
    fail(ASCENDC_KERNEL_ERROR, "A kernel has crashed on the GPU (", description,
         "), which this process can no longer use. To find it, set ASCEND_LAUNCH_BLOCKING=1, or run with "
         "ASCENDC_ENGINE=host ASCENDC_CHECK=1.");
  }
  fail(result == kOutOfMemory ? ASCENDC_OUT_OF_MEMORY : ASCENDC_ERROR, action, " failed on the GPU: ", description,
       ".");
}

inline constexpr int kMultiprocessors = 16, kLargestSharedMemory = 97;  // Attributes of a device.

inline int attribute_of(int device, int attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device), "A query");
  return value;
}

// The CUDA allocation that holds an address, whoever made it.
inline std::optional<AscendcAllocation> find_mapping(const void* address) {
  constexpr int kMemoryType = 2, kDeviceOrdinal = 9, kRangeStart = 11, kRangeSize = 12, kOnHost = 1;
  constexpr int kAsked[] = {kMemoryType, kDeviceOrdinal, kRangeStart, kRangeSize};
  unsigned type = 0;
  AscendcAllocation found{};
  void* const answers[] = {&type, &found.device, &found.address, &found.bytes};
  if (driver().cuPointerGetAttributes(4, kAsked, answers, address) != 0 || type == 0) return std::nullopt;
  if (type == kOnHost) found.device = ASCENDC_PINNED_HOST;
  return found;
}

// While this object lives, the device's context is current, and the thread may allocate and wait beside a capture.
class Context {
 public:
  explicit Context(int device) : own_(context_of(device)) {
    driver().cuCtxGetCurrent(&previous_);
    if (previous_ != own_) driver().cuCtxSetCurrent(own_);
    driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  }

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  ~Context() {
    driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
    if (previous_ != own_ && previous_ != nullptr) driver().cuCtxSetCurrent(previous_);
  }

 private:
  static Handle context_of(int device) {
    static std::once_flag retained[kMaxDevices];
    static Handle contexts[kMaxDevices];
    std::call_once(retained[device],
                   [=] { check(driver().cuDevicePrimaryCtxRetain(&contexts[device], device), "Opening the GPU"); });
    return contexts[device];
  }

  Handle previous_ = nullptr, own_;
  int capture_mode_ = 2;  // CUDA's relaxed mode, which is swapped with the thread's own.
};

}  // namespace ascendc::runtime::cuda
