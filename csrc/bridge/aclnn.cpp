// Gives the aclnn layer torch's allocator and strided copies, which follow streams and captures on both engines.
#include <ATen/ops/from_blob.h>

#include "alias.h"
#include "ascendc/value.h"

namespace ascendc::bridge {
namespace {

// No exception may pass through the runtime's C functions.
AscendcStatus run_on_stream(AscendcStream* stream, auto action) try {
  const c10::Device device = npu_device(ascendc_stream_device(stream));
  const c10::StreamGuard guard(c10::Stream(c10::Stream::UNSAFE, device, ascendc_stream_id(stream)));
  action(device);
  return ASCENDC_OK;
} catch (const c10::OutOfMemoryError& error) {
  return ascendc_set_error(ASCENDC_OUT_OF_MEMORY, error.what_without_backtrace());
} catch (const c10::Error& error) {
  return ascendc_set_error(ASCENDC_ERROR, error.what_without_backtrace());
} catch (const std::exception& error) {
  return ascendc_set_error(ASCENDC_ERROR, error.what());
}

AscendcStatus allocate_temporary(AscendcStream* stream, uint64_t bytes, void** address, void** owner) {
  return run_on_stream(stream, [&](c10::Device) {
    auto* const memory = new c10::DataPtr(backing().device_allocator->allocate(bytes));
    *address = memory->get();
    *owner = memory;
  });
}

AscendcStatus copy_strided(AscendcStream* stream, const AscendcValue* target, const AscendcValue* source,
                           uint64_t element_bytes) {
  // A copy moves bits, so any dtype of the right size serves.
  constexpr c10::ScalarType kBySize[] = {c10::kByte, c10::kShort, c10::kInt, c10::kLong, c10::kComplexDouble};
  return run_on_stream(stream, [&](c10::Device device) {
    TORCH_CHECK(element_bytes != 0, "A tensor whose elements are smaller than a byte must be contiguous.");
    const auto tensor_of = [&](const AscendcValue& value) {
      return at::for_blob(const_cast<void*>(value.data), {value.sizes, value.count})
          .strides(c10::IntArrayRef(value.strides, value.count))
          .options(at::device(device).dtype(kBySize[__builtin_ctz(element_bytes)]))
          .target_device(device)
          .make_tensor();
    };
    const BelowDispatch below;
    tensor_of(*target).copy_(tensor_of(*source));
  });
}

constexpr AscendcFramework kFramework{sizeof(AscendcFramework), &allocate_temporary,
                                      [](void* owner) { delete static_cast<c10::DataPtr*>(owner); }, &copy_strided};

[[maybe_unused]] const bool serves_aclnn = (ascendc_set_framework(&kFramework), true);

}  // namespace
}  // namespace ascendc::bridge
