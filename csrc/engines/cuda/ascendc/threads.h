// How the threads of a CUDA block share the work of one AI core.
//
// An AscendC kernel is single-threaded "scalar code" that calls primitives: copies and vector operations on whole
// tiles. This engine spreads each primitive over the block's "worker" threads. A kernel runs in one of three modes:
//
// - kLockstep: every thread runs the scalar code, and is also a worker. UB is shared memory. This is sound only if the
//   scalar code has no side effects besides its primitives, since every thread would repeat them.
// - kScalar: thread 0 runs the scalar code, and posts each primitive to the workers. This is always sound, but slower.
// - kRegisters: as kLockstep, but UB is in the workers' registers. See registers/layout.h.
//
// Two more modes exist to choose among those. They leave annotations in the PTX, as comments that start with
// "ascendc:", and ascendc/compiler/targets/cuda reads those that the optimiser has not proved unreachable.
//
// - kEffectAnalysis: primitives do nothing, so any store that remains is a side effect of the scalar code. Running this
//   build with a launch's arguments also measures how much UB the launch reserves.
// - kLayoutAnalysis: primitives only describe their operands. See registers/layout_analysis.h.
//
// modes.py defines the mode, and each other ASCENDC_CUDA_* macro that is not in cuda_abi.h.
#pragma once

#include <ascendc/contract.h>
#include <ascendc/cuda_abi.h>

#define ASCENDC_ANNOTATE(text) asm volatile("// ascendc: " text)
// A kernel that can reach this annotation cannot keep its UB in registers.
#define ASCENDC_NEEDS_SHARED_MEMORY(reason) ASCENDC_ANNOTATE("needs shared memory: " reason)

