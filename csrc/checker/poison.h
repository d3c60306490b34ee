// The pattern that the checker fills new memory with. It reads as a NaN in every float format, and as a rare integer.
// So uninitialised data can be recognised even after it has passed through a C++ variable or a workspace.
#pragma once

#include <cstdint>
#include <cstring>

namespace ascendc::checker {

inline constexpr uint16_t kPoison = 0x7FF5;

inline uint8_t poison_at(const uint8_t* byte) { return reinterpret_cast<uintptr_t>(byte) % 2 ? 0x7F : 0xF5; }

inline void poison(const void* memory, uint64_t bytes) {
  uint8_t* const start = static_cast<uint8_t*>(const_cast<void*>(memory));
  const uint8_t even = poison_at(start), odd = poison_at(start + 1);
  for (uint64_t pair = 0; pair < bytes / 2; ++pair) start[2 * pair] = even, start[2 * pair + 1] = odd;
  if (bytes % 2 != 0) start[bytes - 1] = even;
}

// Calls visit(offset, bytes) for each run of poison too long to be chance: four bytes or more, or all the memory.
template <class Visit>
void for_each_poisoned(const void* memory, uint64_t bytes, Visit visit) {
  const uint8_t* const start = static_cast<const uint8_t*>(memory);
  const auto is_poison = [start](uint64_t offset) { return start[offset] == poison_at(start + offset); };
  for (uint64_t offset = 0; offset < bytes;) {
    const uint8_t* const hit =
        bytes < 4 ? start : static_cast<const uint8_t*>(std::memchr(start + offset, 0x7F, bytes - offset));
    if (hit == nullptr) return;
    uint64_t begin = hit - start, end = begin;
    while (begin > offset && is_poison(begin - 1)) --begin;
    while (end < bytes && is_poison(end)) ++end;
    if (end - begin >= 4 || end - begin == bytes) visit(begin, end - begin);
    offset = bytes < 4 ? bytes : end + 1;
  }
}

// Whether an element could be poison after arithmetic and conversions, which keep a NaN's payload.
inline bool resembles_poison(const void* element, uint32_t bytes, bool is_float) {
  if (bytes < 2) return false;
  uint16_t top;
  std::memcpy(&top, static_cast<const uint8_t*>(element) + bytes - 2, 2);
  if (!is_float) return top == kPoison;
  top &= 0x7FFF;
  constexpr uint16_t kHalfAsFloat = 0x7FFE, kFloatAsHalf = 0x7FAB;
  return top == kPoison || top == kHalfAsFloat || (bytes == 2 && top == kFloatAsHalf);
}

}  // namespace ascendc::checker
