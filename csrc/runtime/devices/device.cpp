// The one place that picks a Device.
#include "device.h"

#include "cuda/device.h"
#include "error.h"
#include "host/device.h"
#include "settings.h"

using namespace ascendc::runtime;

namespace {

host::HostDevice host_device;

}  // namespace

std::atomic<Device*> Device::instance_{&host_device};

// The host has two, so that code for several devices can be tried anywhere.
int ascendc::runtime::fewest_default_devices() { return environment("ASCENDC_ENGINE") == "cuda" ? 1 : 2; }

AscendcStatus ascendc_use_cuda(AscendcCudaCompiler compiler) {
  return guarded([&] { Device::select(cuda::open_device(compiler)); });
}

int ascendc_uses_cuda() { return &Device::instance() != &host_device; }
