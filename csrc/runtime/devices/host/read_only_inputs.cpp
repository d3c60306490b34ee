#include "read_only_inputs.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

namespace ascendc::runtime::host {
namespace {

// Only whole huge pages are protected. Protecting part of one would split it, which costs more than deferring saves.
constexpr uint64_t kHugePage = 2 << 20;
constexpr timespec kPollInterval{0, 100'000};
// A block flushes at its next copy or wait, so only a block that spins on a raw pointer takes this long.
constexpr std::chrono::seconds kFlushTimeout{2};

// A mutex cannot be used in a signal handler.
class SleepingSpinLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) nanosleep(&kPollInterval, nullptr);
  }

  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_{false};
};

// This is static, so that a signal handler on any thread can read it at any time.
struct Protection {
  SleepingSpinLock lock;
  AscendcReadOnlyInputs shared{};
  bool is_read_only = false;
  const void* early_write = nullptr;
  std::atomic<bool> has_abandoned_block{false};
  bool has_just_ended = false;
} protection;

bool protect(const AscendcRange& range, int rights) {
  return mprotect(reinterpret_cast<void*>(range.begin), range.end - range.begin, rights) == 0;
}

void allow_writes() {
  if (!std::exchange(protection.is_read_only, false)) return;
  for (uint32_t index = 0; index < protection.shared.range_count; ++index) {
    protect(protection.shared.ranges[index], PROT_READ | PROT_WRITE);
  }
}

void end_protection_in_child() {
  allow_writes();
  protection.shared.range_count = 0;
  protection.lock.unlock();
}

[[maybe_unused]] const int protection_fork_handlers =
    pthread_atfork([] { protection.lock.lock(); }, [] { protection.lock.unlock(); }, &end_protection_in_child);

}  // namespace

ReadOnlyInputs::ReadOnlyInputs(const OpCall& op, const std::vector<AscendcOperand>& operands) : operands_(operands) {
  const std::lock_guard lock(protection.lock);
  AscendcReadOnlyInputs& shared = protection.shared;
  if (shared.range_count != 0) return;
  shared = {};
  protection.early_write = nullptr;
  protection.has_abandoned_block = false;
  for (const AscendcOperand& operand : operands) {
    const Span span = span_of(operand);
    const AscendcRange pages{(span.begin + kHugePage - 1) / kHugePage * kHugePage, span.end / kHugePage * kHugePage};
    if (pages.begin >= pages.end || shared.range_count == std::size(shared.ranges) || !op.only_reads(span)) continue;
    if (protect(pages, PROT_READ)) shared.ranges[shared.range_count++] = pages;
  }
  protection.is_read_only = is_active_ = shared.range_count != 0;
}

ReadOnlyInputs::~ReadOnlyInputs() {
  if (!is_active_) return;
  const std::lock_guard lock(protection.lock);
  allow_writes();
  protection.shared.range_count = 0;
  protection.has_just_ended = true;
}

AscendcReadOnlyInputs* ReadOnlyInputs::shared_state() const { return is_active_ ? &protection.shared : nullptr; }

const AscendcOperand* ReadOnlyInputs::written_too_early() const {
  if (!is_active_) return nullptr;
  const std::lock_guard lock(protection.lock);
  for (const AscendcOperand& operand : operands_) {
    if (span_of(operand).holds(reinterpret_cast<uintptr_t>(protection.early_write))) return &operand;
  }
  return nullptr;
}

bool ReadOnlyInputs::contains(const void* address) {
  const uint64_t byte = reinterpret_cast<uintptr_t>(address);
  return std::any_of(protection.shared.ranges, protection.shared.ranges + protection.shared.range_count,
                     [byte](const AscendcRange& range) { return byte >= range.begin && byte < range.end; });
}

bool ReadOnlyInputs::unprotect_for_write(const void* address) {
  const std::lock_guard lock(protection.lock);
  // The launch may have ended since another thread's write faulted. If the fault is real, the retry raises it again.
  if (!contains(address)) return std::exchange(protection.has_just_ended, false);
  if (!protection.is_read_only) return true;
  __atomic_store_n(&protection.shared.must_flush, 1, __ATOMIC_SEQ_CST);
  const auto deadline = std::chrono::steady_clock::now() + kFlushTimeout;
  while (__atomic_load_n(&protection.shared.deferring_blocks, __ATOMIC_SEQ_CST) != 0 &&
         !protection.has_abandoned_block) {
    if (std::chrono::steady_clock::now() > deadline) {
      protection.early_write = address;
      break;
    }
    nanosleep(&kPollInterval, nullptr);
  }
  allow_writes();
  return true;
}

void ReadOnlyInputs::note_abandoned_block() { protection.has_abandoned_block = true; }

}  // namespace ascendc::runtime::host
