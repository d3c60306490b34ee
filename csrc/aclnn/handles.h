// Owns the objects that C callers hold by address, so that a wrong or stale address is an error and not a crash.
#pragma once

#include <memory>
#include <unordered_map>

#include "fork_safe_mutex.h"

namespace ascendc::aclnn {

template <class Object>
class Handles {
 public:
  // It is never destroyed, since other threads may still call in while the process exits.
  static Handles& instance() {
    static Handles* const handles = new Handles();
    return *handles;
  }

  void* add(std::unique_ptr<Object> object) {
    const std::lock_guard lock(mutex_);
    Object* const address = object.get();
    objects_.emplace(address, std::move(object));
    return address;
  }

  // Both return null for an unknown address.
  const Object* find(const void* address) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(address);
    return found == objects_.end() ? nullptr : found->second.get();
  }

  std::unique_ptr<Object> take(const void* address) {
    const std::lock_guard lock(mutex_);
    auto node = objects_.extract(address);
    return node ? std::move(node.mapped()) : nullptr;
  }

 private:
  runtime::ForkSafeMutex mutex_;
  std::unordered_map<const void*, std::unique_ptr<Object>> objects_;
};

}  // namespace ascendc::aclnn
