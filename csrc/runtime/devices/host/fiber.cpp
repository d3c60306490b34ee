#include "fiber.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

// These exist only in a program that is built with a sanitizer, which must be told of each change of stack.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* stack, size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_stack, size_t* old_bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, size_t bytes);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);

// Saves the callee-saved registers on this stack, and restores them from the other. swapcontext makes a system
// call, and even longjmp would double the cost of replaying a small kernel.
[[gnu::visibility("hidden")]] void ascendc_switch_stacks(void** own_pointer, void* other_pointer);
// Where the first switch to a stack returns to.
[[gnu::visibility("hidden")]] void ascendc_start_stack();
}

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl ascendc_switch_stacks, ascendc_start_stack
  .hidden ascendc_switch_stacks, ascendc_start_stack
ascendc_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
ascendc_start_stack:
  .cfi_startproc
  .cfi_undefined rip
  mov %r14, %rdi
  call *%r15
  .cfi_endproc
  .popsection
)");
constexpr size_t kSavedWords = 7, kReturnWord = 6;
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl ascendc_switch_stacks, ascendc_start_stack
  .hidden ascendc_switch_stacks, ascendc_start_stack
ascendc_switch_stacks:
  stp x19, x20, [sp, -160]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]; stp x25, x26, [sp, 48]
  stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp; str x2, [x0]
  mov sp, x1
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]
  ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]; ldp x19, x20, [sp], 160
  ret
ascendc_start_stack:
  .cfi_startproc
  .cfi_undefined x30
  mov x0, x20
  blr x19
  .cfi_endproc
  .popsection
)");
constexpr size_t kSavedWords = 20, kReturnWord = 11;
#else
#error "The host engine runs on x86-64 and aarch64."
#endif

namespace ascendc::runtime::host {
namespace {

constexpr size_t kGuardBytes = 1 << 20;
constexpr size_t kMappedBytes = kGuardBytes + Fiber::kStackBytes + kGuardBytes;
constexpr size_t kRoomForLibraries = 128 << 10;

}  // namespace

Fiber::Fiber() {
  if (__tsan_get_current_fiber != nullptr) thread_sanitizer_fiber_ = __tsan_get_current_fiber();
}

Fiber::Fiber(void (*body)(void*), void* context) : body_(body), context_(context), stack_bytes_(kStackBytes) {
  void* const mapped = mmap(nullptr, kMappedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<char*>(mapped);
  stack_ = mapping_ + kGuardBytes;
  if (mprotect(mapping_ + kGuardBytes, kStackBytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping_, kMappedBytes);
    throw std::bad_alloc();
  }
  madvise(mapping_, kMappedBytes, MADV_NOHUGEPAGE);
  void** const saved = reinterpret_cast<void**>(mapping_ + kGuardBytes + kStackBytes) - kSavedWords;
  saved[0] = reinterpret_cast<void*>(&enter);
  saved[1] = this;
  saved[kReturnWord] = reinterpret_cast<void*>(&ascendc_start_stack);
  stack_pointer_ = saved;
  if (__tsan_create_fiber != nullptr) thread_sanitizer_fiber_ = __tsan_create_fiber(0);
}

Fiber::~Fiber() {
  if (mapping_ == nullptr) return;
  if (__tsan_destroy_fiber != nullptr) __tsan_destroy_fiber(thread_sanitizer_fiber_);
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(stack_, kStackBytes);
  munmap(mapping_, kMappedBytes);
}

void Fiber::switch_to(Fiber& next) {
  void* fake_stack = nullptr;
  next.previous_ = this;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&fake_stack, next.stack_, next.stack_bytes_);
  }
  if (__tsan_switch_to_fiber != nullptr) __tsan_switch_to_fiber(next.thread_sanitizer_fiber_, 0);
  ascendc_switch_stacks(&stack_pointer_, next.stack_pointer_);
  arrive(fake_stack);
}

void Fiber::enter(Fiber* self) {
  self->arrive(nullptr);
  self->body_(self->context_);
}

void Fiber::arrive(void* fake_stack) {
  if (__sanitizer_finish_switch_fiber == nullptr) return;
  __sanitizer_finish_switch_fiber(fake_stack, &previous_->stack_, &previous_->stack_bytes_);
}

Fiber::Snapshot Fiber::snapshot() const {
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(stack_, kStackBytes);
  return Snapshot(static_cast<char*>(stack_pointer_), mapping_ + kGuardBytes + kStackBytes);
}

void Fiber::rewind(const Snapshot& snapshot) {
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(stack_, kStackBytes);
  char* const start = mapping_ + kGuardBytes + kStackBytes - snapshot.size();
  std::copy(snapshot.begin(), snapshot.end(), start);
  stack_pointer_ = start;
}

bool Fiber::is_below_stack(const void* address) const { return address >= mapping_ && address < stack_; }

bool Fiber::is_above_stack(const void* address) const {
  return address >= mapping_ + kGuardBytes + kStackBytes && address < mapping_ + kMappedBytes;
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void Fiber::require_room() {
  static_assert(kRoomForLibraries < kGuardBytes);
  [[maybe_unused]] const char touched = *(static_cast<volatile char*>(__builtin_frame_address(0)) - kRoomForLibraries);
}

}  // namespace ascendc::runtime::host
