// The macros that define a tiling struct. The struct describes its own fields, and the kernel's copy is made from that.
#pragma once

#include <ascendc/op_host_abi.h>
#include <ascendc/tilings.h>

#include <type_traits>

namespace optiling {

using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;

}  // namespace optiling

// Two ops often give their tiling structs one name. The linker would keep one copy of any function that is not inlined.
#define ASCENDC_TILING_METHOD __attribute__((always_inline)) inline

namespace ascendc {
namespace op_host {

// Picks one of a struct's `ascendc_field` overloads.
template <int position>
struct FieldIndex {};

inline void save_tiling(void* target, size_t capacity, const void* tiling, size_t bytes) {
  if (bytes > capacity) {
    char reason[160];
    __builtin_snprintf(reason, sizeof(reason),
                       "its tiling data of %zu bytes overflows a buffer of %zu. Make the struct smaller.", bytes,
                       capacity);
    ascendc_host_abort(reason);
  }
  __builtin_memcpy(target, tiling, bytes);
}

namespace {

template <class Struct, int count = Struct::kAscendcFields>
struct Describer {
  static void list(AscendcTilingField* fields) {
    Describer<Struct, count - 1>::list(fields);
    fields[count - 1] = Struct::ascendc_field(FieldIndex<count - 1>());
  }

  static const AscendcTilingStruct* describe() {
    static AscendcTilingField fields[count];
    static const AscendcTilingStruct whole{Struct::ascendc_name(), sizeof(Struct), count, (list(fields), fields)};
    return &whole;
  }
};

template <class Struct>
struct Describer<Struct, 0> {
  static void list(AscendcTilingField*) {}

  static const AscendcTilingStruct* describe() {
    static const AscendcTilingStruct whole{Struct::ascendc_name(), sizeof(Struct), 0, nullptr};
    return &whole;
  }
};

// A kernel does not know the host's aliases and enums, so a number is spelt by its size. `written` is the host's name.
template <class T, typename std::enable_if<std::is_scalar<T>::value, int>::type = 0>
AscendcTilingField field_of(const char* name, const char* /*written*/, uint64_t length, int) {
  using Number = typename std::conditional<std::is_enum<T>::value, std::underlying_type<T>, std::decay<T>>::type::type;
  const char* const integers[] = {"uint8_t", "uint16_t", "uint32_t", "uint64_t"};
  const char* const integer = integers[__builtin_ctz(sizeof(T)) % 4] + std::is_signed<Number>::value;
  const char* const real = sizeof(T) == sizeof(float) ? "float" : "double";
  return {name,
          std::is_same<T, bool>::value       ? "bool"
          : std::is_floating_point<T>::value ? real
                                             : integer,
          length, nullptr};
}

template <class T, int = T::kAscendcFields>
AscendcTilingField field_of(const char* name, const char* /*written*/, uint64_t length, int) {
  return {name, T::ascendc_name(), length, &Describer<T>::describe};
}

template <class T>
AscendcTilingField field_of(const char* name, const char* written, uint64_t length, ...) {
  return {name, written, length, nullptr};
}

}  // namespace
}  // namespace op_host
}  // namespace ascendc

inline uint64_t TCubeTiling::GetDataSize() const { return sizeof(*this); }

inline void TCubeTiling::SaveToBuffer(void* target, uint64_t capacity) const {
  ::ascendc::op_host::save_tiling(target, capacity, this, sizeof(*this));
}

// The constructor clears the padding too, so that equal tilings have equal bytes.
#define BEGIN_TILING_DATA_DEF(Name)                                                                \
  class Name {                                                                                     \
   public:                                                                                         \
    enum { kAscendcFirstField = __COUNTER__ + 1 };                                                 \
    ASCENDC_TILING_METHOD Name() { __builtin_memset(static_cast<void*>(this), 0, sizeof(*this)); } \
    ASCENDC_TILING_METHOD size_t GetDataSize() const { return (sizeof(*this) + 7) / 8 * 8; }       \
    ASCENDC_TILING_METHOD void SaveToBuffer(void* target, size_t capacity) const {                 \
      ::ascendc::op_host::save_tiling(target, capacity, this, sizeof(*this));                      \
    }                                                                                              \
    ASCENDC_TILING_METHOD static const char* ascendc_name() { return #Name; }

#define END_TILING_DATA_DEF                                   \
  enum { kAscendcFields = __COUNTER__ - kAscendcFirstField }; \
  }                                                           \
  ;

#define ASCENDC_DESCRIBE_FIELD(type, length, name)                        \
  ASCENDC_TILING_METHOD static AscendcTilingField ascendc_field(          \
      ::ascendc::op_host::FieldIndex<__COUNTER__ - kAscendcFirstField>) { \
    return ::ascendc::op_host::field_of<type>(#name, #type, length, 0);   \
  }

#define TILING_DATA_FIELD_DEF(type, name)                                                \
  type name##_;                                                                          \
  ASCENDC_TILING_METHOD void set_##name(type ascendc_value) { name##_ = ascendc_value; } \
  ASCENDC_TILING_METHOD type get_##name() const { return name##_; }                      \
  ASCENDC_DESCRIBE_FIELD(type, 0, name)

#define TILING_DATA_FIELD_DEF_ARR(type, length, name)                 \
  type name##_[length];                                               \
  ASCENDC_TILING_METHOD void set_##name(const type* ascendc_values) { \
    __builtin_memmove(name##_, ascendc_values, sizeof(name##_));      \
  }                                                                   \
  ASCENDC_TILING_METHOD type* get_##name() { return name##_; }        \
  ASCENDC_DESCRIBE_FIELD(type, length, name)

#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
  type name;                                     \
  ASCENDC_DESCRIBE_FIELD(type, 0, name)
