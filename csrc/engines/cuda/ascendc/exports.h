// A kernel's entry on CUDA: it sets up the core, and unpacks the arguments as the host's exports.h lays them out.
#pragma once

#include <ascendc/engine.h>

namespace ascendc::exports {

template <uint32_t kArgumentBytes, uint32_t kTilingBytes>
struct Parameter {
  AscendcCudaLaunch launch;
  alignas(16) uint8_t arguments[kArgumentBytes];
  alignas(16) uint8_t tiling[kTilingBytes];
};

// The largest number if it is not known.
ASCENDC_INLINE uint64_t bytes_supplied_at(const void* address) {
  if constexpr (engine::kMode == engine::Mode::kProbe) return ~uint64_t{0};
  const AscendcCudaRange last = engine::last_argument();
  return address != nullptr && reinterpret_cast<uintptr_t>(address) == last.start ? last.end - last.start
                                                                                  : ~uint64_t{0};
}

// One bit for each eight bytes of the arguments that point to tiling data.
inline constexpr uint64_t kOwnedPointers = ASCENDC_CUDA_OWNED_POINTERS;

// In a specialised build, the arguments and then the tiling data. A word that held an operand's address has a stand-in.
inline constexpr uint64_t kConstants[] = {ASCENDC_CUDA_CONSTANTS};

constexpr uint64_t constant_word(uint32_t word) { return word < sizeof(kConstants) / 8 ? kConstants[word] : 0; }

constexpr bool are_constant(uint32_t offset, uint32_t bytes) {
  for (uint32_t word = offset / 8; engine::kIsSpecialised && word < (offset + bytes + 7) / 8; ++word) {
    if (constant_word(word) == ASCENDC_CUDA_ADDRESS || constant_word(word) == ASCENDC_CUDA_ALIGNED_ADDRESS)
      return false;
  }
  return engine::kIsSpecialised;
}

template <class T, uint32_t kOffset, class Given>
ASCENDC_INLINE T unpack(const Given& given) {
  const uint8_t* const constants = reinterpret_cast<const uint8_t*>(kConstants);
  constexpr bool kIsKnown = are_constant(kOffset, sizeof(T));
  const uint8_t* const arguments = kIsKnown ? constants : given.arguments;
  if constexpr (std::is_pointer_v<T> && kOffset < 8 * 64 && (kOwnedPointers >> kOffset / 8 % 64 & 1) != 0) {
    const bool is_first = (kOwnedPointers & ((uint64_t{1} << kOffset / 8) - 1)) == 0;
    constexpr bool kIsConstant = are_constant(sizeof(given.arguments), sizeof(given.tiling));
    const uint8_t* const tiling = kIsConstant ? constants + sizeof(given.arguments) : given.tiling;
    return (T)(tiling + (is_first ? 0 : *reinterpret_cast<const uint64_t*>(arguments + kOffset)));
  } else if constexpr (std::is_pointer_v<T> && constant_word(kOffset / 8) == ASCENDC_CUDA_ALIGNED_ADDRESS) {
    return (T)__builtin_assume_aligned((const void*)*reinterpret_cast<const T*>(arguments + kOffset), 16);
  } else {
    return *reinterpret_cast<const T*>(arguments + kOffset);
  }
}

template <uint32_t end, class... Parameters>
struct Layout {
  template <auto kernel, class Given, class... Values>
  ASCENDC_INLINE static void call(const Given&, Values... values) {
    if constexpr (engine::kMode == engine::Mode::kLockstep) __syncthreads();
    kernel(values...);
  }
};

template <uint32_t end, class First, class... Rest>
struct Layout<end, First, Rest...> {
  static constexpr uint32_t kOffset = (end + alignof(First) - 1) / alignof(First) * alignof(First);

  template <auto kernel, class Given, class... Values>
  ASCENDC_INLINE static void call(const Given& given, Values... values) {
    const First value = unpack<First, kOffset>(given);
    if constexpr (sizeof...(Rest) == 0 && std::is_pointer_v<First> && engine::kMode != engine::Mode::kProbe) {
      engine::set_last_argument(
          {(uintptr_t)value, (uintptr_t)value + *reinterpret_cast<const uint64_t*>(given.arguments + kOffset + 8)});
    }
    Layout<kOffset + sizeof(First), Rest...>::template call<kernel>(given, values..., value);
  }
};

template <class Given>
ASCENDC_INLINE void set_up_core(const Given& given) {
  constexpr uint32_t kGiven = sizeof(AscendcCudaLaunch) / 8, kAll = sizeof(engine::Core) / 8;
  const uint32_t word = engine::cuda::thread();
  if (word < kAll) {
    const uint64_t value = word < kGiven ? reinterpret_cast<const uint64_t*>(&given.launch)[word] : 0;
    reinterpret_cast<uint64_t*>(&engine::core)[word] = value;
  }
  __syncthreads();
  if (kOwnedPointers != 0 && word == 0) {
    engine::core.launch.ranges[ASCENDC_CUDA_RANGES - 1] = {
        reinterpret_cast<uintptr_t>(given.tiling), reinterpret_cast<uintptr_t>(given.tiling + sizeof(given.tiling))};
  }
}

// With no barrier, since only the thread that writes to the core reads it.
template <class Given>
ASCENDC_INLINE void set_up_file(const Given& given) {
  using namespace engine;
  file::write(file::kRange, given.launch.ranges[lane() < given.launch.range_count ? lane() : 0]);
  file::write(file::kExchangeSide, 0), file::write(file::kAccesses, 0), file::write(file::kIsLookDue, 0);
  clear_refused_copy();
  set_last_argument({});
  if (is_spokesman()) core.launch.fault = given.launch.fault, core.launch.title = given.launch.title;
}

template <auto kernel, class Given, class... Parameters>
ASCENDC_INLINE void run_block(const Given& given, void (*)(Parameters...)) {
  using engine::kMode, engine::Mode;
  static_assert(sizeof(engine::Core) / 8 <= 2 * engine::kWarp, "The smallest block must be able to set it up.");
  if constexpr (kMode == Mode::kRegisters) set_up_file(given);
  if constexpr (kMode == Mode::kLockstep || kMode == Mode::kScalar) set_up_core(given);
  if (kMode == Mode::kScalar && engine::cuda::thread() != 0) {
    if (engine::cuda::thread() >= engine::kWarp) engine::serve_scalar_thread();
    return;
  }
  Layout<0, std::decay_t<Parameters>...>::template call<kernel>(given);
  if constexpr (kMode != Mode::kProbe) engine::raise_refused_copy(), engine::finish_block();
}

}  // namespace ascendc::exports

#define ASCENDC_CUDA_ENTRY(symbol, argument_bytes, tiling_bytes, ...)                             \
  extern "C" __attribute__((global)) __launch_bounds__(ASCENDC_CUDA_BOUNDS) void symbol(          \
      const __grid_constant__::ascendc::exports::Parameter<argument_bytes, tiling_bytes> given) { \
    ::ascendc::exports::run_block<&__VA_ARGS__>(given, &__VA_ARGS__);                             \
  }
