// What `kernel<<<blocks, l2, stream>>>(arguments...)` becomes:
//   ::ascendc::Launch("kernel", [=](auto... values) { kernel(values...); }, namer, blocks, l2, stream)(arguments...)
#pragma once

#include <ascendc/engine.h>
#include <ascendc/exports.h>
#include <ascendc/launch_error.h>

// The compiler (targets/cube_half.py) finds these strings in what it has built, and so learns which instances of a
// template the source launches. This is in no namespace, since g++ would leave that out of the kernel's name.
template <auto kernel>
const char* ascendc_key_of() {
  return __PRETTY_FUNCTION__;
}

namespace ascendc {

#if defined(__AVX512F__)
inline constexpr AscendcVariant kVariant = ASCENDC_VARIANT_AVX512;
#elif defined(__AVX2__)
inline constexpr AscendcVariant kVariant = ASCENDC_VARIANT_AVX2;
#else
inline constexpr AscendcVariant kVariant = ASCENDC_VARIANT_PORTABLE;
#endif

// Carries a kernel's address and device code as template arguments, which tell the cuda engine what to build. If the
// source may use cube cores, it has a cube half.
template <auto kernel, const char* code, const AscendcCubeHalf*... cube_half>
struct Named {
  static constexpr bool kMayBeMixed = sizeof...(cube_half) != 0;

  static const AscendcCode* packed_code() {
    static const AscendcCode built{exports::entry_of<kernel>(kernel), cube_half..., ascendc_key_of<kernel>()};
    return &built;
  }

  static const char* signature() { return __PRETTY_FUNCTION__; }
  static const char* device_code() { return code; }
  static constexpr auto kAddress = kernel;
};

// Starts each entry of a source that has a cube half, which a launch finds only through Named.
ASCENDC_INLINE void check_launch(const char* entry, bool uses_cube_half, ASCENDC_SITE) {
  if (!uses_cube_half || engine::cores_per_block(ASCENDC_CUBE_CORE) != 0) return;
  engine::fault({entry, site},
                "this kernel uses cube cores, and its launch has none. Launch it from the source that defines it, by "
                "one name and with all its template arguments.");
}

// Makes an expression depend on a template parameter, so that naming an overloaded kernel is not a compile error.
struct Postpone {
  template <class Function>
  static constexpr Function* same(Function* function) {
    return function;
  }
};

// `Namer` takes a Postpone and returns a Named. It is not invocable if the launch names no single function.
template <class Kernel, class Namer>
class Launch {
 public:
  Launch(const char* name, Kernel kernel, Namer, uint32_t blocks, const void* /*l2_control*/ = nullptr,
         void* stream = nullptr)
      : name_(name), kernel_(kernel), blocks_(blocks), stream_(static_cast<AscendcStream*>(stream)) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    const auto block = [kernel = kernel_, arguments...] { kernel(Passed<Arguments>{arguments}...); };
    static_assert(std::is_trivially_copyable_v<decltype(block)>,
                  "A kernel takes pointers, numbers and plain structs. For a tensor, pass its data pointer.");
    static AscendcKernel* const descriptor = describe<decltype(block)>(name_);

    AscendcOperand operands[sizeof...(Arguments) + 1];
    char positions[sizeof...(Arguments) + 1][4], scalars[32 * sizeof...(Arguments) + 1] = "";
    size_t count = 0;
    int position = 0, written = 0;
    const bool is_captured = ascendc_stream_capture_id(stream_) != 0;
    [[maybe_unused]] const auto add_argument = [&](auto argument) {
      ++position;
      if constexpr (std::is_pointer_v<decltype(argument)>) {
        __builtin_snprintf(positions[count], sizeof(positions[count]), "%d", position % 1000);
        operands[count] = {positions[count], argument, 0, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_UNKNOWN};
        ++count;
      } else if constexpr (std::is_arithmetic_v<decltype(argument)>) {
        if (!is_captured) return;
        const char* const format = std::is_integral_v<decltype(argument)> ? "%s%d=%.0Lf" : "%s%d=%Lg";
        written += __builtin_snprintf(scalars + written, 32, format, written == 0 ? "#" : ", #", position % 1000,
                                      static_cast<long double>(argument));
      }
    };
    (add_argument(arguments), ...);
    AscendcLaunch record{sizeof(record), descriptor, blocks_, &block, sizeof(block), nullptr, operands, count, scalars};
    if constexpr (std::is_invocable_v<Namer, Postpone>) {
      constexpr auto kAddress = std::invoke_result_t<Namer, Postpone>::kAddress;
      if constexpr (may_be_mixed()) {
        static_assert(
            count_parameters(kAddress) == sizeof...(Arguments),
            "In a source that uses the cube unit, a launch must give every argument, even one with a default.");
      }
      if (may_be_mixed() || ascendc_uses_cuda()) return submit_packed(record, kAddress, arguments...);
    }
    submit(record);
  }

