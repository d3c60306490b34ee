// The host's processor as a Device. Work runs at once, on the calling thread and its OpenMP threads, in ordinary RAM.
#pragma once

#include "devices/device.h"

namespace ascendc::runtime::host {

class HostDevice final : public Device {
 public:
  constexpr HostDevice() : Device(/*uses_host_memory=*/true) {}

  void* map(int device, size_t bytes, bool is_large) override;
  void unmap(int device, void* start, size_t bytes) override;
  bool is_device_memory(const void* address, size_t bytes) const override;
  void prepare(KernelNode& node) override;
  void launch(KernelNode& node, const Stream& stream, const RunObservers* observers) override;
  void copy(const Stream& stream, void* target, const void* source, size_t bytes) override;
  void fill(const Stream& stream, void* target, int byte, size_t bytes) override;
  void replay(Recording& graph, const Stream& stream) override;
  std::unique_ptr<DeviceEvent> new_event() override;
};

}  // namespace ascendc::runtime::host
