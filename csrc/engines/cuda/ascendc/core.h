// The state of the AI core that this CUDA block simulates. The state is in static shared memory, and UB is the block's
// dynamic shared memory.
#pragma once

#include "cube_memories.h"
#include "register_file.h"

extern __shared__ __align__(128) uint8_t ascendc_ub[];

extern "C" {
__device__ uint32_t ascendc_footprint;  // The bytes of UB reserved, as a kEffectAnalysis run measures them.
}

namespace ascendc::engine {

inline constexpr bool kNeedsAlignment = true, kPrintsNarrowIntegers = true;

// One field of the core's state. Shared memory is slow, and writing it needs barriers, so a field is stored there only
// if the effect analysis saw the kernel change it. Otherwise, and always in kRegisters, it is a constant.
template <class T, int kInitial, int kNumber>
struct StateField {
  static constexpr bool kIsStored = (ASCENDC_CUDA_STORED_FIELDS >> kNumber & 1) != 0;
  static constexpr T kStart = static_cast<T>(kInitial);

  ASCENDC_INLINE operator T() const {
    if constexpr (kMode == Mode::kEffectAnalysis) return opaque(kStart);
    return kIsStored ? static_cast<T>(change ^ kStart) : kStart;
  }

  ASCENDC_INLINE T operator=(T next) {
    if constexpr (kIsInRegisters) {
      if (kNumber == kForeignFrees && next != kStart) {
        ASCENDC_NEEDS_SHARED_MEMORY(
            "which of a queue's buffers is in use varies, as in a loop that reads a tile ahead");
      } else if (kNumber != kAccumulator && next != kStart) {
        ASCENDC_NEEDS_SHARED_MEMORY("it sets a mask, an atomic mode, a scale or a system workspace");
      }
    } else if constexpr (kMode == Mode::kEffectAnalysis) {
      if (kNumber != kAccumulator && next != kStart) asm volatile("// ascendc: sets %0" ::"n"(kNumber));
    } else if (kIsStored && next != T(*this)) {
      sync_scalar_code();
      if (is_leader()) change = next ^ kStart;
      sync_scalar_code();
    }
    return next;
  }

  // Returns `value`, in a way that the optimiser cannot see through.
  ASCENDC_INLINE static T opaque(T value) {
    uint64_t zero = 0;
    asm volatile("" : "+l"(zero));
    return value ^ static_cast<T>(static_cast<__uint128_t>(zero) << 64 | zero);
  }

  T change;  // The value XOR kStart, so that zeroed memory is a core in its initial state.

 private:
  static constexpr int kAccumulator = 5;  // Every sum sets this, so it is stored only if the source reads it.
  // Buffers that were freed through another queue. This field appears to change whenever the optimiser cannot tell
  // which of a queue's buffers is in use.
  static constexpr int kForeignFrees = 6;
};

struct Core {
  AscendcCudaLaunch launch;
  lang::Registers<StateField> registers;
  StateField<uint32_t, 0, 9> atomic_mode;
  StateField<uintptr_t, 0, 10> pipe;
  AscendcCudaRange last_argument;                       // See exports.h.
  uint32_t accesses[ASCENDC_CUDA_MAX_THREADS / kWarp];  // Each warp's count of accesses to GM. See waiting.h.
};

static __shared__ Core core;

ASCENDC_INLINE uint32_t block_index() { return cuda::block() / kLaunchedCores; }
ASCENDC_INLINE uint32_t block_count() { return kIsSpecialised ? kFixedBlocks : cuda::blocks() / kLaunchedCores; }

ASCENDC_INLINE uint32_t sub_block_index() {
  return ascendc_on_cube ? 0 : cuda::block() % kLaunchedCores - kLaunchedCubeCores;
}

ASCENDC_INLINE uint8_t* ub() { return ascendc_ub; }
constexpr uint32_t ub_capacity() { return ASCENDC_CUDA_UB_BYTES; }
ASCENDC_INLINE uint64_t system_workspace_bytes() { return ASCENDC_CUDA_SYSTEM_WORKSPACE_BYTES; }
ASCENDC_INLINE lang::Registers<StateField>& registers() { return core.registers; }

ASCENDC_INLINE uint32_t dynamic_shared_bytes() {
  uint32_t bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

// Only a build with a fixed number of workers can have dynamic shared memory besides its UB.
ASCENDC_INLINE uint32_t ub_bytes() {
  if constexpr (kMode == Mode::kEffectAnalysis) return ub_capacity();
  if constexpr (kIsSpecialised) return kFixedUbBytes;
  return ASCENDC_CUDA_WORKERS != 0 ? core.launch.ub_bytes : dynamic_shared_bytes() - ASCENDC_CUDA_UB_SLACK;
}

ASCENDC_INLINE void reserve(uint32_t address, uint32_t count, uint32_t bytes_each) {
  if constexpr (kMode == Mode::kEffectAnalysis) {
    const uint32_t end = address + count * bytes_each;
    asm volatile("red.max.u32 [%0], %1; // ascendc: footprint" ::"l"(&ascendc_footprint), "r"(end));
  } else if constexpr (kMode == Mode::kLayoutAnalysis) {
    asm volatile("// ascendc: reserves %0 %1 %2" ::"r"(address), "r"(count), "r"(bytes_each));
  }
}

// Accesses through a raw pointer cannot be divided among threads, so this annotation selects kScalar.
ASCENDC_INLINE void expose() {
  if constexpr (kMode == Mode::kEffectAnalysis) ASCENDC_ANNOTATE("exposes");
}

// Storing a TPipe's address would force the object out of registers. Most kernels use GetTPipePtr() only to fetch event
// ids, so they get a blank TPipe. The effect analysis returns shared memory, so that a write through the pointer shows
// in the PTX. Only then is the real address stored. A local object has the same address in every thread.
ASCENDC_INLINE AscendC::TPipe* live_pipe() {
  alignas(16) static constexpr uint8_t kBlank[128] = {};
  if constexpr (kMode == Mode::kEffectAnalysis) return reinterpret_cast<AscendC::TPipe*>(ub());
  if constexpr (decltype(core.pipe)::kIsStored) return reinterpret_cast<AscendC::TPipe*>(uintptr_t(core.pipe));
  return reinterpret_cast<AscendC::TPipe*>(const_cast<uint8_t*>(kBlank));
}

ASCENDC_INLINE bool has_live_pipe() { return !core.pipe.kIsStored || live_pipe() != nullptr; }

ASCENDC_INLINE void adopt_pipe(AscendC::TPipe* pipe) {
  if constexpr (kMode != Mode::kEffectAnalysis && decltype(core.pipe)::kIsStored)
    core.pipe = reinterpret_cast<uintptr_t>(pipe);
}

ASCENDC_INLINE void forget_pipe(const AscendC::TPipe* pipe) {
  if (core.pipe.kIsStored && live_pipe() == pipe) core.pipe = 0;
}

template <class... Values>
ASCENDC_INLINE int print(const char* format, Values... values) {
  annotate_cube_work();
  if (kMode != Mode::kEffectAnalysis && is_leader()) cuda::print(format, values...);
  return 0;
}

// For scalar code, when the block ends or faults. It tells waiting blocks that this one will not signal again.
ASCENDC_INLINE void finish_block() {
  await_own_copies();
  if constexpr (kBorrowsMemories) return_memories();
  if (ASCENDC_CUDA_WAITS && is_leader()) atomicAdd(&core.launch.launch_sync->idle_cores, 1);
  if constexpr (kMode == Mode::kScalar) stop_workers();
}

}  // namespace ascendc::engine
