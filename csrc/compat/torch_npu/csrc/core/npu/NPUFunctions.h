// torch_npu's functions for counting and selecting devices.
#pragma once

#include <acl/acl.h>
#include <ascendc/launch_error.h>
#include <c10/core/Device.h>

namespace c10_npu {

inline c10::DeviceIndex device_count() { return static_cast<c10::DeviceIndex>(ascendc_device_count()); }
inline c10::DeviceIndex current_device() { return static_cast<c10::DeviceIndex>(ascendc_current_device()); }
inline void set_device(c10::DeviceIndex device) { ascendc::throw_if_failed(ascendc_set_device(device)); }
inline aclError GetDevice(int32_t* device) { return aclrtGetDevice(device); }

}  // namespace c10_npu
