// On the cuda engine, each of the runtime's streams, events and segments has a CUDA one behind it. The rules of capture
// stay the runtime's, and are applied before CUDA sees a call.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "ascendc/cuda_abi.h"
#include "driver.h"
#include "stream.h"

namespace ascendc::runtime::cuda {

inline std::atomic<AscendcCudaCompiler> compiler{nullptr};

inline bool is_on() { return compiler.load(std::memory_order_relaxed) != nullptr; }
void switch_on(AscendcCudaCompiler given);

// For what the engine lacks.
void refuse(const char* feature);

Handle stream_of(const Stream& stream);

// These raise the fault of any kernel that has ended by then.
void wait_for(const Stream& stream);
void wait_for_streams(int device);  // Those of the runtime that are not capturing.
void wait_for_device(int device);
bool is_idle(const Stream& stream);

void drain(int device);  // Leaves a fault for later.

AscendcCudaFault* fault_record();
void raise_any_fault();

class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  void record(const Stream& stream);
  void hold_back(const Stream& stream) const;
  void wait() const;
  bool has_happened() const;
  double milliseconds_until(const Event& end) const;

 private:
  Handle handle_ = nullptr;
  int device_ = 0;
};

// Null if there is no room. `device` may be ASCENDC_PINNED_HOST.
void* map_memory(int device, size_t bytes);
void unmap_memory(int device, void* start);

// The allocation of CUDA's that holds an address, whoever made it.
std::optional<AscendcAllocation> find_mapping(const void* address);

void copy(const Stream& stream, void* target, const void* source, size_t bytes);
void fill(const Stream& stream, void* target, int byte, size_t bytes);

}  // namespace ascendc::runtime::cuda
