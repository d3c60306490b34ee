// The header of torch_npu's Python module. Bindings include it for the devices and streams that it brings.
#pragma once

#include "../core/npu/DeviceUtils.h"
#include "../core/npu/NPUException.h"
#include "../core/npu/NPUGuard.h"
