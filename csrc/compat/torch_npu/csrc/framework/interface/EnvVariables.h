// torch_npu's settings, as bindings read them. Here no op is compiled for its shapes, and no tensor has a tiled format.
#pragma once

namespace at_npu::native::env {

inline bool CheckJitDisable() { return true; }
inline bool CheckForbidInternalFormat() { return true; }

}  // namespace at_npu::native::env
