#include "device.h"

#include <pthread.h>

#include <chrono>
#include <cstring>
#include <mutex>
#include <utility>

#include "error.h"
#include "graph/capture.h"
#include "settings.h"

namespace ascendc::runtime::cuda {
namespace {

constexpr unsigned kNonBlocking = 1, kPortableAndMapped = 1 | 2;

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

// `query` gives the driver's result. Unlike the driver's own waits, this one spins for at most `limit`.
template <class Query>
bool finishes_within(std::chrono::milliseconds limit, const Query& query) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int result = query();
  while (result == kNotReady && std::chrono::steady_clock::now() < deadline) result = query();
  if (result != kNotReady) check(result, "Waiting");
  return result != kNotReady;
}

// Ordinary work gets time to finish first, so that only a kernel which is stuck leaves its results unwritten.
template <class Query>
void stop_stuck_kernels(const Query& query) {
  constexpr std::chrono::seconds kGrace(2);
  if (finishes_within(kGrace, query)) return;
  AscendcCudaFault& record = *fault_record();
  __atomic_store_n(&record.is_interrupted, 1, __ATOMIC_RELEASE);
  finishes_within(kGrace, query);
  __atomic_store_n(&record.is_interrupted, 0, __ATOMIC_RELEASE);
  // Blocks that waited for the stopped ones have reported a deadlock.
  if (__atomic_exchange_n(&record.is_complete, 0, __ATOMIC_ACQUIRE) != 0) {
    __atomic_store_n(&record.is_claimed, 0, __ATOMIC_RELEASE);
  }
}

template <class Query>
void wait_unless_interrupted(const Query& query) {
  while (!finishes_within(std::chrono::milliseconds(100), query)) {
    const AscendcInterpreter* const host = ascendc_interpreter();
    if (host == nullptr || !host->is_interrupted()) continue;
    stop_stuck_kernels(query);
    fail(ASCENDC_ERROR, "The wait for the device was interrupted.");
  }
  raise_any_fault();
}

}  // namespace

void switch_on(AscendcCudaCompiler given) {
  if (settings().check.is_on) {
    fail(ASCENDC_ERROR,
         "The checker needs the host engine, not cuda. Unset ASCENDC_CHECK, or set ASCENDC_ENGINE=host.");
  }
  constexpr int kMajorVersion = 75, kLargestSharedMemory = 97, kOwnSharedMemory = 4096;
  for (int device = 0; device < settings().device_count; ++device) {
    const uint32_t shared = attribute_of(device, kLargestSharedMemory);
    if (attribute_of(device, kMajorVersion) < 8 || shared < settings().chip->ub_bytes + kOwnSharedMemory) {
      fail(ASCENDC_ERROR, "GPU ", device, " gives a block ", shared >> 10,
           " KiB of shared memory, too little for UB. The "
           "cuda engine needs a Hopper card or a later data-centre one. Set ASCENDC_ENGINE=host.");
    }
  }
  fault_record();
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  compiler = given;
}

void refuse(const char* feature) {
  if (is_on()) fail(ASCENDC_GRAPH_ERROR, "The cuda engine has no ", feature, ". Set ASCENDC_ENGINE=host to use them.");
}

Handle stream_of(const Stream& stream) {
  refuse_if_forked();
  if (stream.id == 0 || stream.on_cuda != nullptr) return stream.on_cuda;
  static std::mutex creating;
  const std::lock_guard lock(creating);
  if (Handle created; stream.on_cuda == nullptr) {
    const Context context(stream.device);
    check(driver().cuStreamCreate(&created, kNonBlocking), "Creating a stream");
    stream.on_cuda = created;
  }
  return stream.on_cuda;
}

void wait_for(const Stream& stream) {
  refuse_if_forked();
  if (is_idle(stream)) return;
  Event so_far;  // The stream itself may never be idle, if another thread keeps feeding it.
  so_far.record(stream);
  so_far.wait();
}

void wait_for_streams(int device) {
  for (int id = 0; id <= kLastStreamId; ++id) {
    const Stream& stream = stream_from_id(device, id);
    if (stream.capture_id == 0 && (id == 0 || stream.on_cuda != nullptr)) wait_for(stream);
  }
}

void wait_for_device(int device) {
  wait_for_streams(device);  // Ctrl-C cannot end the wait below.
  drain(device);
  raise_any_fault();
}

void drain(int device) {
  refuse_if_forked();
  const Context context(device);
  check(driver().cuCtxSynchronize(), "Waiting");
}

