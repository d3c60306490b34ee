// A fiber is a call stack that can be suspended and resumed, on the thread that created it.
#pragma once

#include <cstddef>
#include <vector>

namespace ascendc::runtime::host {

class Fiber {
 public:
  static constexpr size_t kStackBytes = 8 << 20;  // Only the pages that are touched cost memory.

  Fiber();  // Stands for the caller's own stack.
  // The first switch to this fiber calls `body(context)`, which must not return. Throws std::bad_alloc.
  Fiber(void (*body)(void*), void* context);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Suspends this fiber, which must be the running one, and resumes `next`.
  void switch_to(Fiber& next);

  // The live part of a suspended fiber's stack. After `rewind`, the fiber resumes from where the snapshot was taken.
  using Snapshot = std::vector<char>;
  Snapshot snapshot() const;
  void rewind(const Snapshot& snapshot);

  // Whether the address lies in the inaccessible memory at that end of the stack.
  bool is_below_stack(const void* address) const;
  bool is_above_stack(const void* address) const;

  // Overflows now if the stack is nearly full, rather than later in a library that holds a lock.
  static void require_room();

 private:
  static void enter(Fiber* self);
  void arrive(void* fake_stack);

  void* stack_pointer_ = nullptr;  // Valid while the fiber is suspended.
  void (*body_)(void*) = nullptr;
  void* context_ = nullptr;
  char* mapping_ = nullptr;

  // For sanitizers.
  const void* stack_ = nullptr;
  size_t stack_bytes_ = 0;
  void* thread_sanitizer_fiber_ = nullptr;
  Fiber* previous_ = nullptr;
};

}  // namespace ascendc::runtime::host
