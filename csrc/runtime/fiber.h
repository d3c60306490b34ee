// A line of execution that can be put aside and taken up again, on the thread that made it.
#pragma once

#include <ucontext.h>

namespace ascendc::runtime {

class Fiber {
 public:
  Fiber() = default;  // Stands for the thread's own stack, until `start` gives it another.
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // The next switch to this fiber calls `body`, which must not return. Throws std::bad_alloc.
  void start(void (*body)());

  // Puts this fiber, the running one, aside.
  void switch_to(Fiber& next) { swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_;
  void* stack_ = nullptr;
};

}  // namespace ascendc::runtime