bool is_idle(const Stream& stream) {
  const Context context(stream.device);
  return has_finished(driver().cuStreamQuery(stream_of(stream)));
}

AscendcCudaFault* fault_record() {
  static AscendcCudaFault* const record = [] {
    void* const memory = map_memory(ASCENDC_PINNED_HOST, sizeof(AscendcCudaFault));
    if (memory == nullptr) fail(ASCENDC_OUT_OF_MEMORY, "The cuda engine could not pin a page of host memory.");
    return new (memory) AscendcCudaFault{};
  }();
  return record;
}

void raise_any_fault() {
  AscendcCudaFault& record = *fault_record();
  if (__atomic_load_n(&record.is_complete, __ATOMIC_RELAXED) == 0) return;
  if (__atomic_exchange_n(&record.is_complete, 0, __ATOMIC_ACQUIRE) == 0) return;
  const std::string message = text(record.text, "\n  in ", record.title, ", block ", record.block, " of ",
                                   record.block_count, " (core ", record.block % settings().chip->vector_cores, ")");
  if (!is_any_capture_running()) drain(current_device());  // Its other blocks must not report it again.
  __atomic_store_n(&record.is_claimed, 0, __ATOMIC_RELEASE);
  fail(ASCENDC_KERNEL_ERROR, message);
}

Event::~Event() {
  if (handle_ != nullptr) driver().cuEventDestroy(handle_);
}

void Event::record(const Stream& stream) {
  const Context context(stream.device);
  if (handle_ != nullptr && device_ != stream.device) driver().cuEventDestroy(std::exchange(handle_, nullptr));
  if (handle_ == nullptr) check(driver().cuEventCreate(&handle_, 0), "Creating an event");
  device_ = stream.device;
  check(driver().cuEventRecord(handle_, stream_of(stream)), "Recording an event");
}

void Event::hold_back(const Stream& stream) const {
  const Context context(stream.device);
  if (handle_ != nullptr) check(driver().cuStreamWaitEvent(stream_of(stream), handle_, 0), "Waiting for an event");
}

void Event::wait() const {
  const Context context(device_);
  if (handle_ != nullptr) wait_unless_interrupted([this] { return driver().cuEventQuery(handle_); });
}

bool Event::has_happened() const {
  const Context context(device_);
  return handle_ == nullptr || has_finished(driver().cuEventQuery(handle_));
}

double Event::milliseconds_until(const Event& end) const {
  wait(), end.wait();
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, handle_, end.handle_), "Timing two events");
  return milliseconds;
}

void* map_memory(int device, size_t bytes) {
  const bool is_pinned = device == ASCENDC_PINNED_HOST;
  const Context context(is_pinned ? current_device() : device);
  void* start = nullptr;
  const int result =
      is_pinned ? driver().cuMemHostAlloc(&start, bytes, kPortableAndMapped) : driver().cuMemAlloc(&start, bytes);
  return result == 0 ? start : nullptr;
}

void unmap_memory(int device, void* start) {
  const Context context(device == ASCENDC_PINNED_HOST ? current_device() : device);
  (device == ASCENDC_PINNED_HOST ? driver().cuMemFreeHost : driver().cuMemFree)(start);
}

std::optional<AscendcAllocation> find_mapping(const void* address) {
  constexpr int kMemoryType = 2, kDeviceOrdinal = 9, kRangeStart = 11, kRangeSize = 12, kOnHost = 1;
  constexpr int kAsked[] = {kMemoryType, kDeviceOrdinal, kRangeStart, kRangeSize};
  unsigned type = 0;
  AscendcAllocation found{};
  void* const answers[] = {&type, &found.device, &found.address, &found.bytes};
  if (driver().cuPointerGetAttributes(4, kAsked, answers, address) != 0 || type == 0) return std::nullopt;
  if (type == kOnHost) found.device = ASCENDC_PINNED_HOST;
  return found;
}

void copy(const Stream& stream, void* target, const void* source, size_t bytes) {
  const Context context(stream.device);
  check(driver().cuMemcpyAsync(target, source, bytes, stream_of(stream)), "A copy");
}

void fill(const Stream& stream, void* target, int byte, size_t bytes) {
  if (!find_mapping(target)) return wait_for(stream), void(std::memset(target, byte, bytes));
  const Context context(stream.device);
  check(driver().cuMemsetD8Async(target, byte, bytes, stream_of(stream)), "A fill");
}

}  // namespace ascendc::runtime::cuda