namespace ascendc::engine {

enum class Mode { kLockstep, kScalar, kEffectAnalysis, kRegisters, kLayoutAnalysis };

inline constexpr Mode kMode = Mode::ASCENDC_CUDA_MODE;
inline constexpr bool kIsInRegisters = kMode == Mode::kRegisters || kMode == Mode::kLayoutAnalysis;
inline constexpr bool kIsInLockstep = kMode == Mode::kLockstep || kIsInRegisters;
inline constexpr uint32_t kWarp = 32, kWholeWarp = ~0u;

// In a specialised build, everything about the launch except its pointers is a constant. In other builds these are 0.
inline constexpr uint32_t kFixedThreads = ASCENDC_CUDA_THREADS, kFixedBlocks = ASCENDC_CUDA_BLOCKS;
inline constexpr uint32_t kFixedUbBytes = ASCENDC_CUDA_FOOTPRINT;
inline constexpr bool kIsSpecialised = kFixedThreads != 0;
inline constexpr int kUnrolling = kIsSpecialised ? 4 : 1;

// The cores of one block are adjacent CUDA blocks, the cube core first. One that would do nothing is not launched.
inline constexpr bool kHasOnlyUb = ASCENDC_CUDA_HAS_ONLY_UB;
inline constexpr uint32_t kLaunchedCubeCores = ASCENDC_CUDA_LAUNCHED_CUBE_CORES;
inline constexpr uint32_t kLaunchedCores = kLaunchedCubeCores + ASCENDC_CUDA_VECTOR_CORES;

constexpr uint32_t cores_per_block(AscendcCoreKind kind) {
  return kind == ASCENDC_CUBE_CORE ? ASCENDC_CUDA_CUBE_CORES : ASCENDC_CUDA_VECTOR_CORES;
}

// For each primitive that has an effect outside the core, or could fault. A cube core that reaches none is left out.
ASCENDC_INLINE void annotate_cube_work() {
  if constexpr (kMode == Mode::kEffectAnalysis && ascendc_on_cube) ASCENDC_ANNOTATE("works");
}

// A worker's index, and the number of workers. In kScalar, the first warp is left to the scalar thread.
ASCENDC_INLINE uint32_t rank() { return cuda::thread() - (kMode == Mode::kScalar ? kWarp : 0); }
ASCENDC_INLINE uint32_t worker_count() {
  if constexpr (ASCENDC_CUDA_WORKERS != 0) return ASCENDC_CUDA_WORKERS;
  return kIsSpecialised ? kFixedThreads : cuda::threads() - (kMode == Mode::kScalar ? kWarp : 0);
}
ASCENDC_INLINE uint32_t lane() { return cuda::thread() % kWarp; }

// Every thread may be running the scalar code. Only the leader performs its side effects, so each happens once.
ASCENDC_INLINE bool is_leader() { return kMode == Mode::kScalar || cuda::thread() == 0; }

ASCENDC_INLINE void sync_workers() {
  if constexpr (kMode == Mode::kScalar) {
    asm volatile("barrier.sync 1, %0;" ::"r"(worker_count()) : "memory");
  } else {
    __syncthreads();
  }
}

ASCENDC_INLINE void await_own_copies() {
  if constexpr (!kIsInRegisters) asm volatile("cp.async.wait_all;" ::: "memory");
}

ASCENDC_INLINE void raise_skipped_copy();

namespace register_file {
template <class T>
ASCENDC_INLINE T broadcast(uint32_t owner, T value);
}

// For scalar code. On return all earlier primitives are complete, and no thread is still reading their results.
ASCENDC_INLINE void wait_for_primitives() {
  if constexpr (kIsInLockstep) raise_skipped_copy(), await_own_copies(), sync_workers();
}

// A barrier among the threads that run the scalar code.
ASCENDC_INLINE void sync_scalar_code() {
  if constexpr (kIsInLockstep) sync_workers();
}

// How the scalar thread posts a closure in kScalar. One barrier starts the workers on it, and a second waits for them.
struct Mailbox {
  void (*run)(const void* work);  // Null tells the workers to exit.
  alignas(16) uint8_t work[496];
};

static __shared__ Mailbox mailbox;
static __shared__ uint64_t broadcast_value;

ASCENDC_INLINE void sync_with_scalar_thread() { asm volatile("barrier.sync 0;" ::: "memory"); }

inline void run_worker_loop() {
  for (sync_with_scalar_thread(); mailbox.run != nullptr; sync_with_scalar_thread()) {
    mailbox.run(mailbox.work);
    await_own_copies();
    sync_with_scalar_thread();
  }
}

ASCENDC_INLINE void stop_workers() {
  mailbox.run = nullptr;
  sync_with_scalar_thread();
}

template <class Work>
void run_posted(const void* posted) {
  const Work work = *static_cast<const Work*>(posted);
  work();
}

// For scalar code. Every worker calls `work`, after all earlier primitives. `work` must capture by value.
template <class Work>
ASCENDC_INLINE void run_on_workers(const Work& work) {
  if constexpr (kIsInRegisters) {
    ASCENDC_NEEDS_SHARED_MEMORY("a call needs UB to be memory, as those with repeats, bit masks, indices or a sort do");
  } else if constexpr (kMode == Mode::kLockstep) {
    wait_for_primitives();
    work();
  } else if constexpr (kMode == Mode::kScalar) {
    static_assert(sizeof(Work) <= sizeof(mailbox.work));
    memcpy(__builtin_assume_aligned(mailbox.work, 16), &work, sizeof(Work));
    mailbox.run = &run_posted<Work>;
    sync_with_scalar_thread();
    sync_with_scalar_thread();
  }
}

// Stands for a value from UB or GM in either analysis. The optimiser cannot assume anything about it. A run of the
// effect analysis exits here, since it has no real data. layout_analysis.py looks for %clock64 to find branches on
// data.
template <class T>
ASCENDC_INLINE T opaque_data() {
  uint64_t bits;
  if constexpr (kMode == Mode::kEffectAnalysis) asm volatile("mov.u64 %0, 0; exit; // ascendc: data" : "=l"(bits));
  if constexpr (kMode == Mode::kLayoutAnalysis) asm volatile("mov.u64 %0, %%clock64;" : "=l"(bits));
  T value;
  memcpy(&value, &bits, sizeof(T));
  return value;
}

// As run_on_workers, and returns what the first worker's `work` returns, which has at most eight bytes.
template <class Work>
ASCENDC_INLINE auto run_and_broadcast(const Work& work) {
  using T = decltype(work());
  if constexpr (kMode == Mode::kEffectAnalysis) return opaque_data<T>();
  run_on_workers([=] {
    const T value = work();
    if (rank() == 0) *reinterpret_cast<T*>(&broadcast_value) = value;
  });
  sync_scalar_code();
  return *reinterpret_cast<const T*>(&broadcast_value);
}

// For scalar code. One thread calls `action`, and every thread gets its result.
template <class Action>
ASCENDC_INLINE auto run_once(const Action& action) {
  using T = decltype(action());
  if constexpr (kMode == Mode::kScalar) {
    return action();
  } else if constexpr (kIsInRegisters) {
    raise_skipped_copy();
    return register_file::broadcast(0, rank() == 0 ? action() : T());
  } else {
    return run_and_broadcast([=] { return rank() == 0 ? action() : T(); });
  }
}

// For workers, all of which must call it. Returns the least of their values.
ASCENDC_INLINE uint32_t min_over_workers(uint32_t value) {
  static __shared__ uint32_t warp_minima[ASCENDC_CUDA_MAX_THREADS / kWarp];
  value = __reduce_min_sync(kWholeWarp, value);
  if (lane() == 0) warp_minima[rank() / kWarp] = value;
  sync_workers();
  return __reduce_min_sync(kWholeWarp, lane() < worker_count() / kWarp ? warp_minima[lane()] : ~0u);
}

}  // namespace ascendc::engine
