#include "device.h"

#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <atomic>
#include <cfenv>
#include <thread>

#include "block_scheduler.h"
#include "op_call.h"
#include "error.h"
#include "read_only_inputs.h"

namespace ascendc::runtime {
namespace {

// Below this much data, waking other threads costs more than it saves.
constexpr uint64_t kTinyBytes = 128 << 10;
// From here on, a result is unlikely to be in a cache when the next op reads it.
constexpr uint64_t kStreamingBytes = 32 << 20;

std::atomic<int (*)()> thread_count_source{[] { return static_cast<int>(std::thread::hardware_concurrency()); }};

#ifdef _OPENMP
// OpenMP's threads do not survive a fork, and a child would wait for them for ever, in a kernel or in an ATen op.
// Once they are dismissed, each process starts its own.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

void run_on_threads(const Job& job, Meeting& meeting, [[maybe_unused]] int threads) {
#ifdef _OPENMP
  // Modes such as torch.set_flush_denormal belong to a thread, and a result must not depend on which one ran a block.
  std::fenv_t launchers_modes;
  std::fegetenv(&launchers_modes);
#pragma omp parallel num_threads(threads)
  {
    std::fenv_t own_modes;
    std::fegetenv(&own_modes);
    std::fesetenv(&launchers_modes);
    Crew(job, meeting, omp_get_thread_num(), omp_get_num_threads()).run();
    std::fesetenv(&own_modes);
  }
#else
  Crew(job, meeting, 0, 1).run();
#endif
}

}  // namespace

std::optional<BlockFault> run_blocks(AscendcEntry entry, CodeRange code, const void* arguments, uint32_t blocks,
                                     const std::vector<AscendcOperand>& operands, const checker::OpCall* op,
                                     bool may_use_threads) {
  uint64_t bytes = 0;
  for (const AscendcOperand& operand : operands) bytes += operand.bytes;

  Job job{entry, arguments, code, blocks, operands, bytes >= kStreamingBytes, nullptr};
  std::unique_ptr<Lending> lending;
  if (job.exceeds_caches && op != nullptr) {
    ThreadSignals::of_this_thread();  // Its handler must be there before any page is protected.
    lending = std::make_unique<Lending>(*op, operands);
    job.read_only_inputs = lending->read_only_inputs();
  }

  Meeting meeting;
  const bool is_worth_threads = may_use_threads && bytes >= kTinyBytes && blocks > 1;
  const int threads = is_worth_threads ? thread_count_source.load()() : 1;
  if (threads <= 1) {
    Crew(job, meeting, 0, 1).run();
  } else {
    run_on_threads(job, meeting, threads);
  }
  if (const AscendcOperand* const written = lending ? lending->written_too_early() : nullptr) {
    meeting.report({0,
                    text("argument '", written->name,
                         "' was written while a block was reading it, and the op's schema "
                         "does not mark it as mutated. Mark it (mutates=, or Tensor(a!))."),
                    true});
  }
  return meeting.take_fault();
}

void set_thread_count_source(int (*source)()) { thread_count_source = source; }

}  // namespace ascendc::runtime
