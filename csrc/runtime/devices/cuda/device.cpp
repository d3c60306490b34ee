#include "device.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "error.h"
#include "fault_list.h"
#include "graph.h"
#include "graph/capture.h"
#include "kernel.h"
#include "settings.h"

namespace ascendc::runtime::cuda {
namespace {

constexpr unsigned kNonBlocking = 1, kPortableAndMapped = 1 | 2;

// Created on first use. The default stream keeps the null handle, which is CUDA's default stream.
std::atomic<Handle> stream_handles[kMaxDevices][kLastStreamId + 1];
bool is_forked = false;

void refuse_if_forked() {
  if (!is_forked) return;
  fail(ASCENDC_ERROR,
       "A forked process cannot use the npu on the cuda engine. Start it with multiprocessing's 'spawn' method, or "
       "keep its tensors on the CPU.");
}

bool has_finished(int result) {
  if (result != kNotReady) check(result, "A query"), raise_any_fault();
  return result != kNotReady;
}

// Polls `query`, which returns a result of the driver, for at most `limit`. The driver's own waits have no time limit.
template <class Query>
bool finishes_within(std::chrono::milliseconds limit, const Query& query) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int result = query();
  while (result == kNotReady && std::chrono::steady_clock::now() < deadline) result = query();
  if (result != kNotReady) check(result, "Waiting");
  return result != kNotReady;
}

struct CoreFault {
  CoreId core;
  std::string description;
};

// Returns the error that the record describes, and frees the record for the next fault.
std::string take_message(AscendcCudaFault& record) {
  std::vector<CoreFault> faults;
  for (AscendcCudaReport& report : record.reports) {
    if (__atomic_exchange_n(&report.is_written, 0, __ATOMIC_ACQUIRE) == 0) continue;
    if (!record.is_deadlock && !faults.empty()) continue;  // It came too late for an earlier deadlock's error.
    const CoreId core{report.block, report.is_in_mixed_kernel != 0, AscendcCoreKind(report.kind), report.sub_block};
    faults.push_back({core, report.text});
  }
  std::sort(faults.begin(), faults.end(), [](const auto& a, const auto& b) { return a.core.order() < b.core.order(); });
  const std::string message = describe_faults(faults, record.is_deadlock, record.title, record.block_count);
  __atomic_store_n(&record.is_claimed, 0, __ATOMIC_RELEASE);
  return message;
}

// For Ctrl-C. Ordinary work gets time to finish first, so that only a kernel which is stuck leaves its results
// unwritten.
template <class Query>
void stop_stuck_kernels(const Query& query) {
  constexpr std::chrono::seconds kGrace(2);
  if (finishes_within(kGrace, query)) return;
  AscendcCudaFault& record = *fault_record();
  __atomic_store_n(&record.is_interrupted, 1, __ATOMIC_RELEASE);
  finishes_within(kGrace, query);
  __atomic_store_n(&record.is_interrupted, 0, __ATOMIC_RELEASE);
  // Discard the deadlock that blocks report when they were waiting for a stopped block.
  if (__atomic_exchange_n(&record.is_complete, 0, __ATOMIC_ACQUIRE) != 0) take_message(record);
}

template <class Query>
void wait_unless_interrupted(const Query& query) {
  while (!finishes_within(std::chrono::milliseconds(100), query)) {
    if (!is_interrupted()) continue;
    stop_stuck_kernels(query);
    fail(ASCENDC_ERROR, "The wait for the device was interrupted.");
  }
  raise_any_fault();
}

// Waits for all of a GPU's work. It cannot be interrupted, and leaves a kernel's fault to be raised later.
void drain(int device) {
  refuse_if_forked();
  const Context context(device);
  check(driver().cuCtxSynchronize(), "Waiting");
}

class CudaEvent final : public DeviceEvent {
 public:
  ~CudaEvent() override {
    if (handle_ != nullptr) driver().cuEventDestroy(handle_);
  }

  void record(const Stream& stream) override {
    const Context context(stream.device);
    if (handle_ != nullptr && device_ != stream.device) driver().cuEventDestroy(std::exchange(handle_, nullptr));
    if (handle_ == nullptr) check(driver().cuEventCreate(&handle_, 0), "Creating an event");
    device_ = stream.device;
    check(driver().cuEventRecord(handle_, stream_of(stream)), "Recording an event");
  }

