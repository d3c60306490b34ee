// What a kernel library tells Python about its kernels and structs. ascendc/compiler/frontend/exports.py generates the
// code that instantiates these templates, and reads the results.
#pragma once

#include <ascendc/engine.h>

namespace ascendc::exports {

struct Type {
  char kind;  // ? bool, i signed, u unsigned, f float, h half, b bfloat16, * pointer, [ array, { struct, v void
  uint32_t bytes;
  const char* (*signature)();  // Holds the type's name.
  const Type* element;         // Of a pointer or an array.
};

struct Member {
  uint32_t offset;
  const Type* type;
};

// A kernel and its parameters, or a struct and its fields.
struct Export {
  AscendcCode code;
  uint32_t bytes;
  uint32_t member_count;
  const Member* members;
  const Type* type;                           // Of a struct.
  const unsigned char* value_mask = nullptr;  // Zero at the struct's padding, so Python can detect a missed field.
};

template <class T>
const char* signature() {
  return __PRETTY_FUNCTION__;
}

template <class T>
constexpr Type describe();

template <class T>
inline constexpr Type kType = describe<std::remove_cv_t<T>>();

template <class T>
constexpr Type describe() {
  if constexpr (std::is_enum_v<T>) {
    return {describe<std::underlying_type_t<T>>().kind, sizeof(T), &signature<T>, nullptr};
  } else if constexpr (std::is_void_v<T>) {
    return {'v', 0, &signature<T>, nullptr};
  } else if constexpr (std::is_pointer_v<T>) {
    return {'*', sizeof(T), &signature<T>, &kType<std::remove_pointer_t<T>>};
  } else if constexpr (std::is_array_v<T>) {
    return {'[', sizeof(T), &signature<T>, &kType<std::remove_extent_t<T>>};
  } else {
    const char kind = std::is_same_v<T, bool>         ? '?'
                      : std::is_same_v<T, half>       ? 'h'
                      : std::is_same_v<T, bfloat16_t> ? 'b'
                      : std::is_floating_point_v<T>   ? 'f'
                      : std::is_integral_v<T>         ? (std::is_signed_v<T> ? 'i' : 'u')
                                                      : '{';
    return {kind, sizeof(T), &signature<T>, nullptr};
  }
}

// The runtime pads its copy of tiling data, so the last argument's true length is sent after the arguments.
struct SizedArgument {
  const void* address;
  uint64_t bytes;
};

inline thread_local SizedArgument last_argument{};

inline uint64_t bytes_supplied_at(const void* address) {
  return address != nullptr && address == last_argument.address ? last_argument.bytes : ~uint64_t{0};
}

// Lays the parameters out as a struct would, after `end` bytes of earlier ones.
template <uint32_t end, class... Parameters>
struct Layout {
  static constexpr uint32_t kBytes = (end + 7) / 8 * 8 + sizeof(SizedArgument::bytes);

  static constexpr void list(Member*) {}
  static void pack(char* arguments) { __builtin_memset(arguments + kBytes - 8, 0xFF, sizeof(SizedArgument::bytes)); }

  template <auto kernel, class... Values>
  ASCENDC_INLINE static void call(const char*, Values... values) {
    kernel(values...);
  }
};

template <uint32_t end, class First, class... Rest>
struct Layout<end, First, Rest...> {
  static_assert(std::is_trivially_copyable_v<First>, "A kernel takes pointers, numbers and plain structs.");
  static constexpr uint32_t kOffset = (end + alignof(First) - 1) / alignof(First) * alignof(First);
  using Next = Layout<kOffset + sizeof(First), Rest...>;
  static constexpr uint32_t kBytes = Next::kBytes;

  static constexpr void list(Member* members) {
    *members = {kOffset, &kType<First>};
    Next::list(members + 1);
  }

  template <class... Values>
  static void pack(char* arguments, First first, Values... rest) {
    __builtin_memcpy(arguments + kOffset, &first, sizeof(First));
    Next::pack(arguments, rest...);
  }

  template <auto kernel, class... Values>
  ASCENDC_INLINE static void call(const char* arguments, Values... values) {
    if constexpr (sizeof...(Rest) == 0 && std::is_same_v<std::remove_cv_t<std::remove_pointer_t<First>>, uint8_t> &&
                  std::is_pointer_v<First>) {
      last_argument = *reinterpret_cast<const SizedArgument*>(arguments + kOffset);
    }
    Next::template call<kernel>(arguments, values..., *reinterpret_cast<const First*>(arguments + kOffset));
  }
};

template <auto kernel, class... Parameters>
constexpr AscendcEntry entry_of(void (*)(Parameters...)) {
  return [](AscendcCore* core, const void* arguments) {
    using Arguments = Layout<0, std::decay_t<Parameters>...>;
    return engine::run_block(core, [=] { Arguments::template call<kernel>(static_cast<const char*>(arguments)); });
  };
}

template <auto kernel, class... Parameters>
Export describe_kernel(void (*)(Parameters...), const AscendcCubeHalf* cube_half, const char* key) {
  using Arguments = Layout<0, std::decay_t<Parameters>...>;
  static Member members[sizeof...(Parameters) + 1];
  Arguments::list(members);
  return {{entry_of<kernel>(kernel), cube_half, key}, Arguments::kBytes, sizeof...(Parameters), members, nullptr};
}

template <auto kernel>
Export of_kernel(const AscendcCubeHalf* cube_half = nullptr, const char* key = nullptr) {
  return describe_kernel<kernel>(kernel, cube_half, key);
}

template <class Struct>
const unsigned char* value_mask() {
#if __has_builtin(__builtin_clear_padding)
  if constexpr (std::is_trivially_copyable_v<Struct>) {
    alignas(Struct) static unsigned char bytes[sizeof(Struct)];
    __builtin_memset(bytes, 0xFF, sizeof(Struct));
    __builtin_clear_padding(reinterpret_cast<Struct*>(bytes));
    return bytes;
  }
#endif
  return nullptr;
}

template <class Struct, class... Members>
Export of_struct(Members... given) {
  static const Member members[] = {given..., {}};
  return {{}, sizeof(Struct), sizeof...(Members), members, &kType<Struct>, value_mask<Struct>()};
}

}  // namespace ascendc::exports
