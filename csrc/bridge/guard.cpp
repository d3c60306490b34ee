// Devices, streams and events, as torch's generic code sees them.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "backing.h"

namespace ascendc::bridge {
namespace {

c10::Stream to_torch(AscendcStream* stream) {
  return c10::Stream(c10::Stream::UNSAFE, npu_device(ascendc_stream_device(stream)), ascendc_stream_id(stream));
}

AscendcEvent* as_event(void* event) { return static_cast<AscendcEvent*>(event); }

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kNpu; }
  c10::DeviceIndex deviceCount() const noexcept override { return ascendc_device_count(); }
  c10::Device getDevice() const override { return npu_device(-1); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { ascendc_set_device(device.index()); }

  void setDevice(c10::Device device) const override {
    if (device.has_index()) check(ascendc_set_device(device.index()));
  }

  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device previous = getDevice();
    setDevice(device);
    return previous;
  }

  void synchronizeDevice(c10::DeviceIndex device) const override {
    check(ascendc_synchronize_device(npu_device(device).index()));
  }

  c10::Stream getStream(c10::Device device) const override { return to_torch(current_stream(device)); }

  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, npu_device(device.index()));
  }

  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return to_torch(output_of<AscendcStream*>(ascendc_stream_from_pool, npu_device(device.index()).index()));
  }

  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override { return getNewStream(device, 0); }

  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    AscendcStream* const next = to_runtime(stream);
    ascendc_set_current_stream(next);
    backing().set_current_stream(next);
    return previous;
  }

  // Not marked `override`, because torch 2.10 has no such method.
  virtual void* getStreamNativeHandle(const c10::Stream stream) const { return to_runtime(stream); }

  bool queryStream(const c10::Stream& stream) const override {
    return output_of<int>(ascendc_query_stream, to_runtime(stream));
  }

  void synchronizeStream(const c10::Stream& stream) const override {
    check(ascendc_synchronize_stream(to_runtime(stream), "Stream.synchronize()"));
  }

  // Not marked `override`, because torch 2.11 has no such method.
  virtual bool isStreamCapturing(const c10::Stream& stream) const { return is_capturing(to_runtime(stream)); }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex, c10::EventFlag) const override {
    if (*event == nullptr) *event = output_of<AscendcEvent*>(ascendc_event_create);
    check(ascendc_event_record(as_event(*event), to_runtime(stream)));
  }

  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) check(ascendc_event_wait(as_event(event), to_runtime(stream)));
  }

  void synchronizeEvent(void* event) const override {
    if (event != nullptr) check(ascendc_event_synchronize(as_event(event)));
  }

  bool queryEvent(void* event) const override {
    return event == nullptr || output_of<int>(ascendc_event_query, as_event(event));
  }

  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK(start != nullptr && end != nullptr, "Both events must be recorded before calculating elapsed time.");
    return output_of<double>(ascendc_event_elapsed_ms, as_event(start), as_event(end));
  }

  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override { ascendc_event_destroy(as_event(event)); }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace
}  // namespace ascendc::bridge
