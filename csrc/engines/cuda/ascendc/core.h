// The core that this block is standing in for. UB is its dynamic shared memory.
#pragma once

#include "register_file.h"

extern __shared__ __align__(128) uint8_t ascendc_ub[];

extern "C" {
__device__ uint32_t ascendc_footprint;  // What a run of the probe finds.
}

namespace ascendc::engine {

inline constexpr bool kNeedsAlignment = true, kPrintsNarrowIntegers = true;

// A piece of the core's state, in shared memory. One that the probe never saw change is a constant instead.
template <class T, int kInitial, int kNumber>
struct StateField {
  static constexpr bool kIsKept = (ASCENDC_CUDA_KEPT_CELLS >> kNumber & 1) != 0;
  static constexpr T kStart = static_cast<T>(kInitial);

  ASCENDC_INLINE operator T() const {
    if constexpr (kMode == Mode::kProbe) return hidden(kStart);
    return kIsKept ? static_cast<T>(change ^ kStart) : kStart;
  }

  ASCENDC_INLINE T operator=(T next) {
    if constexpr (kIsInRegisters) {
      if (kNumber == kStrays && next != kStart) {
        ASCENDC_UNFIT("which of a queue's buffers is in use varies, as in a loop that reads a tile ahead");
      } else if (kNumber != kAccumulator && next != kStart) {
        ASCENDC_UNFIT("it sets a mask, an atomic mode, a scale or a system workspace");
      }
    } else if constexpr (kMode == Mode::kProbe) {
      if (kNumber != kAccumulator && next != kStart) asm volatile("// ascendc: sets %0" ::"n"(kNumber));
    } else if (kIsKept && next != T(*this)) {
      sync_scalar_code();
      if (is_spokesman()) change = next ^ kStart;
      sync_scalar_code();
    }
    return next;
  }

  // The same value, but the compiler cannot know.
  ASCENDC_INLINE static T hidden(T value) {
    uint64_t nothing = 0;
    asm volatile("" : "+l"(nothing));
    return value ^ static_cast<T>(static_cast<__uint128_t>(nothing) << 64 | nothing);
  }

  T change;  // From its start, so that zeroed memory holds a new core.

 private:
  static constexpr int kAccumulator = 5;  // Every sum sets it, so it is kept only if the source reads it.
  static constexpr int kStrays = 6;       // Seems to be set wherever the compiler has lost track of a queue.
};

struct Core {
  AscendcCudaLaunch launch;
  lang::Registers<StateField> registers;
  StateField<uint32_t, 0, 8> atomic_mode;
  StateField<uintptr_t, 0, 9> system_workspace;
  StateField<uintptr_t, 0, 10> pipe;
  AscendcCudaRange last_argument;
  uint32_t accesses[ASCENDC_CUDA_MAX_THREADS / kWarp];  // To GM. Each warp counts for itself.
};

static __shared__ Core core;

ASCENDC_INLINE uint32_t block_index() { return cuda::block(); }
ASCENDC_INLINE uint32_t block_count() { return kIsSpecialised ? kFixedBlocks : cuda::blocks(); }
ASCENDC_INLINE uint8_t* ub() { return ascendc_ub; }
constexpr uint32_t ub_capacity() { return ASCENDC_CUDA_UB_BYTES; }
ASCENDC_INLINE uint64_t system_workspace_bytes() { return ASCENDC_CUDA_SYSTEM_WORKSPACE_BYTES; }
ASCENDC_INLINE uint8_t* system_workspace() { return reinterpret_cast<uint8_t*>(uintptr_t(core.system_workspace)); }
ASCENDC_INLINE void set_system_workspace(uint8_t* start) { core.system_workspace = reinterpret_cast<uintptr_t>(start); }
ASCENDC_INLINE lang::Registers<StateField>& registers() { return core.registers; }

// If it is a pointer, it may be to tiling data, whose size is then checked.
ASCENDC_INLINE AscendcCudaRange last_argument() {
  if constexpr (kMode == Mode::kSurvey) return {};
  if constexpr (kMode == Mode::kRegisters) return file::read<AscendcCudaRange>(file::kLastArgument);
  return core.last_argument;
}

ASCENDC_INLINE void set_last_argument(AscendcCudaRange argument) {
  if constexpr (kMode == Mode::kRegisters) file::write(file::kLastArgument, argument);
  if (!kIsInRegisters && is_spokesman()) core.last_argument = argument;
}

// As much as the launch was given.
ASCENDC_INLINE uint32_t ub_bytes() {
  if constexpr (kMode == Mode::kProbe) return ub_capacity();
  if constexpr (kIsSpecialised) return kFixedUbBytes;
  uint32_t bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes - ASCENDC_CUDA_UB_SLACK;
}

ASCENDC_INLINE void reserve(uint32_t address, uint32_t count, uint32_t bytes_each) {
  if constexpr (kMode == Mode::kProbe) {
    const uint32_t end = address + count * bytes_each;
    asm volatile("red.max.u32 [%0], %1; // ascendc: footprint" ::"l"(&ascendc_footprint), "r"(end));
  } else if constexpr (kMode == Mode::kSurvey) {
    asm volatile("// ascendc: reserves %0 %1 %2" ::"r"(address), "r"(count), "r"(bytes_each));
  }
}

// The kernel gets a pointer or a reference, and what it does with that cannot be shared out.
ASCENDC_INLINE void expose() {
  if constexpr (kMode == Mode::kProbe) ASCENDC_MARK("exposes");
}

// To keep a TPipe's address moves it out of registers. So a blank one stands in, which serves for fetching event ids,
// unless the probe has seen a write to that. A local object has the same address in every thread.
ASCENDC_INLINE AscendC::TPipe* live_pipe() {
  alignas(16) static constexpr uint8_t kBlank[128] = {};
  if constexpr (kMode == Mode::kProbe) return reinterpret_cast<AscendC::TPipe*>(ub());
  if constexpr (decltype(core.pipe)::kIsKept) return reinterpret_cast<AscendC::TPipe*>(uintptr_t(core.pipe));
  return reinterpret_cast<AscendC::TPipe*>(const_cast<uint8_t*>(kBlank));
}

ASCENDC_INLINE bool has_live_pipe() { return !core.pipe.kIsKept || live_pipe() != nullptr; }

ASCENDC_INLINE void adopt_pipe(AscendC::TPipe* pipe) {
  if constexpr (kMode != Mode::kProbe && decltype(core.pipe)::kIsKept) core.pipe = reinterpret_cast<uintptr_t>(pipe);
}

ASCENDC_INLINE void forget_pipe(const AscendC::TPipe* pipe) {
  if (core.pipe.kIsKept && live_pipe() == pipe) core.pipe = 0;
}

template <class... Values>
ASCENDC_INLINE int print(const char* format, Values... values) {
  if (kMode != Mode::kProbe && is_spokesman()) cuda::print(format, values...);
  return 0;
}

// In scalar code. Blocks that wait learn that this one will signal no more.
ASCENDC_INLINE void finish_block() {
  await_own_copies();
  if (ASCENDC_CUDA_WAITS && is_spokesman()) atomicAdd(&core.launch.launch_sync->idle_blocks, 1);
  if constexpr (kMode == Mode::kScalar) dismiss_team();
}

}  // namespace ascendc::engine