 private:
  // Both halves of a mixed kernel take the arguments as bytes.
  static constexpr bool may_be_mixed() {
    if constexpr (std::is_invocable_v<Namer, Postpone>) return std::invoke_result_t<Namer, Postpone>::kMayBeMixed;
    return false;
  }

  template <class... Parameters>
  static constexpr size_t count_parameters(void (*)(Parameters...)) {
    return sizeof...(Parameters);
  }

  template <class... Parameters, class... Arguments>
  void submit_packed(AscendcLaunch record, void (*)(Parameters...), Arguments... arguments) const {
    using Layout = exports::Layout<0, std::decay_t<Parameters>...>;
    alignas(16) char packed[Layout::kBytes] = {};
    if constexpr (sizeof...(Parameters) == sizeof...(Arguments)) {
      Layout::pack(packed, Passed<Arguments>{arguments}...);
    } else {  // Default arguments are unknown here, so they cannot be packed.
      AscendcKernel* without_device_code = nullptr;
      throw_if_failed(ascendc_kernel_create(name_, nullptr, nullptr, &without_device_code));
      record.kernel = without_device_code;
    }
    record.arguments = packed;
    record.argument_bytes = sizeof(packed);
    submit(record);
  }

  void submit(const AscendcLaunch& record) const {
    if (const AscendcStatus status = ascendc_launch(stream_, &record);
        status != ASCENDC_OK && !ascendc_defer_error(status)) {
      throw_if_failed(status);
    }
  }

  // The vendor's compiler lets a launch pass void* for any pointer.
  struct AnyPointer {
    template <class T>
    operator T*() const {
      return static_cast<T*>(const_cast<void*>(address));
    }

    const void* address;
  };

  template <class T>
  using Passed = std::conditional_t<lang::kIsOneOf<T, void*, const void*>, AnyPointer, T>;

  template <class Block>
  static AscendcKernel* describe(const char* name) {
    // This source is compiled once, so one entry serves the checker and every processor that can run it.
    const AscendcCodeSource source = [](void*, AscendcVariant variant) -> const AscendcCode* {
      if (variant < kVariant) return nullptr;
      if constexpr (may_be_mixed()) {
        return std::invoke_result_t<Namer, Postpone>::packed_code();
      } else {
        static constexpr AscendcEntry kEntry = [](AscendcCore* core, const void* block) {
          return engine::run_block(core, *static_cast<const Block*>(block));
        };
        static constexpr AscendcCode kCode{kEntry, nullptr, nullptr};
        return &kCode;
      }
    };
    AscendcKernel* kernel = nullptr;
    throw_if_failed(ascendc_initialize(ASCENDC_ABI_VERSION));
    throw_if_failed(ascendc_kernel_create(name, source, nullptr, &kernel));
    if constexpr (std::is_invocable_v<Namer, Postpone>) {
      using Name = std::invoke_result_t<Namer, Postpone>;
      ascendc_kernel_set_device_code(kernel, Name::device_code(), Name::signature());
    }
    return kernel;
  }

  const char* name_;
  Kernel kernel_;
  uint32_t blocks_;
  AscendcStream* stream_;
};

}  // namespace ascendc
