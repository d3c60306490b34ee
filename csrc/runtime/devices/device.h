// What the runtime needs from the hardware that stands in for the NPU: the host's processor, or a GPU. The runtime
// applies the rules of streams and capture before it calls a Device. Methods with a body are already right for a device
// that finishes each piece of work before the call returns.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "observer.h"

namespace ascendc::runtime {

// The device's half of an AscendcEvent.
class DeviceEvent {
 public:
  virtual ~DeviceEvent() = default;

  virtual void record(const Stream& stream) = 0;
  virtual void make_stream_wait(const Stream&) const {}
  virtual void synchronize() const {}
  virtual bool has_happened() const { return true; }
  virtual double milliseconds_until(const DeviceEvent& end) const = 0;
};

// A graph in the device's own format.
class DeviceGraph {
 public:
  virtual ~DeviceGraph() = default;

  virtual void launch(const Stream& stream) = 0;
};

// One object serves every device index. It is the host's, unless ascendc_use_cuda is called before any work.
class Device {
 public:
  enum class Feature { kObservers, kTaskGroups, kExternalEvents, kCapturedHostCallbacks, kCapturedDefaultStream };

  static Device& instance() { return *instance_.load(std::memory_order_acquire); }
  static void select(Device& device) { instance_ = &device; }
  // The fewest device indices that a process gets by default. This is needed before a Device is selected.
  static int fewest_by_default();

  // Fails, with the remedy, if the device lacks the feature.
  virtual void require(Feature) const {}

  // Returns null if there is no room. `device` may be ASCENDC_PINNED_HOST.
  virtual void* map(int device, size_t bytes, bool is_large) = 0;
  virtual void unmap(int device, void* start, size_t bytes) = 0;
  virtual bool can_unmap_now() const { return true; }
  // Called before a block is freed, because the allocator may hand it out again at once.
  virtual void wait_before_reuse() {}
  // Whether a kernel can reach these bytes.
  virtual bool is_device_memory(const void* address, size_t bytes) const = 0;
  // Finds memory that another allocator, such as torch's, has taken from the same device.
  virtual std::optional<AscendcAllocation> find_foreign_allocation(const void*) const { return std::nullopt; }

  // Called as a launch is created, so that a kernel which cannot be built fails then, and not in a replay.
  virtual void prepare(KernelNode&) {}
  virtual void launch(KernelNode& node, const Stream& stream, const RunObservers& observers) = 0;
  virtual void copy(const Stream& stream, void* target, const void* source, size_t bytes) = 0;
  virtual void fill(const Stream& stream, void* target, int byte, size_t bytes) = 0;

  // Called for each node of a capture. A device with graphs of its own enqueues the node here, and returns true.
  virtual bool capture(Node&, const Stream&) { return false; }
  virtual void replay(Recording& graph, const Stream& stream) = 0;
  // These bracket a capture that no framework wraps. A device with graphs of its own returns one.
  virtual void begin_graph(const Stream&) {}
  virtual std::unique_ptr<DeviceGraph> end_graph(const Stream&) { return nullptr; }

  // These waits, like an event's, raise the fault of any kernel that has ended by then.
  virtual void synchronize(const Stream&) {}
  virtual void synchronize_all(int /*device*/) {}
  virtual bool is_idle(const Stream&) { return true; }
  virtual std::unique_ptr<DeviceEvent> new_event() = 0;

  // Whether mapped memory is ordinary RAM, which the allocator can fill, reserve lazily and release page by page.
  const bool uses_host_memory;

 protected:
  constexpr explicit Device(bool uses_host_memory) : uses_host_memory(uses_host_memory) {}
  ~Device() = default;  // Trivial, because tensors are still freed while the process exits.

 private:
  static std::atomic<Device*> instance_;
};

}  // namespace ascendc::runtime
