#include "fiber.h"

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace ascendc::runtime {
namespace {

// Room to sort all of UB. Only the pages that are touched cost memory.
constexpr size_t kStackBytes = 4 << 20;
constexpr size_t kGuardBytes = 64 << 10;

}  // namespace

Fiber::~Fiber() {
  if (stack_ != nullptr) munmap(stack_, kStackBytes);
}

void Fiber::start(void (*body)()) {
  if (stack_ == nullptr) {
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void* const mapped = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, kFlags, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    mprotect(mapped, kGuardBytes, PROT_NONE);
    stack_ = mapped;
  }
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack_;
  context_.uc_stack.ss_size = kStackBytes;
  context_.uc_link = nullptr;
  makecontext(&context_, body, 0);
}

}  // namespace ascendc::runtime
