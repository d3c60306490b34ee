// What the generated aclrtlaunch_<entry>.h headers share. Their callers may be built as C++11.
#pragma once

#include <stdint.h>

#include <type_traits>

#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(entry) aclrtlaunch_##entry
#endif

namespace ascendc {

// An argument of the user's own type, which the header cannot name. A struct comes by value or by host pointer.
class ByValue {
 public:
  template <class T, class = typename std::enable_if<std::is_class<T>::value>::type>
  ByValue(const T& value) : address_(&value) {}
  ByValue(const void* value) : address_(value) {}

  template <class T, class = typename std::enable_if<std::is_arithmetic<T>::value || std::is_enum<T>::value>::type>
  ByValue(T number) : number_(static_cast<long double>(number)) {}

#if __cplusplus >= 201703L
  template <class T>
  T as() const {
    if constexpr (std::is_pointer<T>::value) {
      return static_cast<T>(const_cast<void*>(address_));
    } else if constexpr (std::is_enum<T>::value) {
      return static_cast<T>(static_cast<int64_t>(number_));
    } else if constexpr (std::is_constructible<T, long double>::value && !std::is_aggregate<T>::value) {
      return address_ != nullptr ? *static_cast<const T*>(address_) : static_cast<T>(number_);
    } else {
      return *static_cast<const T*>(address_);
    }
  }
#endif

 private:
  const void* address_ = nullptr;
  long double number_ = 0;  // Holds any 64-bit integer exactly.
};

#if __cplusplus >= 201703L
// A stub's argument, as the type of the kernel's parameter at `index`.
template <int index, class First, class... Rest, class Argument>
auto parameter(void (*)(First, Rest...), Argument argument) {
  if constexpr (index > 0) {
    return parameter<index - 1>(static_cast<void (*)(Rest...)>(nullptr), argument);
  } else if constexpr (std::is_same<Argument, ByValue>::value || std::is_pointer<Argument>::value) {
    return ByValue(argument).as<std::decay_t<First>>();
  } else {
    return argument;
  }
}
#endif

}  // namespace ascendc
