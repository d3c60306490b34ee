// The state of the AI core that this thread simulates, and how a block starts, faults, waits for others and ends.
#pragma once

#include <ascendc/contract.h>

#include <stdarg.h>

#include <exception>

#include "deferred_copies.h"
#include "streaming.h"

// The value of --cce-auto-sync: whether the chip's compiler would insert synchronisation between pipes.
#ifndef ASCENDC_AUTO_SYNC
#define ASCENDC_AUTO_SYNC 1
#endif

namespace ascendc::engine {

template <class T, int kInitial, int>
struct StateField {
  operator T() const { return value; }
  T operator=(T next) { return value = next; }

  T value = static_cast<T>(kInitial);
};

// All of a core's state. Pointing `current_core` elsewhere is all that it takes to switch cores.
struct Core {
  Core() = default;
  // Leaves the large members uninitialised, since zeroing them would be much of a small launch's time.
  explicit Core(const AscendcCore& given) : hardware(given) {
    if (given.exceeds_caches) streamer = {};
  }

  AscendcCore hardware;
  AscendC::TPipe* pipe = nullptr;
  void (*atomic_copy)(void* target, const void* source, uint64_t bytes) = nullptr;
  lang::Registers<StateField> registers{};
  uint32_t gm_accesses = 0;
  Streamer streamer;  // Unset unless the launch exceeds the caches.
  DeferredCopies deferred;
  bool is_deferring = false;
  ExcessReservation excess{};
  void* escape = nullptr;  // A jump buffer that leads out of the kernel.
};

// Outside a launch there is a core with no memory, so that calling a kernel as a plain function faults cleanly.
inline Core no_core{};
inline thread_local Core* current_core = &no_core;

inline constexpr bool kHasOnlyUb = false;

ASCENDC_INLINE bool is_in_kernel() { return current_core != &no_core; }
ASCENDC_INLINE uint32_t block_index() { return current_core->hardware.block_index; }
ASCENDC_INLINE uint32_t block_count() { return current_core->hardware.block_count; }
ASCENDC_INLINE uint32_t sub_block_index() { return current_core->hardware.sub_block_index; }
ASCENDC_INLINE uint32_t cores_per_block(AscendcCoreKind kind) { return current_core->hardware.cores_per_block[kind]; }
ASCENDC_INLINE AscendcLocalMemory memory(AscendcSpace space) { return current_core->hardware.memory[space]; }
ASCENDC_INLINE uint8_t* ub() { return current_core->hardware.memory[ASCENDC_UB].start; }
ASCENDC_INLINE uint32_t ub_bytes() { return current_core->hardware.memory[ASCENDC_UB].bytes; }
ASCENDC_INLINE uint64_t system_workspace_bytes() { return current_core->hardware.system_workspace_bytes; }
ASCENDC_INLINE lang::Registers<StateField>& registers() { return current_core->registers; }
ASCENDC_INLINE AscendC::TPipe* live_pipe() { return current_core->pipe; }
ASCENDC_INLINE Streamer* streamer() {
  return current_core->hardware.exceeds_caches ? &current_core->streamer : nullptr;
}
// Called before a write that may be a flag for another block, which must not become visible ahead of the data.
ASCENDC_INLINE void finish_copies_out() {
  if (Streamer* const found = streamer()) found->fence_if_needed();
}
ASCENDC_INLINE ExcessReservation excess_reservation() { return current_core->excess; }
ASCENDC_INLINE void set_excess_reservation(ExcessReservation excess) { current_core->excess = excess; }
ASCENDC_INLINE void adopt_pipe(AscendC::TPipe* pipe) { current_core->pipe = pipe; }

ASCENDC_INLINE void forget_pipe(const AscendC::TPipe* pipe) {
  if (current_core->pipe == pipe) current_core->pipe = nullptr;
}

ASCENDC_INLINE void flush(const void* address, uint64_t bytes) {
  current_core->deferred.flush(Bytes::of(static_cast<const char*>(address), bytes));
}

// Performs every deferred copy, after which the runtime may let the launch's inputs be written.
__attribute__((noinline)) inline void flush_all(Core& core) {
  if (!core.is_deferring) return;
  core.deferred.flush(Bytes::of(core.hardware.memory[ASCENDC_UB].start, core.hardware.memory[ASCENDC_UB].bytes));
  core.is_deferring = false;
  __atomic_sub_fetch(&core.hardware.read_only_inputs->deferring_blocks, 1, __ATOMIC_SEQ_CST);
}

// Accesses through a raw pointer would bypass the deferred copies, so this block stops deferring.
ASCENDC_INLINE void expose() {
  current_core->deferred.disable();
  flush(ub(), ub_bytes());
}

// In a build that is not instrumented this is constant, so the calls to the observer compile to nothing.
ASCENDC_INLINE lang::BlockObserver* observer() {
  if constexpr (!lang::kIsInstrumented) return nullptr;
  void* const found = current_core->hardware.observer;
  return __builtin_expect(found != nullptr, 0) ? static_cast<lang::BlockObserver*>(found) : nullptr;
}

// Declared under other names, to keep the C library's headers out of kernels.
extern "C" __attribute__((returns_twice)) int c_setjmp(void* buffer) __asm__("_setjmp");
extern "C" __attribute__((noreturn)) void c_longjmp(void* buffer, int value) __asm__("_longjmp");
extern "C" int c_vprintf(const char* format, va_list values) __asm__("vprintf");
extern "C" int c_flush(void* stream) __asm__("fflush");

struct NoLaunch : std::exception {
  const char* what() const noexcept override {
    return "A kernel was called as a plain function. Launch it with <<<>>>.";
  }
};

// Leaves the kernel after a fault. It jumps rather than throws, since a kernel's destructors may make calls too.
[[noreturn]] inline void escape() {
  if (!is_in_kernel()) throw NoLaunch{};
  c_longjmp(current_core->escape, 1);
}

[[noreturn]] __attribute__((cold, noinline, format(printf, 2, 3))) inline void fault(Call call, const char* format,
                                                                                     ...) {
  const AscendcCore& core = current_core->hardware;
  const size_t written =
      __builtin_snprintf(core.fault, core.fault_capacity, "%s:%d: %s: ", call.site.file, call.site.line, call.name);
  if (written < core.fault_capacity) {
    va_list values;
    va_start(values, format);
    __builtin_vsnprintf(core.fault + written, core.fault_capacity - written, format, values);
    va_end(values);
  }
  escape();
}

ASCENDC_INLINE bool holds(const AscendcOperand& operand, const void* address, uint64_t bytes) {
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(operand.address);
  return offset < operand.bytes && bytes <= operand.bytes - offset;
}

// Returns why the kernel may not access these bytes of GM, or null if it may.
inline const char* validate_access(const void* address, uint64_t bytes) {
  const AscendcCore& core = current_core->hardware;
  for (const AscendcOperand* operand = core.operands; operand != core.operands + core.operand_count; ++operand) {
    if (holds(*operand, address, bytes)) return nullptr;
  }
  return core.validate_access == nullptr ? "there is no launch." : core.validate_access(&core, address, bytes);
}

ASCENDC_INLINE void check_access(Call call, const void* /*buffer_base*/, const void* address, uint64_t bytes) {
  if (const char* error = validate_access(address, bytes)) fault(call, "%s", error);
}

inline int print(const char* format, ...) {
  va_list values;
  if (is_in_kernel()) {
    current_core->hardware.checkpoint();
    // Format once with no output, so that a bad string pointer crashes here and not while stdout is locked.
    va_start(values, format);
    char start[1024];
    const volatile int length = __builtin_vsnprintf(start, sizeof(start), format, values);
    va_end(values);
    if (const AscendcTrial* const trial = current_core->hardware.trial) return trial->print(start), int{length};
  }
  va_start(values, format);
  const int written = c_vprintf(format, values);
  va_end(values);
  c_flush(nullptr);
  return written;
}

inline uint64_t signal(Call call, uint64_t counter) {
  const AscendcCore& core = current_core->hardware;
  if (core.signal == nullptr) fault(call, "there is no launch.");
  if (core.exceeds_caches) Streamer::fence();
  return core.signal(&core, counter);
}

// The runtime runs other blocks on this thread meanwhile. One may be waiting to write to the source of a deferred copy,
// so this and `pause` flush those first.
inline const char* await(uint64_t counter, uint64_t value) {
  Core& core = *current_core;
  flush_all(core);
  return core.hardware.await(&core.hardware, counter, value);
}

__attribute__((cold, noinline)) inline void pause(Call call) {
  Core& core = *current_core;
  if (core.hardware.pause == nullptr) return;
  flush_all(core);
  if (const char* const error = core.hardware.pause(&core.hardware)) fault(call, "%s", error);
}

// Returns the number that stands in for the result. The runtime ends the block here if the number matters.
__attribute__((cold, noinline)) inline uint64_t placeholder_for(lang::Site site, bool is_by_zero, bool is_of_zero) {
  if (!is_in_kernel()) __builtin_trap();
  Core& core = *current_core;
  expose();
  flush_all(core);
  const AscendcDivision division{site.file, site.line, is_by_zero, is_of_zero};
  const uint64_t placeholder = core.hardware.divide(&core.hardware, &division);
  if (lang::BlockObserver* const found = observer()) found->on_unused_division({"division", site}, is_by_zero);
  return placeholder;
}

// Yields to the other blocks every so many accesses.
ASCENDC_INLINE void allow_for_polling(Call call) {
  constexpr uint32_t kAccessesPerYield = 1 << 14;
  if (++current_core->gm_accesses % kAccessesPerYield == 0) pause(call);
}

// The processor's caches are coherent, so only the compiler has to forget what it has read.
ASCENDC_INLINE void refresh_scalar_cache() { asm volatile("" ::: "memory"); }

// Receives the runtime's events for a block. The runtime may call it between any two instructions.
inline void notify(void* core, AscendcBlockEvent event) {
  if (event == ASCENDC_BLOCK_MUST_FLUSH) return flush_all(*static_cast<Core*>(core));
  current_core = event == ASCENDC_BLOCK_RESUMES ? static_cast<Core*>(core) : &no_core;
  if (event == ASCENDC_BLOCK_STOPS) Streamer::fence();
}

// Kept out of run_block, since a function that calls setjmp is barely optimised.
template <class Block>
__attribute__((noinline)) int run_observed(const Block& block) noexcept {
  try {
    if (lang::BlockObserver* const found = observer()) found->start(ASCENDC_AUTO_SYNC, &escape);
    block();
    if (lang::BlockObserver* const found = observer()) {
      found->finish(current_core->atomic_copy != nullptr, registers().counts_lanes);
    }
    return 0;
  } catch (...) {
    const AscendcCore& core = current_core->hardware;
    __builtin_snprintf(core.fault, core.fault_capacity, "The kernel threw, and the chip has no exceptions.");
  }
  return 1;
}

// Fails a block whose runtime was built with a shorter AscendcCore than these headers read.
__attribute__((cold, noinline)) inline int refuse_old_runtime(const AscendcCore& core) {
  if (core.size >= offsetof(AscendcCore, fault_capacity) + sizeof(core.fault_capacity)) {
    __builtin_snprintf(core.fault, core.fault_capacity,
                       "This kernel was built for a newer runtime. Upgrade ascendc-ops, or build the kernel again.");
  }
  return 1;
}

// Runs one block of a kernel. Returns what an AscendcEntry does.
template <class Block>
int run_block(AscendcCore* hardware, const Block& block) noexcept {
  if (hardware->size < sizeof(AscendcCore)) return refuse_old_runtime(*hardware);
  uint64_t jump_buffer[64];  // Larger than a jmp_buf on x86-64 and Arm.
  Core core(*hardware);
  core.escape = jump_buffer;
  hardware->notify_engine = &notify;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);  // The runtime's signal handlers read these fields.
  hardware->engine = &core;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  current_core = &core;
  const int status = c_setjmp(jump_buffer) == 0 ? run_observed(block) : 1;
  if (hardware->exceeds_caches) flush_all(core), Streamer::fence();
  if (core.hardware.trial != nullptr) core.hardware.trial->end(status);
  hardware->engine = nullptr;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  current_core = &no_core;
  return status;
}

}  // namespace ascendc::engine
