// Tensors are cheap handles: a start and a length. Copying one copies no data, and a const one can be written through.
#pragma once

#include "element_types.h"
#include "parameter_structs.h"
#include "positions.h"
#include "primitives.h"

namespace ascendc::lang {

// The result of an operator on tensors, such as `a + b`. The call runs when this is assigned to a tensor.
template <class Run>
struct PendingCall {
  Run run;
};

}  // namespace ascendc::lang

namespace AscendC {

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  LocalTensor(ascendc::lang::Local<T> start, uint32_t bytes) : start_(start), bytes_(bytes) {}

  // For a kernel that lays out a memory itself, without a TPipe.
  LocalTensor(TPosition position, uint32_t address, uint32_t elements, ASCENDC_SITE)
      : start_{address, ascendc::lang::Place::kNoBufferBase, ascendc::lang::tag_at(position)},
        bytes_(ascendc::lang::to_bytes<T>(elements)) {
    if (position == TPosition::GM)
      ascendc::engine::fault({"LocalTensor", site}, "it cannot be in GM. Use a GlobalTensor.");
    if (!start_.is_in_ub() || ascendc_on_cube) return;
    ascendc::lang::mark_vector_work();
    ascendc::engine::reserve(0, 1, ascendc::engine::ub_capacity());
  }

  template <class Run>
  ASCENDC_INLINE void operator=(const ascendc::lang::PendingCall<Run>& call) const {
    call.run(*this);
  }

  // A view that starts `offset` elements later.
  ASCENDC_INLINE LocalTensor operator[](int64_t offset) const {
    const uint32_t skipped = ascendc::lang::to_bytes<T>(offset);
    return {start_.after(skipped), skipped < bytes_ ? bytes_ - skipped : 0};
  }

  ASCENDC_INLINE T GetValue(int64_t index, ASCENDC_SITE) const {
    return ascendc::lang::load<T>({"GetValue", site}, PIPE_S, (*this)[index].start_);
  }

  template <class Value>
  ASCENDC_INLINE void SetValue(int64_t index, Value value, ASCENDC_SITE) const {
    ascendc::lang::store({"SetValue", site}, PIPE_S, (*this)[index].start_, static_cast<T>(value));
  }

  ASCENDC_INLINE T& operator()(int64_t index, ASCENDC_SITE) const {
    return refer_to({"operator()", site}, (*this)[index].start_);
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    return {start_.template as<U>(), bytes_};
  }

  uint32_t GetSize() const { return ascendc::lang::to_elements<T>(bytes_); }
  uint32_t GetLength() const { return bytes_; }
  void SetSize(uint32_t elements) { bytes_ = ascendc::lang::to_bytes<T>(elements); }

  void SetBufferLen(uint32_t bytes) { bytes_ = bytes; }

  // Scalar code cannot reach the cube unit's memories, so an address there is only an offset, as on the chip.
  uint64_t GetPhyAddr(uint32_t offset = 0, ASCENDC_SITE) const {
    if (!start_.is_in_ub() || ascendc_on_cube) return (*this)[offset].start_.address;
    ascendc::lang::require_within_ub({"GetPhyAddr", site}, start_.address, bytes_);
    if (auto* const observer = ascendc::engine::observer()) observer->on_raw_pointer(start_.place(), bytes_);
    ascendc::engine::expose();
    return reinterpret_cast<uintptr_t>(ascendc::engine::ub()) + (*this)[offset].start_.address;
  }

  // For the language's own use. The result records any misalignment, which the checker reports.
  ascendc::lang::Local<T> start() const {
    const uint32_t space_bits = ascendc::engine::kHasOnlyUb ? 0 : start_.tag & ~ascendc::lang::kMisalignmentBits;
    return {start_.address, start_.buffer_base, space_bits | start_.address % ascendc::lang::kBlockBytes};
  }

 private:
  ascendc::lang::Local<T> start_{ascendc::lang::kUnbound};
  uint32_t bytes_ = 0;
};

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;

  GlobalTensor() = default;
  GlobalTensor(ascendc::lang::Global<T> start, uint64_t elements) : start_(start), elements_(elements) {}

  // `elements` only sets what GetSize returns. Accesses are not checked against it.
  void SetGlobalBuffer(__gm__ T* start, uint64_t elements = 0) {
    start_ = {start, start};
    elements_ = elements;
  }

  ASCENDC_INLINE GlobalTensor operator[](uint64_t offset) const {
    return {{GetPhyAddr(offset), start_.buffer_base}, offset < elements_ ? elements_ - offset : 0};
  }

  ASCENDC_INLINE std::remove_const_t<T> GetValue(uint64_t index, ASCENDC_SITE) const {
    return ascendc::lang::load<T>({"GetValue", site}, PIPE_S, (*this)[index].start());
  }

  ASCENDC_INLINE void SetValue(uint64_t index, T value, ASCENDC_SITE) const {
    ascendc::lang::store({"SetValue", site}, PIPE_S, (*this)[index].start(), value);
  }

  ASCENDC_INLINE T& operator()(uint64_t index, ASCENDC_SITE) const {
    return refer_to({"operator()", site}, (*this)[index].start());
  }

  template <class U>
  GlobalTensor<U> ReinterpretCast() const {
    const uint64_t elements = ascendc::lang::to_elements<U>(ascendc::lang::to_bytes<T>(elements_));
    return {{reinterpret_cast<U*>(start_.address), start_.buffer_base}, elements};
  }

  uint64_t GetSize() const { return elements_; }

  __gm__ T* GetPhyAddr(uint64_t offset = 0) const {
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(start_.address) + ascendc::lang::to_bytes<T>(offset));
  }

  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode) const {}

  // For the language's own use.
  ascendc::lang::Global<T> start() const { return start_; }

 private:
  ascendc::lang::Global<T> start_{};
  uint64_t elements_ = 0;
};

}  // namespace AscendC

// The type of the scratch parameter of a library routine. No engine needs scratch memory, so the argument is ignored.
#define ASCENDC_SCRATCH const ::AscendC::LocalTensor<uint8_t>&
