#include "cores.h"

#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <atomic>
#include <thread>

#include "allocator.h"
#include "checker/op_call.h"
#include "crew.h"
#include "error.h"
#include "settings.h"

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

const char* judge_access(const AscendcCore*, const void* address, uint64_t bytes) {
  // As on the chip, running past a tensor into its neighbour is no fault.
  if (Allocator::instance().is_mapped(address, bytes)) return nullptr;
  thread_local std::string verdict;
  verdict = text(bytes, " bytes at GM address ", address,
                 " lie outside device memory. Check SetGlobalBuffer and the offset.");
  return verdict.c_str();
}

uint64_t only_read_by(const checker::OpCall& op, const std::vector<AscendcOperand>& operands) {
  uint64_t bits = 0;
  for (size_t index = 0; index < operands.size() && index < 64; ++index) {
    bits |= uint64_t{op.only_reads(checker::span_of(operands[index]))} << index;
  }
  return bits;
}

void run_on_threads(const Job& job, Meeting& meeting, [[maybe_unused]] int threads) {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
  Crew(job, meeting, omp_get_thread_num(), omp_get_num_threads()).run();
#else
  Crew(job, meeting, 0, 1).run();
#endif
}

}  // namespace

std::optional<BlockFault> run_blocks(AscendcEntry entry, const void* arguments, uint32_t blocks,
                                     const std::vector<AscendcOperand>& operands, const checker::OpCall* op,
                                     bool may_use_threads) {
  uint64_t bytes = 0;
  for (const AscendcOperand& operand : operands) bytes += operand.bytes;

  AscendcCore core{};
  core.block_count = blocks;
  core.system_workspace_bytes = settings().chip->system_workspace_bytes;
  core.exceeds_caches = bytes >= kStreamingBytes;
  core.operand_count = static_cast<uint32_t>(operands.size());
  core.operands = operands.data();
  if (core.exceeds_caches && op != nullptr) core.read_only_operands = only_read_by(*op, operands);
  core.judge_access = &judge_access;

  const Job job{entry, arguments, core};
  Meeting meeting;
  const bool is_worth_threads = may_use_threads && bytes >= kTinyBytes && blocks > 1;
  const int threads = is_worth_threads ? thread_count_source.load()() : 1;
  if (threads <= 1) {
    Crew(job, meeting, 0, 1).run();
  } else {
    run_on_threads(job, meeting, threads);
  }
  return meeting.take_fault();
}

void set_thread_count_source(int (*source)()) { thread_count_source = source; }

}  // namespace ascendc::runtime
