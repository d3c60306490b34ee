// A fault is described in host memory, and ends its block. A trap would leave the whole CUDA context unusable.
#pragma once

#include "core.h"

namespace ascendc::engine {

// Takes %s, %d, %u and %p, with any length modifiers.
class FaultText {
 public:
  explicit FaultText(AscendcCudaFault& fault) : next_(fault.text), last_(fault.text + sizeof(fault.text) - 1) {}

  void add(const char* text) {
    while (*text != 0) add(*text++);
  }

  void add(char letter) {
    if (next_ != last_) *next_++ = letter;
    *next_ = 0;
  }

  void add(char kind, uint64_t value) {
    if (kind == 's') return add(reinterpret_cast<const char*>(value));
    if (kind == 'd' && static_cast<int64_t>(value) < 0) add('-'), value = -value;
    if (kind == 'p') add("0x");
    const uint64_t base = kind == 'p' ? 16 : 10;
    uint64_t place = 1;
    while (value / place >= base) place *= base;
    for (; place != 0; place /= base) add("0123456789abcdef"[value / place % base]);
  }

 private:
  char* next_;
  char* const last_;
};

struct FaultValues {
  // By shifting, since an index would need a stack.
  ASCENDC_INLINE uint64_t take() {
    const uint64_t first = values[0];
#pragma unroll
    for (int at = 1; at < 10; ++at) values[at - 1] = values[at];
    return first;
  }

  uint64_t values[10];
};

[[noreturn]] __attribute__((noinline)) inline void report_fault(Call call, const char* format, FaultValues values) {
  AscendcCudaFault& fault = *core.launch.fault;
  if (is_spokesman() && atomicExch(&fault.is_claimed, 1) == 0) {
    FaultText text(fault);
    if (call.site.line != 0) text.add(call.site.file), text.add(':'), text.add('d', call.site.line), text.add(": ");
    text.add(call.name), text.add(": ");
    for (; *format != 0; ++format) {
      if (*format != '%') {
        text.add(*format);
        continue;
      }
      while (*++format == 'l') continue;
      text.add(*format, values.take());
    }
    fault.block = block_index(), fault.block_count = block_count(), fault.title = core.launch.title;
    __threadfence_system();
    *static_cast<volatile uint32_t*>(&fault.is_complete) = 1;
  }
  if (ASCENDC_CUDA_WAITS && is_spokesman()) atomicExch(&core.launch.launch_sync->has_failed, 1);
  finish_block();
  asm volatile("exit;");
  __builtin_unreachable();
}

// Keeps the padding of the values out of each place that can fault.
template <class... Values>
[[noreturn]] __attribute__((noinline)) void pad_and_report(Call call, const char* format, Values... values) {
  report_fault(call, format, {{(uint64_t)values...}});
}

template <class... Values>
ASCENDC_FAULTS ASCENDC_INLINE void fault(Call call, const char* format, Values... values) {
  if constexpr (kMode == Mode::kSurvey) {
    asm volatile("exit;");
    __builtin_unreachable();
  } else if constexpr (kMode != Mode::kProbe) {
    pad_and_report(call, format, values...);
  }
}

// An access must stay in the mapped memory in which its tensor starts. A pointer that the kernel has read from memory
// lies in no known range, and is trusted.
ASCENDC_INLINE bool leaves_memory(const void* buffer_base, const void* address, uint64_t bytes) {
  if constexpr (kMode == Mode::kProbe || kMode == Mode::kSurvey) return false;
  const auto leaves = [=](const AscendcCudaRange& range) {
    // Signed, so that neither a negative offset nor a huge length wraps around.
    const int64_t start = range.start, end = range.end, own = reinterpret_cast<intptr_t>(buffer_base),
                  first = reinterpret_cast<intptr_t>(address);
    return (own >= start) & (own < end) & ((first < start) | (first > end - static_cast<int64_t>(bytes)));
  };
  bool is_wrong = reinterpret_cast<uintptr_t>(buffer_base) >> 32 == 0;
  if constexpr (kMode == Mode::kRegisters) {
    is_wrong |= __any_sync(kWholeWarp, leaves(file::read<AscendcCudaRange>(file::kRange)));
  } else if constexpr (kMode == Mode::kLockstep) {
    is_wrong |= __any_sync(kWholeWarp, leaves(core.launch.ranges[lane() % ASCENDC_CUDA_RANGES]));
  } else {
    for (const AscendcCudaRange& range : core.launch.ranges) is_wrong |= leaves(range);
  }
  return is_wrong;
}

ASCENDC_INLINE void check_access(Call call, const void* buffer_base, const void* address, uint64_t bytes) {
  if (leaves_memory(buffer_base, address, bytes)) {
    fault(call, "%llu bytes at GM address %p lie outside device memory. Check SetGlobalBuffer and the offset.", bytes,
          address);
  }
}

// In registers, a branch before each copy would make its loads wait for those of the last. So a bad copy is left out,
// and raised before the kernel writes GM or reads a value.
ASCENDC_INLINE bool has_refused_a_copy() {
  if constexpr (kMode == Mode::kRegisters) return file::read<uint32_t>(file::kRefusedLine) != 0;
  return false;
}

ASCENDC_INLINE void check_source_of_copy(Call call, const void* buffer_base, const void* address, uint64_t bytes) {
  if constexpr (kMode == Mode::kRegisters) {
    const bool is_refused = leaves_memory(buffer_base, address, bytes);
    const char* const earlier_file = file::read<const char*>(file::kRefusedFile);
    const int earlier_line = file::read<int>(file::kRefusedLine);
    file::write(file::kRefusedFile, is_refused ? call.site.file : earlier_file);
    file::write(file::kRefusedLine, is_refused ? call.site.line : earlier_line);
  } else {
    check_access(call, buffer_base, address, bytes);
  }
}

ASCENDC_INLINE void clear_refused_copy() {
  file::write<const char*>(file::kRefusedFile, nullptr);
  file::write(file::kRefusedLine, 0);
}

ASCENDC_INLINE void raise_refused_copy() {
  if constexpr (kMode == Mode::kRegisters) {
    if (has_refused_a_copy()) {
      const auto site =
          lang::Site::here(file::read<const char*>(file::kRefusedFile), file::read<int>(file::kRefusedLine));
      fault({"DataCopy", site}, "its source lies outside device memory. Check SetGlobalBuffer and the offset.");
    }
    clear_refused_copy();  // So that ptxas knows.
  }
}

}  // namespace ascendc::engine
