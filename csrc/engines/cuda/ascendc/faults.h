// Faults, and the bounds check for GM. The first block to fault writes its message to host memory, and each one that
// faults exits normally. A trap would leave the whole CUDA context unusable.
#pragma once

#include "core.h"

namespace ascendc::engine {

// Formats a message, since device code has no snprintf. It supports %s, %d, %u and %p.
class FaultText {
 public:
  explicit FaultText(AscendcCudaReport& report) : next_(report.text), last_(report.text + sizeof(report.text) - 1) {}

  void add(const char* text) {
    while (*text != 0) add(*text++);
  }

  void add(char character) {
    if (next_ != last_) *next_++ = character;
    *next_ = 0;
  }

  void add(char kind, uint64_t value) {
    if (kind == 's') return add(reinterpret_cast<const char*>(value));
    if (kind == 'd' && static_cast<int64_t>(value) < 0) add('-'), value = -value;
    if (kind == 'p') add("0x");
    const uint64_t base = kind == 'p' ? 16 : 10;
    uint64_t power = 1;
    while (value / power >= base) power *= base;
    for (; power != 0; power /= base) add("0123456789abcdef"[value / power % base]);
  }

 private:
  char* next_;
  char* const last_;
};

struct FaultValues {
  // Removes the first value by shifting the others, since indexing at run time would need a stack.
  ASCENDC_INLINE uint64_t take() {
    const uint64_t first = values[0];
#pragma unroll
    for (int index = 1; index < 10; ++index) values[index - 1] = values[index];
    return first;
  }

  uint64_t values[10];
};

// For one thread. Returns the position of this core's report in the record, or one past the end if it gets none.
ASCENDC_INLINE uint32_t claim_report(AscendcCudaFault& fault) {
  if constexpr (ASCENDC_CUDA_WAITS) {
    AscendcCudaLaunchSync& launch_sync = *core.launch.launch_sync;
    if (cuda::block() < load_volatile(&launch_sync.reporting_cores)) return atomicAdd(&launch_sync.reports, 1);
  }
  if (atomicExch(&fault.is_claimed, 1) != 0) return ASCENDC_CUDA_MAX_REPORTS;
  fault.is_deadlock = 0;
  return 0;
}

[[noreturn]] __attribute__((noinline)) inline void report_fault(Call call, const char* format, FaultValues values) {
  AscendcCudaFault& fault = *core.launch.fault;
  if (const uint32_t position = is_leader() ? claim_report(fault) : ~0u; position < ASCENDC_CUDA_MAX_REPORTS) {
    AscendcCudaReport& report = fault.reports[position];
    FaultText text(report);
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
    report.block = block_index(), report.sub_block = sub_block_index(), report.kind = ASCENDC_CORE_KIND;
    report.is_in_mixed_kernel = cores_per_block(ASCENDC_CUBE_CORE) != 0;
    fault.block_count = block_count(), fault.title = core.launch.title;
    __threadfence_system();
    *static_cast<volatile uint32_t*>(&report.is_written) = 1;
    __threadfence_system();
    if (position == 0) *static_cast<volatile uint32_t*>(&fault.is_complete) = 1;
  }
  if (ASCENDC_CUDA_WAITS && is_leader()) atomicExch(&core.launch.launch_sync->has_failed, 1);
  finish_block();
  asm volatile("exit;");
  __builtin_unreachable();
}

// Pads the values to the size of FaultValues here, so that each call site stays small.
template <class... Values>
[[noreturn]] __attribute__((noinline)) void pad_and_report(Call call, const char* format, Values... values) {
  report_fault(call, format, {{(uint64_t)values...}});
}

template <class... Values>
ASCENDC_FAULTS ASCENDC_INLINE void fault(Call call, const char* format, Values... values) {
  if constexpr (kMode == Mode::kLayoutAnalysis) {
    asm volatile("exit;");
    __builtin_unreachable();
  } else if constexpr (kMode != Mode::kEffectAnalysis) {
    pad_and_report(call, format, values...);
  } else if constexpr (ascendc_on_cube) {
    ASCENDC_ANNOTATE("faults");
  }
}

// An access must stay in the range of mapped memory in which its tensor starts. A pointer that the kernel has read from
// memory may lie in no known range, and is then trusted. In lockstep, each lane of a warp checks one range.
ASCENDC_INLINE bool is_outside_memory(const void* buffer_base, const void* address, uint64_t bytes) {
  if constexpr (kMode == Mode::kEffectAnalysis || kMode == Mode::kLayoutAnalysis) return false;
  const auto is_outside = [=](const AscendcCudaRange& range) {
    // Signed, so that neither a negative offset nor a huge length wraps around.
    const int64_t start = range.start, end = range.end, base = reinterpret_cast<intptr_t>(buffer_base),
                  first = reinterpret_cast<intptr_t>(address);
    return (base >= start) & (base < end) & ((first < start) | (first > end - static_cast<int64_t>(bytes)));
  };
  bool is_invalid = reinterpret_cast<uintptr_t>(buffer_base) >> 32 == 0;
  if constexpr (kMode == Mode::kRegisters) {
    is_invalid |= __any_sync(kWholeWarp, is_outside(register_file::GmRange::get()));
  } else if constexpr (kMode == Mode::kLockstep) {
    is_invalid |= __any_sync(kWholeWarp, is_outside(core.launch.ranges[lane() % ASCENDC_CUDA_RANGES]));
  } else {
    for (const AscendcCudaRange& range : core.launch.ranges) is_invalid |= is_outside(range);
  }
  return is_invalid;
}

ASCENDC_INLINE void check_access(Call call, const void* buffer_base, const void* address, uint64_t bytes) {
  if constexpr (kMode == Mode::kEffectAnalysis && ascendc_on_cube) ASCENDC_ANNOTATE("faults");
  if (is_outside_memory(buffer_base, address, bytes)) {
    fault(call, "%llu bytes at GM address %p lie outside device memory. Check SetGlobalBuffer and the offset.", bytes,
          address);
  }
}

// In kRegisters, a branch before each copy would make its loads wait for those of the previous copy. So a copy from a
// bad address is skipped with no branch, and its fault is raised before the kernel next writes GM or reads a value.
ASCENDC_INLINE bool has_skipped_copy() { return register_file::SkippedLine::get() != 0; }

ASCENDC_INLINE void check_source_of_copy(Call call, const void* buffer_base, const void* address, uint64_t bytes) {
  if constexpr (kMode == Mode::kRegisters) {
    const bool is_skipped = is_outside_memory(buffer_base, address, bytes);
    const char* const earlier_file = register_file::SkippedFile::get();
    const int earlier_line = register_file::SkippedLine::get();
    register_file::SkippedFile::set(is_skipped ? call.site.file : earlier_file);
    register_file::SkippedLine::set(is_skipped ? call.site.line : earlier_line);
  } else {
    check_access(call, buffer_base, address, bytes);
  }
}

ASCENDC_INLINE void clear_skipped_copy() {
  register_file::SkippedFile::set(nullptr);
  register_file::SkippedLine::set(0);
}

ASCENDC_INLINE void raise_skipped_copy() {
  if constexpr (kMode == Mode::kRegisters) {
    if (has_skipped_copy()) {
      const auto site = lang::Site::here(register_file::SkippedFile::get(), register_file::SkippedLine::get());
      fault({"DataCopy", site}, "its source lies outside device memory. Check SetGlobalBuffer and the offset.");
    }
    clear_skipped_copy();  // Already clear, but this lets ptxas treat the words as constants.
  }
}

}  // namespace ascendc::engine
