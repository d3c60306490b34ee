// The part of CUDA's driver API that the runtime uses. The driver is loaded at run time, so that one build serves every
// engine.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ascendc::runtime::cuda {

using Handle = void*;  // Of a context, a stream, an event, a module or a function.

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
const Driver& driver();

// Fails unless the result is 0.
void check(int result, const char* action);

int attribute_of(int device, int attribute);

// While this object lives, the device's context is current, and the thread may allocate and wait beside a capture.
class Context {
 public:
  explicit Context(int device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

 private:
  Handle previous_ = nullptr, own_;
  int capture_mode_ = 2;  // CUDA's relaxed mode, which is swapped with the thread's own.
};

}  // namespace ascendc::runtime::cuda
