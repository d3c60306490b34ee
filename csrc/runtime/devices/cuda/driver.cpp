#include "driver.h"

#include <dlfcn.h>

#include <mutex>

#include "error.h"
#include "settings.h"

namespace ascendc::runtime::cuda {
namespace {

constexpr const char* kRemedy = " Use a machine with an NVIDIA GPU, or set ASCENDC_ENGINE=host.";

Driver load_driver() {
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

Handle context_of(int device) {
  static std::once_flag retained[kMaxDevices];
  static Handle contexts[kMaxDevices];
  std::call_once(retained[device],
                 [=] { check(driver().cuDevicePrimaryCtxRetain(&contexts[device], device), "Opening the GPU"); });
  return contexts[device];
}

}  // namespace

const Driver& driver() {
  static const Driver loaded = load_driver();
  return loaded;
}

void check(int result, const char* action) {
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

int attribute_of(int device, int attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device), "A query");
  return value;
}

Context::Context(int device) : own_(context_of(device)) {
  driver().cuCtxGetCurrent(&previous_);
  if (previous_ != own_) driver().cuCtxSetCurrent(own_);
  driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
}

Context::~Context() {
  driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  if (previous_ != own_ && previous_ != nullptr) driver().cuCtxSetCurrent(previous_);
}

}  // namespace ascendc::runtime::cuda
