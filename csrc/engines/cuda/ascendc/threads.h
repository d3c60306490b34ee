// How a block's threads share the work of a core. A kernel is built in one of these modes:
//
// - kLockstep: every thread runs the scalar code, and takes its share of each primitive. That is sound only if the
//   scalar code has no effect but through primitives.
// - kScalar: one thread runs the scalar code, and posts each primitive to the others. That is always sound.
// - kProbe: primitives do nothing. What the compiler leaves of the kernel shows which mode it needs, and running that
//   measures its UB. ascendc/compiler/cuda/probe.py reads the marks.
// - kRegisters: in lockstep, with UB in the threads' registers. See registers/held.h.
// - kSurvey: shows whether that is possible. See registers/survey.h.
#pragma once

#include <ascendc/contract.h>
#include <ascendc/cuda_abi.h>

#define ASCENDC_MARK(text) asm volatile("// ascendc: " text)
// A kernel that can get here does not qualify for registers.
#define ASCENDC_UNFIT(reason) ASCENDC_MARK("unfit: " reason)

namespace ascendc::engine {

enum class Mode { kLockstep, kScalar, kProbe, kRegisters, kSurvey };

inline constexpr Mode kMode = Mode::ASCENDC_CUDA_MODE;
inline constexpr bool kIsInRegisters = kMode == Mode::kRegisters || kMode == Mode::kSurvey;
inline constexpr bool kIsInLockstep = kMode == Mode::kLockstep || kIsInRegisters;
inline constexpr uint32_t kWarp = 32, kWholeWarp = ~0u;

// A specialised build serves one launch, but for its pointers. In any other these are 0.
inline constexpr uint32_t kFixedThreads = ASCENDC_CUDA_THREADS, kFixedBlocks = ASCENDC_CUDA_BLOCKS;
inline constexpr uint32_t kFixedUbBytes = ASCENDC_CUDA_FOOTPRINT;
inline constexpr bool kIsSpecialised = kFixedThreads != 0;
inline constexpr int kUnrolling = kIsSpecialised ? 4 : 1;

// The team is the threads that run primitives. The scalar thread has a warp to itself.
ASCENDC_INLINE uint32_t rank() { return cuda::thread() - (kMode == Mode::kScalar ? kWarp : 0); }
ASCENDC_INLINE uint32_t team_size() {
  return kIsSpecialised ? kFixedThreads : cuda::threads() - (kMode == Mode::kScalar ? kWarp : 0);
}
ASCENDC_INLINE uint32_t lane() { return cuda::thread() % kWarp; }

// In scalar code, the one thread that may act on the outside world.
ASCENDC_INLINE bool is_spokesman() { return kMode == Mode::kScalar || cuda::thread() == 0; }

ASCENDC_INLINE void sync_team() {
  if constexpr (kMode == Mode::kScalar) {
    asm volatile("barrier.sync 1, %0;" ::"r"(team_size()) : "memory");
  } else {
    __syncthreads();
  }
}

ASCENDC_INLINE void await_own_copies() {
  if constexpr (!kIsInRegisters) asm volatile("cp.async.wait_all;" ::: "memory");
}

ASCENDC_INLINE void raise_refused_copy();

namespace file {
template <class T>
ASCENDC_INLINE T broadcast(uint32_t owner, T value);
}

// In scalar code: afterwards, all earlier primitives are done, and no thread is still reading what they left.
ASCENDC_INLINE void wait_for_primitives() {
  if constexpr (kIsInLockstep) raise_refused_copy(), await_own_copies(), sync_team();
}

ASCENDC_INLINE void sync_scalar_code() {
  if constexpr (kIsInLockstep) sync_team();
}

struct Mailbox {
  void (*run)(const void* work);  // Null tells the team to go.
  alignas(16) uint8_t work[496];
};

static __shared__ Mailbox mailbox;
static __shared__ uint64_t answer;

ASCENDC_INLINE void meet_scalar_thread() { asm volatile("barrier.sync 0;" ::: "memory"); }

inline void serve_scalar_thread() {
  for (meet_scalar_thread(); mailbox.run != nullptr; meet_scalar_thread()) {
    mailbox.run(mailbox.work);
    await_own_copies();
    meet_scalar_thread();
  }
}

ASCENDC_INLINE void dismiss_team() {
  mailbox.run = nullptr;
  meet_scalar_thread();
}

template <class Work>
void run_posted(const void* posted) {
  const Work work = *static_cast<const Work*>(posted);
  work();
}

// Has each thread of the team call `work`, which holds all that it needs by value. It follows all earlier primitives.
template <class Work>
ASCENDC_INLINE void together(const Work& work) {
  if constexpr (kIsInRegisters) {
    ASCENDC_UNFIT("a call needs UB to be memory, as those with repeats, bit masks, indices or a sort do");
  } else if constexpr (kMode == Mode::kLockstep) {
    wait_for_primitives();
    work();
  } else if constexpr (kMode == Mode::kScalar) {
    static_assert(sizeof(Work) <= sizeof(mailbox.work));
    memcpy(__builtin_assume_aligned(mailbox.work, 16), &work, sizeof(Work));
    mailbox.run = &run_posted<Work>;
    meet_scalar_thread();
    meet_scalar_thread();
  }
}

// What the probe gets in place of data. The compiler sees any value, and a run ends here.
template <class T>
ASCENDC_INLINE T unknown() {
  uint64_t bits;
  asm volatile("mov.u64 %0, 0; exit; // ascendc: data" : "=l"(bits));
  T value;
  memcpy(&value, &bits, sizeof(T));
  return value;
}

// The same, for a `work` whose first thread returns a value of at most eight bytes.
template <class Work>
ASCENDC_INLINE auto ask_team(const Work& work) {
  using T = decltype(work());
  if constexpr (kMode == Mode::kProbe) return unknown<T>();
  together([=] {
    const T value = work();
    if (rank() == 0) *reinterpret_cast<T*>(&answer) = value;
  });
  sync_scalar_code();
  return *reinterpret_cast<const T*>(&answer);
}

// In scalar code: one thread calls `act`, and all get what it returns.
template <class Action>
ASCENDC_INLINE auto once(const Action& act) {
  using T = decltype(act());
  if constexpr (kMode == Mode::kScalar) {
    return act();
  } else if constexpr (kIsInRegisters) {
    raise_refused_copy();
    return file::broadcast(0, rank() == 0 ? act() : T());
  } else {
    return ask_team([=] { return rank() == 0 ? act() : T(); });
  }
}

// In a team's work: the least of every thread's value.
ASCENDC_INLINE uint32_t least_of_team(uint32_t value) {
  static __shared__ uint32_t of_warps[ASCENDC_CUDA_MAX_THREADS / kWarp];
  value = __reduce_min_sync(kWholeWarp, value);
  if (lane() == 0) of_warps[rank() / kWarp] = value;
  sync_team();
  return __reduce_min_sync(kWholeWarp, lane() < team_size() / kWarp ? of_warps[lane()] : ~0u);
}

}  // namespace ascendc::engine
