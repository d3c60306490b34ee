// Device memory and copies for the duration of one launch. A framework supplies them, if there is one.
#pragma once

#include <atomic>

#include "value.h"

namespace ascendc::aclnn {

inline std::atomic<const AscendcFramework*> framework{nullptr};

// It may be destroyed as soon as the work that uses it is launched, since memory is reused in the stream's order.
class Temporary {
 public:
  Temporary(AscendcStream* stream, uint64_t bytes) : source_(framework) {
    check(source_ != nullptr ? source_->allocate(stream, bytes, &address_, &owner_) : allocate_on(stream, bytes));
  }
  Temporary(const Temporary&) = delete;
  ~Temporary() { source_ != nullptr ? source_->release(owner_) : void(ascendc_free(address_)); }

  void* address() const { return address_; }

 private:
  // The allocator draws on a graph's pool if the current stream is capturing, and a program names its stream instead.
  AscendcStatus allocate_on(AscendcStream* stream, uint64_t bytes) {
    const int device = ascendc_stream_device(stream);
    AscendcStream* previous;
    check(ascendc_current_stream(device, &previous));
    ascendc_set_current_stream(stream);
    const AscendcStatus status = ascendc_allocate(device, bytes, &address_);
    ascendc_set_current_stream(previous);
    return status;
  }

  const AscendcFramework* const source_;
  void *address_ = nullptr, *owner_ = nullptr;
};

// The checker objects to a source that holds no valid data, unless the copy only preserves an output's bytes.
inline void copy_tensor(AscendcStream* stream, const Value& target, const Value& source, bool is_input) {
  // The framework reports only the tensors that it owns, and a capture records the copy with its own operands.
  if (ascendc_is_checking() && ascendc_stream_capture_id(stream) == 0) {
    const AscendcOperand operands[] = {
        {"target", target.data, target.extent(), 0, ASCENDC_NOT_COPIED, ASCENDC_USE_WRITE},
        {"source", source.data, source.extent(), 0, ASCENDC_NOT_COPIED, ASCENDC_USE_READ}};
    check(ascendc_check_work(stream, "AutoContiguous", operands, is_input ? 2 : 1));
  }
  check(framework.load()->copy(stream, &target, &source, aclDataTypeSize(static_cast<aclDataType>(target.dtype))));
}

}  // namespace ascendc::aclnn