  void make_stream_wait(const Stream& stream) const override {
    const Context context(stream.device);
    if (handle_ != nullptr) check(driver().cuStreamWaitEvent(stream_of(stream), handle_, 0), "Waiting for an event");
  }

  void synchronize() const override {
    const Context context(device_);
    if (handle_ != nullptr) wait_unless_interrupted([this] { return driver().cuEventQuery(handle_); });
  }

  bool has_happened() const override {
    const Context context(device_);
    return handle_ == nullptr || has_finished(driver().cuEventQuery(handle_));
  }

  double milliseconds_until(const DeviceEvent& end) const override {
    synchronize(), end.synchronize();
    float milliseconds = 0;
    check(driver().cuEventElapsedTime(&milliseconds, handle_, static_cast<const CudaEvent&>(end).handle_),
          "Timing two events");
    return milliseconds;
  }

 private:
  Handle handle_ = nullptr;
  int device_ = 0;
};

class CudaDevice final : public Device {
 public:
  constexpr CudaDevice() : Device(/*uses_host_memory=*/false) {}

  void require(Feature feature) const override {
    if (feature == Feature::kObservers) {
      fail(ASCENDC_ERROR,
           "The checker needs the host engine, not cuda. Unset ASCENDC_CHECK, or set ASCENDC_ENGINE=host.");
    }
    if (feature == Feature::kCapturedDefaultStream) {
      fail(ASCENDC_GRAPH_ERROR,
           "On the cuda engine, the default stream cannot join a capture. A backward pass does that while an earlier "
           "result, such as a loss, still leads to the same weights. Delete that result first, or use another stream.");
    }
    const char* const name = feature == Feature::kTaskGroups       ? "task groups"
                             : feature == Feature::kExternalEvents ? "external events"
                                                                   : "host callbacks in graphs";
    fail(ASCENDC_GRAPH_ERROR, "The cuda engine has no ", name, ". Set ASCENDC_ENGINE=host to use them.");
  }

  void* map(int device, size_t bytes, bool /*is_large*/) override {
    const bool is_pinned = device == ASCENDC_PINNED_HOST;
    const Context context(is_pinned ? ascendc_current_device() : device);
    void* start = nullptr;
    const int result =
        is_pinned ? driver().cuMemHostAlloc(&start, bytes, kPortableAndMapped) : driver().cuMemAlloc(&start, bytes);
    return result == 0 ? start : nullptr;
  }

  void unmap(int device, void* start, size_t /*bytes*/) override {
    const Context context(device == ASCENDC_PINNED_HOST ? ascendc_current_device() : device);
    (device == ASCENDC_PINNED_HOST ? driver().cuMemFreeHost : driver().cuMemFree)(start);
  }

  // Freeing memory, like waiting for the whole GPU, would break CUDA's capture.
  bool can_unmap_now() const override { return !is_any_capture_running(); }

  void wait_before_reuse() override {
    if (!is_any_capture_running()) drain(ascendc_current_device());
  }

  bool is_device_memory(const void* address, size_t /*bytes*/) const override {
    const auto mapping = find_mapping(address);
    return mapping && mapping->device != ASCENDC_PINNED_HOST;
  }

  std::optional<AscendcAllocation> find_foreign_allocation(const void* address) const override {
    return Allocator::instance().is_mapped(address, 0) ? std::nullopt : find_mapping(address);
  }

  void launch(KernelNode& node, const Stream& stream, const RunObservers&) override {
    node.device_scratch = launch_kernel(node, stream);
  }

  void copy(const Stream& stream, void* target, const void* source, size_t bytes) override {
    const Context context(stream.device);
    check(driver().cuMemcpyAsync(target, source, bytes, stream_of(stream)), "A copy");
  }

  void fill(const Stream& stream, void* target, int byte, size_t bytes) override {
    if (!find_mapping(target)) return synchronize(stream), void(std::memset(target, byte, bytes));
    const Context context(stream.device);
    check(driver().cuMemsetD8Async(target, byte, bytes, stream_of(stream)), "A fill");
  }

  // The caller wraps each capture in a CUDA capture, which records what is enqueued here, and replays CUDA's graph.
  bool capture(Node& node, const Stream& stream) override { return node.run(stream, {}), true; }
  void replay(Recording&, const Stream&) override { raise_any_fault(); }
  void begin_graph(const Stream& stream) override { CudaGraph::begin(stream); }
  std::unique_ptr<DeviceGraph> end_graph(const Stream& stream) override { return std::make_unique<CudaGraph>(stream); }

