#include "device.h"

#include <pthread.h>
#include <sys/mman.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <thread>

#include "block_observers.h"
#include "block_scheduler.h"
#include "error.h"
#include "launch.h"
#include "read_only_inputs.h"

namespace ascendc::runtime::host {
namespace {

// Below this much data, waking other threads costs more than it saves.
constexpr uint64_t kTinyBytes = 128 << 10;
// From this much data on, a result is unlikely to be in a cache when the next op reads it.
constexpr uint64_t kStreamingBytes = 32 << 20;

std::atomic<int (*)()> thread_count_source{[] { return static_cast<int>(std::thread::hardware_concurrency()); }};

#ifdef _OPENMP
// OpenMP's threads do not survive a fork, and a child would wait for them for ever, in a kernel or in an ATen op.
// So they are ended before a fork, and each process then starts its own.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

void run_on_threads(const Job& job, LaunchSync& sync, [[maybe_unused]] int threads) {
#ifdef _OPENMP
  // Modes such as torch.set_flush_denormal belong to a thread, and a result must not depend on which one ran a block.
  std::fenv_t launcher_modes;
  std::fegetenv(&launcher_modes);
#pragma omp parallel num_threads(threads)
  {
    std::fenv_t own_modes;
    std::fegetenv(&own_modes);
    std::fesetenv(&launcher_modes);
    BlockScheduler(job, sync, omp_get_thread_num(), omp_get_num_threads()).run();
    std::fesetenv(&own_modes);
  }
#else
  BlockScheduler(job, sync, 0, 1).run();
#endif
}

uint64_t operand_bytes(const KernelNode& node) {
  uint64_t bytes = 0;
  for (const AscendcOperand& operand : node.operands) bytes += operand.bytes;
  return bytes;
}

void raise_any_fault(const KernelNode& node, const LaunchSync& sync) {
  if (!sync.has_fault()) return;
  fail(ASCENDC_KERNEL_ERROR, sync.fault().description, describe_block(node.title(), sync.fault().block, node.blocks));
}

void run_kernel(const KernelNode& node) {
  const uint64_t bytes = operand_bytes(node);
  Job job{node, node.kernel->entry(settings().variant, node.core_kind), node.words(), bytes >= kStreamingBytes};
  std::unique_ptr<ReadOnlyInputs> inputs;
  if (const OpCall* const op = !job.exceeds_caches ? nullptr : node.op ? node.op.get() : OpCall::current().get()) {
    ThreadSignals::of_this_thread();  // Installs the fault handler, which must precede any protected page.
    inputs = std::make_unique<ReadOnlyInputs>(*op, node.operands);
    job.read_only_inputs = inputs->shared_state();
  }

  LaunchSync sync;
  const int threads = bytes >= kTinyBytes && node.blocks > 1 ? thread_count_source.load()() : 1;
  threads <= 1 ? BlockScheduler(job, sync, 0, 1).run() : run_on_threads(job, sync, threads);
  if (const AscendcOperand* const written = inputs ? inputs->written_too_early() : nullptr) {
    const std::string description = text("argument '", written->name,
                                         "' was written while a block was reading it, and the op's schema does not "
                                         "mark it as mutated. Mark it (mutates=, or Tensor(a!)).");
    sync.report({0, description, /*is_consequence=*/true});
  }
  raise_any_fault(node, sync);
}

// A launch of a kernel's instrumented variant. Its blocks take turns on the calling thread, so observers need no locks
// and see the same order of events on every run.
struct ObservedLaunch {
  static int run_block(AscendcCore* core, const void* self) {
    auto& [node, observers, entry, running_blocks, error] = *static_cast<ObservedLaunch*>(const_cast<void*>(self));
    std::vector<lang::BlockObserver*> block_observers;
    for (const auto& observer : observers) {
      if (lang::BlockObserver* const found = observer->begin_block(node, *core)) block_observers.push_back(found);
    }
    lang::BlockObserver& all = running_blocks.try_emplace(core, *core, std::move(block_observers), error).first->second;
    core->observer = &all;
    const int status = entry.function(core, node.words());
    running_blocks.erase(core);
    for (const auto& observer : observers) observer->end_block(*core);
    return status;
  }

  void run() {
    const Job job{node, {&run_block, entry.code}, this, operand_bytes(node) >= kStreamingBytes};
    LaunchSync sync;
    BlockScheduler(job, sync, 0, 1).run();
    if (error) std::rethrow_exception(error);
    raise_any_fault(node, sync);
  }

  const KernelNode& node;
  const RunObservers& observers;
  const AscendcKernel::Entry& entry = node.kernel->entry(ASCENDC_VARIANT_INSTRUMENTED, node.core_kind);
  std::map<const AscendcCore*, BlockObservers> running_blocks{};
  std::exception_ptr error{};  // The first exception of any BlockObserver.
};

struct HostEvent final : DeviceEvent {
  void record(const Stream&) override { time = std::chrono::steady_clock::now(); }

  double milliseconds_until(const DeviceEvent& end) const override {
    return std::chrono::duration<double, std::milli>(static_cast<const HostEvent&>(end).time.load() - time.load())
        .count();
  }

  std::atomic<std::chrono::steady_clock::time_point> time{};
};

}  // namespace

void* HostDevice::map(int, size_t bytes, [[maybe_unused]] bool is_large) {
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  if (is_large) madvise(mapping, bytes, MADV_HUGEPAGE);
#endif
  return mapping;
}

void HostDevice::unmap(int, void* start, size_t bytes) { munmap(start, bytes); }

bool HostDevice::is_device_memory(const void* address, size_t bytes) const {
  return Allocator::instance().is_mapped(address, bytes);
}

void HostDevice::prepare(KernelNode& node) { node.kernel->entry(settings().variant, node.core_kind); }

void HostDevice::launch(KernelNode& node, const Stream&, const RunObservers* observers) {
  const auto observes_blocks = [](const auto& observer) { return observer->observes_blocks(); };
  const bool is_observed = observers != nullptr && std::any_of(observers->begin(), observers->end(), observes_blocks);
  is_observed ? ObservedLaunch{node, *observers}.run() : run_kernel(node);
}

void HostDevice::copy(const Stream&, void* target, const void* source, size_t bytes) {
  std::memmove(target, source, bytes);
}
void HostDevice::fill(const Stream&, void* target, int byte, size_t bytes) { std::memset(target, byte, bytes); }
void HostDevice::replay(Recording& graph, const Stream& stream) { replay_nodes(graph, stream); }
std::unique_ptr<DeviceEvent> HostDevice::new_event() { return std::make_unique<HostEvent>(); }

}  // namespace ascendc::runtime::host

void ascendc_set_thread_count_source(int (*source)()) { ascendc::runtime::host::thread_count_source = source; }
