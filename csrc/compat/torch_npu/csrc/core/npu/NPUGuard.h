// torch_npu's device guards, over c10's.
#pragma once

#include <c10/core/DeviceGuard.h>

#include "NPUFunctions.h"
#include "NPUStream.h"

namespace c10_npu {

struct NPUGuard : c10::DeviceGuard {
  using DeviceGuard::DeviceGuard;
  explicit NPUGuard(c10::DeviceIndex device) : DeviceGuard(c10::Device(c10::DeviceType::PrivateUse1, device)) {}
};

struct OptionalNPUGuard : c10::OptionalDeviceGuard {
  using OptionalDeviceGuard::OptionalDeviceGuard;
  OptionalNPUGuard() = default;
  explicit OptionalNPUGuard(c10::DeviceIndex device)
      : OptionalDeviceGuard(c10::Device(c10::DeviceType::PrivateUse1, device)) {}
};

}  // namespace c10_npu