  void synchronize(const Stream& stream) override {
    refuse_if_forked();
    if (is_idle(stream)) return;
    CudaEvent work_so_far;  // The stream itself may never be idle, if another thread keeps feeding it.
    work_so_far.record(stream);
    work_so_far.synchronize();
  }

  void synchronize_all(int device) override {
    // Wait stream by stream first, because Ctrl-C cannot end drain().
    for (int id = 0; id <= kLastStreamId; ++id) {
      const Stream& stream = stream_from_id(device, id);
      if (stream.capture_id == 0 && (id == 0 || stream_handles[device][id] != nullptr)) synchronize(stream);
    }
    // A capture's mode may allow this wait, but drain() would still break that capture.
    if (is_any_capture_running()) return;
    drain(device);
    raise_any_fault();
  }

  bool is_idle(const Stream& stream) override {
    const Context context(stream.device);
    return has_finished(driver().cuStreamQuery(stream_of(stream)));
  }

  std::unique_ptr<DeviceEvent> new_event() override { return std::make_unique<CudaEvent>(); }
} cuda_device;

// Fails, with the remedy, unless there is a suitable GPU for every device index.
void select_cuda(AscendcCudaCompiler given) {
  const int device_count = settings().device_count;  // Reading the settings adds the observers that they ask for.
  if (has_observers()) cuda_device.require(Device::Feature::kObservers);
  constexpr int kMajorVersion = 75, kOwnSharedMemory = 4096;
  for (int device = 0; device < device_count; ++device) {
    const uint32_t shared = attribute_of(device, kLargestSharedMemory);
    if (attribute_of(device, kMajorVersion) < 8 ||
        shared < settings().vector_cores().bytes[ASCENDC_UB] + kOwnSharedMemory) {
      fail(ASCENDC_ERROR, "GPU ", device, " gives a block ", shared >> 10,
           " KiB of shared memory, too little for UB. The cuda engine needs a Hopper card or a later data-centre one. "
           "Set ASCENDC_ENGINE=host.");
    }
  }
  fault_record();
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  compiler = given;
  Device::select(cuda_device);
}

}  // namespace

Handle stream_of(const Stream& stream) {
  refuse_if_forked();
  std::atomic<Handle>& handle = stream_handles[stream.device][stream.id];
  if (stream.id == 0 || handle != nullptr) return handle;
  static std::mutex creating;
  const std::lock_guard lock(creating);
  if (Handle created; handle == nullptr) {
    const Context context(stream.device);
    check(driver().cuStreamCreate(&created, kNonBlocking), "Creating a stream");
    handle = created;
  }
  return handle;
}

Handle private_stream(int device) {
  static thread_local Handle streams[kMaxDevices];
  if (streams[device] == nullptr) check(driver().cuStreamCreate(&streams[device], kNonBlocking), "Creating a stream");
  return streams[device];
}

AscendcCudaFault* fault_record() {
  static AscendcCudaFault* const record = [] {
    void* const memory = cuda_device.map(ASCENDC_PINNED_HOST, sizeof(AscendcCudaFault), /*is_large=*/false);
    if (memory == nullptr) fail(ASCENDC_OUT_OF_MEMORY, "The cuda engine could not pin host memory.");
    return new (memory) AscendcCudaFault{};
  }();
  return record;
}

void raise_any_fault() {
  AscendcCudaFault& record = *fault_record();
  if (__atomic_load_n(&record.is_complete, __ATOMIC_RELAXED) == 0) return;
  if (__atomic_exchange_n(&record.is_complete, 0, __ATOMIC_ACQUIRE) == 0) return;
  // Let the kernel's other blocks end before the record is released, or they would report the fault again.
  if (!is_any_capture_running()) drain(ascendc_current_device());
  fail(ASCENDC_KERNEL_ERROR, take_message(record));
}

}  // namespace ascendc::runtime::cuda

using namespace ascendc::runtime;

// The host has two, so that code for several devices can be tried anywhere.
int Device::fewest_by_default() { return environment("ASCENDC_ENGINE") == "cuda" ? 1 : 2; }

AscendcStatus ascendc_use_cuda(AscendcCudaCompiler compiler) {
  return guarded([&] { cuda::select_cuda(compiler); });
}

int ascendc_uses_cuda() { return &Device::instance() == &cuda::cuda_device; }

AscendcStatus ascendc_cuda_stream(AscendcStream* stream, void** handle) {
  return guarded([&] { *handle = cuda::stream_of(resolve(stream)); });
}
