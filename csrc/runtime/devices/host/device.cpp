// The host's processor as a Device. Work runs at once, on the calling thread and its OpenMP threads, in ordinary RAM.
#include "devices/device.h"

#include <pthread.h>
#include <sys/mman.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <cfenv>
#include <chrono>
#include <thread>

#include "blas.h"
#include "block_observers.h"
#include "block_scheduler.h"
#include "error.h"
#include "fault_list.h"
#include "graph/recording.h"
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

void raise_any_fault(const KernelNode& node, LaunchSync& sync) {
  if (!sync.has_fault()) return;
  const std::vector<BlockFault>& faults = sync.sorted_faults();
  const bool lists_waits = sync.is_deadlocked() && faults.front().is_consequence;
  fail(ASCENDC_KERNEL_ERROR, describe_faults(faults, lists_waits, node.title(), node.blocks));
}

void run_kernel(const KernelNode& node) {
  const uint64_t bytes = node.operand_bytes();
  Job job{node, node.kernel->build(settings().variant), node.words(), bytes >= kStreamingBytes};
  const bool may_defer_copies = job.exceeds_caches && !job.build.is_mixed();
  std::unique_ptr<ReadOnlyInputs> inputs;
  if (const OpCall* const op = !may_defer_copies ? nullptr : node.op ? node.op.get() : OpCall::current()) {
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
    sync.report({{}, description, /*is_consequence=*/true});
  }
  raise_any_fault(node, sync);
}

// A launch of a kernel's instrumented variant. Its blocks take turns on the calling thread, so observers need no locks
// and see the same order of events on every run.
struct ObservedLaunch {
  static int run_block(AscendcCore* core, const void* self) {
    auto& [node, observers, build, running_blocks, error] = *static_cast<ObservedLaunch*>(const_cast<void*>(self));
    BlockObservers& all = running_blocks.try_emplace(core, *core, error).first->second;
    for (const auto& observer : observers) all.add(observer->begin_block(node, *core));
    core->observer = static_cast<lang::BlockObserver*>(&all);
    const int status = build.entries[core->kind].function(core, node.words());
    running_blocks.erase(core);
    return status;
  }

  void run() {
    AscendcKernel::Build observed = build;
    for (AscendcKernel::Entry& entry : observed.entries) entry.function = &run_block;
    const Job job{node, observed, this, node.operand_bytes() >= kStreamingBytes};
    LaunchSync sync;
    BlockScheduler(job, sync, 0, 1).run();
    if (error) std::rethrow_exception(error);
    raise_any_fault(node, sync);
  }

  const KernelNode& node;
  const RunObservers& observers;
  const AscendcKernel::Build& build = node.kernel->build(ASCENDC_VARIANT_INSTRUMENTED);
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

class HostDevice final : public Device {
 public:
  constexpr HostDevice() : Device(/*uses_host_memory=*/true) {}

  void* map(int, size_t bytes, bool is_large) override {
    void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    if (is_large) madvise(mapping, bytes, MADV_HUGEPAGE);
    return mapping;
  }

  void unmap(int, void* start, size_t bytes) override { munmap(start, bytes); }

  bool is_device_memory(const void* address, size_t bytes) const override {
    return Allocator::instance().is_mapped(address, bytes);
  }

  void prepare(KernelNode& node) override { node.kernel->build(settings().variant); }

  void launch(KernelNode& node, const Stream&, const RunObservers& observers) override {
    for (const auto& observer : observers) {
      if (observer->observes_blocks()) return ObservedLaunch{node, observers}.run();
    }
    run_kernel(node);
  }

  void copy(const Stream&, void* target, const void* from, size_t bytes) override { std::memmove(target, from, bytes); }
  void fill(const Stream&, void* target, int byte, size_t bytes) override { std::memset(target, byte, bytes); }
  void replay(Recording& graph, const Stream& stream) override { replay_nodes(graph, stream); }
  std::unique_ptr<DeviceEvent> new_event() override { return std::make_unique<HostEvent>(); }
} host_device;

}  // namespace
}  // namespace ascendc::runtime::host

using namespace ascendc::runtime;

std::atomic<Device*> Device::instance_{&host::host_device};

void ascendc_set_blas(const AscendcBlas* blas) { host::installed_blas = blas; }
void ascendc_set_thread_count_source(int (*source)()) { host::thread_count_source = source; }
