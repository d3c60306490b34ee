// The __global__ function around a kernel. It sets up the core, and unpacks the arguments from the layout that the host
// engine's exports.h gives them. In a specialised build it takes them from constants, so that the optimiser folds them.
#pragma once

#include <ascendc/engine.h>

namespace ascendc::exports {

using namespace engine;

template <uint32_t kArgumentBytes, uint32_t kTilingBytes>
struct Parameter {
  AscendcCudaLaunch launch;
  alignas(16) uint8_t arguments[kArgumentBytes];
  alignas(16) uint8_t tiling[kTilingBytes];
};

// Records the memory that the kernel's last argument points to. It may be tiling data, whose size is then checked.
ASCENDC_INLINE void set_last_argument(AscendcCudaRange argument) {
  if constexpr (kMode == Mode::kRegisters) register_file::LastArgument::set(argument);
  if (!kIsInRegisters && is_leader()) core.last_argument = argument;
}

ASCENDC_INLINE uint64_t bytes_supplied_at(const void* address) {
  if constexpr (kMode == Mode::kEffectAnalysis || kMode == Mode::kLayoutAnalysis) return ~uint64_t{0};
  const AscendcCudaRange last = kMode == Mode::kRegisters ? register_file::LastArgument::get() : core.last_argument;
  return address != nullptr && reinterpret_cast<uintptr_t>(address) == last.start ? last.end - last.start
                                                                                  : ~uint64_t{0};
}

// One bit for each 8-byte word of the arguments. A set bit means a pointer to tiling data, held as an offset into that.
inline constexpr uint64_t kOwnedPointers = ASCENDC_CUDA_OWNED_POINTERS;

// In a specialised build, the words of the arguments and then of the tiling data. A tensor's address varies between
// launches, so its word holds ASCENDC_CUDA_ADDRESS or ASCENDC_CUDA_ALIGNED_ADDRESS.
inline constexpr uint64_t kConstants[] = {ASCENDC_CUDA_CONSTANTS};

constexpr uint64_t constant_word(uint32_t word) { return word < sizeof(kConstants) / 8 ? kConstants[word] : 0; }

constexpr bool are_constant(uint32_t offset, uint32_t bytes) {
  for (uint32_t word = offset / 8; kIsSpecialised && word < (offset + bytes + 7) / 8; ++word) {
    if (constant_word(word) == ASCENDC_CUDA_ADDRESS || constant_word(word) == ASCENDC_CUDA_ALIGNED_ADDRESS)
      return false;
  }
  return kIsSpecialised;
}

template <class T, uint32_t kOffset, class Packed>
ASCENDC_INLINE T unpack(const Packed& parameter) {
  const uint8_t* const constants = reinterpret_cast<const uint8_t*>(kConstants);
  constexpr bool kIsKnown = are_constant(kOffset, sizeof(T));
  const uint8_t* const arguments = kIsKnown ? constants : parameter.arguments;
  if constexpr (std::is_pointer_v<T> && kOffset < 8 * 64 && (kOwnedPointers >> kOffset / 8 % 64 & 1) != 0) {
    const bool is_first = (kOwnedPointers & ((uint64_t{1} << kOffset / 8) - 1)) == 0;
    constexpr bool kIsConstant = are_constant(sizeof(parameter.arguments), sizeof(parameter.tiling));
    const uint8_t* const tiling = kIsConstant ? constants + sizeof(parameter.arguments) : parameter.tiling;
    return (T)(tiling + (is_first ? 0 : *reinterpret_cast<const uint64_t*>(arguments + kOffset)));
  } else if constexpr (std::is_pointer_v<T> && constant_word(kOffset / 8) == ASCENDC_CUDA_ALIGNED_ADDRESS) {
    return (T)__builtin_assume_aligned((const void*)*reinterpret_cast<const T*>(arguments + kOffset), 16);
  } else {
    return *reinterpret_cast<const T*>(arguments + kOffset);
  }
}

// Unpacks one parameter at a time, after kEnd bytes of earlier ones. With none left, it calls the kernel.
template <auto kernel, uint32_t kEnd, class First = void, class... Rest>
ASCENDC_INLINE void unpack_and_call(const auto& parameter, auto... values) {
  if constexpr (std::is_void_v<First>) {
    if constexpr (kMode == Mode::kLockstep) __syncthreads();
    kernel(values...);
  } else {
    constexpr uint32_t kOffset = (kEnd + alignof(First) - 1) / alignof(First) * alignof(First);
    const First value = unpack<First, kOffset>(parameter);
    if constexpr (sizeof...(Rest) == 0 && std::is_pointer_v<First> && kMode != Mode::kEffectAnalysis) {
      const uint64_t bytes = *reinterpret_cast<const uint64_t*>(parameter.arguments + kOffset + 8);
      set_last_argument({(uintptr_t)value, (uintptr_t)value + bytes});
    }
    unpack_and_call<kernel, kOffset + sizeof(First), Rest...>(parameter, values..., value);
  }
}

// Each thread initialises one word of the core: a copy of the launch's record, or zero.
template <class Packed>
ASCENDC_INLINE void set_up_core(const Packed& parameter) {
  constexpr uint32_t kLaunchWords = sizeof(AscendcCudaLaunch) / 8, kCoreWords = sizeof(Core) / 8;
  constexpr uint32_t kFewestThreads = 2 * kWarp;
  static_assert(kLaunchWords <= kFewestThreads && kCoreWords <= 2 * kFewestThreads);
  const uint32_t word = cuda::thread();
  if (word < kFewestThreads) {
    uint64_t* const words = reinterpret_cast<uint64_t*>(&core);
    if (word < kCoreWords)
      words[word] = word < kLaunchWords ? reinterpret_cast<const uint64_t*>(&parameter.launch)[word] : 0;
    if (word + kFewestThreads < kCoreWords) words[word + kFewestThreads] = 0;
  }
  if constexpr (ASCENDC_CUDA_WAITS) start_waiting_core(*parameter.launch.launch_sync);
  if (kBorrowsMemories && word == 0) borrow_memories(*parameter.launch.cube_pool);
  __syncthreads();
  if (kOwnedPointers != 0 && word == 0) {
    core.launch.ranges[ASCENDC_CUDA_RANGES - 1] = {
        reinterpret_cast<uintptr_t>(parameter.tiling),
        reinterpret_cast<uintptr_t>(parameter.tiling + sizeof(parameter.tiling))};
  }
}

// This needs no barrier, since only the leader writes to the core and only the leader reads it.
template <class Packed>
ASCENDC_INLINE void set_up_register_file(const Packed& parameter) {
  register_file::GmRange::set(parameter.launch.ranges[lane() < parameter.launch.range_count ? lane() : 0]);
  register_file::ExchangeSide::set(0), register_file::Accesses::set(0), register_file::IsCheckDue::set(0);
  clear_skipped_copy();
  set_last_argument({});
  if (is_leader()) core.launch.fault = parameter.launch.fault, core.launch.title = parameter.launch.title;
}

template <auto kernel, class Packed, class... Parameters>
ASCENDC_INLINE void run_block(const Packed& parameter, void (*)(Parameters...)) {
  // The block has one more warp if the kernel's other half has a scalar thread.
  if (kMode == Mode::kLockstep && kLaunchedCubeCores != 0 && cuda::thread() >= ASCENDC_CUDA_MATRIX_WORKERS) return;
  if constexpr (kMode == Mode::kRegisters) set_up_register_file(parameter);
  if constexpr (kMode == Mode::kLockstep || kMode == Mode::kScalar) set_up_core(parameter);
  if (kMode == Mode::kScalar && cuda::thread() != 0) {
    if (cuda::thread() >= kWarp) run_worker_loop();
    return;
  }
  unpack_and_call<kernel, 0, std::decay_t<Parameters>...>(parameter);
  if constexpr (kMode != Mode::kEffectAnalysis) raise_skipped_copy(), finish_block();
}

}  // namespace ascendc::exports

#define ASCENDC_CUDA_ENTRY(symbol, argument_bytes, tiling_bytes, ...)                                 \
  extern "C" __attribute__((global)) __launch_bounds__(ASCENDC_CUDA_BOUNDS) void symbol(              \
      const __grid_constant__::ascendc::exports::Parameter<argument_bytes, tiling_bytes> parameter) { \
    ::ascendc::exports::run_block<&__VA_ARGS__>(parameter, &__VA_ARGS__);                             \
  }
