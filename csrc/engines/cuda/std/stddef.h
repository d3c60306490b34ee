#pragma once

namespace std {
using ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);
}  // namespace std
