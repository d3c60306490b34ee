#include "read_only_inputs.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "op_call.h"

namespace ascendc::runtime {
namespace {

// Protecting part of one would split it, which costs more than lending that part saves.
constexpr uint64_t kHugePage = 2 << 20;
constexpr timespec kNap{0, 100'000};
// A block repays at its next copy or wait, so only one that spins on a raw pointer takes this long.
constexpr std::chrono::seconds kPatience{2};

// A mutex cannot be used in a signal handler.
class NappingLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) nanosleep(&kNap, nullptr);
  }

  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_{false};
};

// Static, so that a handler on any thread can look at it at any time.
struct LentMemory {
  NappingLock lock;
  AscendcReadOnlyInputs read_only_inputs{};
  bool is_protected = false;
  const void* early_write = nullptr;
  std::atomic<bool> is_written_off{false};
  bool has_just_ended = false;
} lent;

bool protect(const AscendcRange& range, int rights) {
  return mprotect(reinterpret_cast<void*>(range.begin), range.end - range.begin, rights) == 0;
}

void allow_writes() {
  if (!std::exchange(lent.is_protected, false)) return;
  for (uint32_t index = 0; index < lent.read_only_inputs.range_count; ++index) {
    protect(lent.read_only_inputs.ranges[index], PROT_READ | PROT_WRITE);
  }
}

void end_lending_in_child() {
  allow_writes();
  lent.read_only_inputs.range_count = 0;
  lent.lock.unlock();
}

[[maybe_unused]] const int lending_fork_handlers =
    pthread_atfork([] { lent.lock.lock(); }, [] { lent.lock.unlock(); }, &end_lending_in_child);

}  // namespace

Lending::Lending(const checker::OpCall& op, const std::vector<AscendcOperand>& operands) : operands_(operands) {
  const std::lock_guard lock(lent.lock);
  AscendcReadOnlyInputs& read_only_inputs = lent.read_only_inputs;
  if (read_only_inputs.range_count != 0) return;
  read_only_inputs = {};
  lent.early_write = nullptr;
  lent.is_written_off = false;
  for (const AscendcOperand& operand : operands) {
    const checker::Span span = checker::span_of(operand);
    const AscendcRange pages{(span.begin + kHugePage - 1) / kHugePage * kHugePage, span.end / kHugePage * kHugePage};
    if (pages.begin >= pages.end || read_only_inputs.range_count == std::size(read_only_inputs.ranges) ||
        !op.only_reads(span))
      continue;
    if (protect(pages, PROT_READ)) read_only_inputs.ranges[read_only_inputs.range_count++] = pages;
  }
  lent.is_protected = is_active_ = read_only_inputs.range_count != 0;
}

Lending::~Lending() {
  if (!is_active_) return;
  const std::lock_guard lock(lent.lock);
  allow_writes();
  lent.read_only_inputs.range_count = 0;
  lent.has_just_ended = true;
}

AscendcReadOnlyInputs* Lending::read_only_inputs() const { return is_active_ ? &lent.read_only_inputs : nullptr; }

const AscendcOperand* Lending::written_too_early() const {
  if (!is_active_) return nullptr;
  const std::lock_guard lock(lent.lock);
  for (const AscendcOperand& operand : operands_) {
    if (checker::span_of(operand).holds(reinterpret_cast<uintptr_t>(lent.early_write))) return &operand;
  }
  return nullptr;
}

bool Lending::is_lent(const void* address) {
  const uint64_t byte = reinterpret_cast<uintptr_t>(address);
  return std::any_of(lent.read_only_inputs.ranges, lent.read_only_inputs.ranges + lent.read_only_inputs.range_count,
                     [byte](const AscendcRange& range) { return byte >= range.begin && byte < range.end; });
}

bool Lending::recall_for_write(const void* address) {
  const std::lock_guard lock(lent.lock);
  // The launch may have ended since another thread's write faulted. A true fault comes straight back.
  if (!is_lent(address)) return std::exchange(lent.has_just_ended, false);
  if (!lent.is_protected) return true;
  __atomic_store_n(&lent.read_only_inputs.must_flush, 1, __ATOMIC_SEQ_CST);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (__atomic_load_n(&lent.read_only_inputs.deferring_blocks, __ATOMIC_SEQ_CST) != 0 && !lent.is_written_off) {
    if (std::chrono::steady_clock::now() > deadline) {
      lent.early_write = address;
      break;
    }
    nanosleep(&kNap, nullptr);
  }
  allow_writes();
  return true;
}

void Lending::write_off() { lent.is_written_off = true; }

}  // namespace ascendc::runtime
