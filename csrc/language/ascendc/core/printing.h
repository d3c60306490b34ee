// A printf that checks its values against its format, since a mismatch would crash or print nonsense.
#pragma once

#include <ascendc/engine.h>
#include <ascendc/numbers.h>

namespace ascendc::builtins {

// Converts a value to the type in which it is passed to the C library.
template <class T>
constexpr auto printable(T value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<std::conditional_t<engine::kPrintsNarrowIntegers && sizeof(T) <= 4, int32_t, int64_t>>(value);
  } else if constexpr (std::is_same_v<decltype(lang::widen(value)), float>) {
    return static_cast<double>(lang::widen(value));
  } else {
    return value;
  }
}

enum class PrintfKind : uint8_t { kNothing, kInteger, kFloat, kLongFloat, kText, kPointer, kOther };

template <class T>
constexpr PrintfKind printf_kind() {
  if constexpr (std::is_pointer_v<T>) {
    using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
    return lang::kIsOneOf<Element, char, signed char, unsigned char> ? PrintfKind::kText : PrintfKind::kPointer;
  } else {
    return std::is_integral_v<T>                  ? PrintfKind::kInteger
           : std::is_same_v<T, double>            ? PrintfKind::kFloat
           : std::is_floating_point_v<T>          ? PrintfKind::kLongFloat
           : std::is_same_v<T, decltype(nullptr)> ? PrintfKind::kPointer
                                                  : PrintfKind::kOther;
  }
}

constexpr bool is_among(char letter, const char* letters) {
  while (*letters != 0 && *letters != letter) ++letters;
  return *letters != 0;
}

// Faults unless the values suit the format. The list `kinds` ends in kNothing.
__attribute__((noinline)) inline void check_format(lang::Call call, const char* format, const PrintfKind* kinds) {
  int position = 0;
  const auto take = [&](const char* wanted, PrintfKind kind, bool takes_pointers) {
    const PrintfKind given = kinds[position];
    if (given == PrintfKind::kNothing) {
      return engine::fault(call, "the format \"%s\" needs more than %d values. Pass one for each conversion.", format,
                           position);
    }
    ++position;
    if (given == kind || (takes_pointers && (given == PrintfKind::kText || given == PrintfKind::kPointer))) return;
    const char* const remedy = given == PrintfKind::kInteger     ? "Print an integer with %d"
                               : given == PrintfKind::kFloat     ? "Print a float with %f"
                               : given == PrintfKind::kText      ? "Print text with %s"
                               : given == PrintfKind::kOther     ? "Print its fields or elements one by one"
                               : given == PrintfKind::kLongFloat ? "Print a long double with %Lf"
                                                                 : "Print a pointer with %p";
    engine::fault(call, "the format \"%s\" needs %s as value %d. %s.", format, wanted, position, remedy);
  };
  for (const char* next = format; *next != 0; ++next) {
    if (*next != '%' || *++next == '%') continue;
    for (; is_among(*next, "-+ #'0123456789.*hlLqjzt"); ++next) {
      if (*next == '*') take("an integer", PrintfKind::kInteger, false);
    }
    if (is_among(*next, "diuoxXcp")) {
      take("an integer or a pointer", PrintfKind::kInteger, true);
    } else if (is_among(*next, "fFeEgGaA")) {
      next[-1] == 'L' ? take("a long double", PrintfKind::kLongFloat, false)
                      : take("a float", PrintfKind::kFloat, false);
    } else if (*next == 's' && next[-1] != 'l') {
      take("text", PrintfKind::kText, false);
    } else {
      return engine::fault(call, "the format \"%s\" has an unknown conversion. Write %s for a percent sign.", format,
                           "%%");
    }
  }
}

template <class... Values>
int checked_print(lang::Site site, const char* format, Values... values) {
  static constexpr PrintfKind kKinds[] = {printf_kind<Values>()..., PrintfKind::kNothing};
  // Host code that shares a file with a kernel gets this printf too.
  if (engine::is_in_kernel()) check_format({"printf", site}, format, kKinds);
  return engine::print(format, values...);
}

}  // namespace ascendc::builtins
