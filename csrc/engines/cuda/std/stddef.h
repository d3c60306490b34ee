// NVRTC has size_t and ptrdiff_t built in, but not in namespace std.
#pragma once

namespace std {
using ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);
}  // namespace std
