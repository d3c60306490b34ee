// The torch device whose memory and kernels implement the npu: the CPU on the host engine, and CUDA on the cuda engine.
// All that differs between the two is behind this interface, which cpu/ and cuda/ implement.
#pragma once

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/core/Generator.h>
#include <ATen/native/transformers/attention.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/StreamGuard.h>
#include <torch/library.h>

#include "aten_op.h"

namespace ascendc::bridge {

// Each `device` parameter is an npu device with an index.
class Backing {
 public:
  c10::DispatchKey dispatch_key;
  c10::DeviceAllocator* device_allocator;
  at::HostAllocator* pinned_allocator;
  at::native::fused_sdp_choice_fn choose_attention;
  bool uses_cpu_threads;     // Kernels run on torch's OpenMP threads.
  bool has_separate_memory;  // A CPU tensor that a kernel returns is not in the backing's memory, and stays as it is.

  virtual c10::Device device_for(c10::Device device) const = 0;

  virtual bool is_pinned(const void* address) const = 0;
  // Whether the storage owns memory from `device_allocator`, and so can be relabelled as an npu storage.
  virtual bool owns_device_memory(const c10::Storage& storage) const = 0;

  virtual at::Generator make_generator(c10::Device device) const = 0;
  virtual at::Generator make_default_generator(c10::Device device) const = 0;

  // Called when the npu's current stream changes.
  virtual void set_current_stream(AscendcStream*) const {}
  // Fills `guard` if the backing device must switch streams to follow the npu's current one. See OnBackingStream.
  virtual void guard_stream(c10::Device, std::optional<c10::StreamGuard>& /*guard*/) const {}

  // Registers npu kernels for the ops whose kernels on this backing cannot be used.
  virtual void register_ops(torch::Library&) const {}
  // The dtypes that accelerators support for the op, but this backing's kernel does not.
  virtual c10::ArrayRef<c10::ScalarType> missing_dtypes(const AtenOp&) const { return {}; }
  // Runs the backing's kernel. The tensors on the stack are aliases already, but a generator is still the npu's.
  virtual void call_kernel(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) const = 0;

  // Adds a call to the capture on the current stream. The results left on the stack hold no values until a replay.
  virtual void capture(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) const = 0;
  // Likewise for a copy. Either tensor may be in pinned host memory.
  virtual void capture_copy(c10::Device device, const at::Tensor& target, const at::Tensor& source,
                            bool non_blocking) const = 0;
};

const Backing* new_cpu_backing();
const Backing* new_cuda_backing();

// An eager call uses this several times, so it is inlined. The backing is never destroyed, since tensors are freed
// during exit.
C10_ALWAYS_INLINE const Backing& backing() {
  static const Backing* const chosen = ascendc_uses_cuda() ? new_cuda_backing() : new_cpu_backing();
  return *chosen;
}

// While this exists, the backing device's kernels and allocator use the npu's current stream.
class OnBackingStream {
 public:
  explicit OnBackingStream(c10::Device device) { backing().guard_stream(device, guard_); }

 private:
  std::optional<c10::StreamGuard> guard_;
};

}  // namespace ascendc::bridge
