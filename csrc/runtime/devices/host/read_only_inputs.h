// Guarantees to a large launch that the inputs which its op only reads will not change, so that the engine may defer
// copies from them.
//
// A schema can be wrong, so those pages are made read-only during the launch. The first write, from any thread, waits
// in the signal handler until every deferred copy has been performed. The write then goes ahead, and deferring stops.
#pragma once

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "op_call.h"

namespace ascendc::runtime::host {

class ReadOnlyInputs {
 public:
  // Only one launch at a time can protect its inputs. For any other, this does nothing.
  ReadOnlyInputs(const OpCall& op, const std::vector<AscendcOperand>& operands) : operands_(operands) {
    const std::lock_guard lock(lock_);
    if (shared_.range_count != 0) return;
    shared_ = {};
    early_write_ = nullptr;
    has_abandoned_block_ = false;
    for (const AscendcOperand& operand : operands) {
      const Span span = span_of(operand);
      const AscendcRange pages{(span.begin + kHugePage - 1) / kHugePage * kHugePage, span.end / kHugePage * kHugePage};
      if (pages.begin >= pages.end || shared_.range_count == std::size(shared_.ranges) || !op.only_reads(span))
        continue;
      if (protect(pages, PROT_READ)) shared_.ranges[shared_.range_count++] = pages;
    }
    is_read_only_ = is_active_ = shared_.range_count != 0;
  }

  ReadOnlyInputs(const ReadOnlyInputs&) = delete;

  ~ReadOnlyInputs() {
    if (!is_active_) return;
    const std::lock_guard lock(lock_);
    allow_writes();
    shared_.range_count = 0;
    has_just_ended_ = true;
  }

  // What the blocks get, or null if nothing is protected.
  AscendcReadOnlyInputs* shared_state() const { return is_active_ ? &shared_ : nullptr; }

  // The operand that had to be written although a block had still not performed its deferred copies, or null.
  const AscendcOperand* written_too_early() const {
    if (!is_active_) return nullptr;
    const std::lock_guard lock(lock_);
    for (const AscendcOperand& operand : operands_) {
      if (span_of(operand).holds(reinterpret_cast<uintptr_t>(early_write_))) return &operand;
    }
    return nullptr;
  }

  // Waits for all deferred copies and makes the pages writable. Safe in a signal handler, provided that the calling
  // thread has no deferred copy. Returns whether the faulting write should be tried again.
  static bool unprotect_for_write(const void* address) {
    const std::lock_guard lock(lock_);
    // The launch may have ended since another thread's write faulted. If the fault is real, the retry raises it again.
    if (!contains(address)) return std::exchange(has_just_ended_, false);
    if (!is_read_only_) return true;
    __atomic_store_n(&shared_.must_flush, 1, __ATOMIC_SEQ_CST);
    const auto deadline = std::chrono::steady_clock::now() + kFlushTimeout;
    while (__atomic_load_n(&shared_.deferring_blocks, __ATOMIC_SEQ_CST) != 0 && !has_abandoned_block_) {
      if (std::chrono::steady_clock::now() > deadline) {
        early_write_ = address;
        break;
      }
      nanosleep(&kPollInterval, nullptr);
    }
    allow_writes();
    return true;
  }

  // Only a thread of the protected launch may call this.
  static bool contains(const void* address) {
    const uint64_t byte = reinterpret_cast<uintptr_t>(address);
    return std::any_of(shared_.ranges, shared_.ranges + shared_.range_count,
                       [byte](const AscendcRange& range) { return byte >= range.begin && byte < range.end; });
  }

  // Called when a block is abandoned with copies still deferred. Its launch has failed, so no writer needs to wait.
  static void note_abandoned_block() { has_abandoned_block_ = true; }

 private:
  // Only whole huge pages are protected. Protecting part of one would split it, which costs more than deferring saves.
  static constexpr uint64_t kHugePage = 2 << 20;
  static constexpr timespec kPollInterval{0, 100'000};
  // A block flushes at its next copy or wait, so only a block that spins on a raw pointer takes this long.
  static constexpr std::chrono::seconds kFlushTimeout{2};

  // A mutex cannot be used in a signal handler.
  struct SleepingSpinLock {
    void lock() {
      while (is_held.exchange(true, std::memory_order_acquire)) nanosleep(&kPollInterval, nullptr);
    }

    void unlock() { is_held.store(false, std::memory_order_release); }

    std::atomic<bool> is_held;
  };

  static bool protect(const AscendcRange& range, int rights) {
    return mprotect(reinterpret_cast<void*>(range.begin), range.end - range.begin, rights) == 0;
  }

  static void allow_writes() {
    if (!std::exchange(is_read_only_, false)) return;
    for (uint32_t index = 0; index < shared_.range_count; ++index) {
      protect(shared_.ranges[index], PROT_READ | PROT_WRITE);
    }
  }

  static void end_protection_in_child() {
    allow_writes();
    shared_.range_count = 0;
    lock_.unlock();
  }

  // These are static, so that a signal handler on any thread can read them at any time.
  static inline SleepingSpinLock lock_{};
  static inline AscendcReadOnlyInputs shared_{};
  static inline bool is_read_only_ = false, has_just_ended_ = false;
  static inline const void* early_write_ = nullptr;
  static inline std::atomic<bool> has_abandoned_block_{false};
  static inline const int fork_handlers_ =
      pthread_atfork([] { lock_.lock(); }, [] { lock_.unlock(); }, &end_protection_in_child);

  const std::vector<AscendcOperand>& operands_;
  bool is_active_ = false;
};

}  // namespace ascendc::runtime::host
