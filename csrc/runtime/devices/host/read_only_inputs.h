// Guarantees to a large launch that the inputs which its op only reads will not change, so that the engine may defer
// copies from them.
//
// A schema can be wrong, so those pages are made read-only during the launch. The first write, from any thread, waits
// in the signal handler until every deferred copy has been performed. The write then goes ahead, and deferring stops.
#pragma once

#include "op_call.h"

namespace ascendc::runtime::host {

class ReadOnlyInputs {
 public:
  // Only one launch at a time can protect its inputs. For any other, this does nothing.
  ReadOnlyInputs(const OpCall& op, const std::vector<AscendcOperand>& operands);
  ReadOnlyInputs(const ReadOnlyInputs&) = delete;
  ReadOnlyInputs& operator=(const ReadOnlyInputs&) = delete;
  ~ReadOnlyInputs();

  // What the blocks get, or null if nothing is protected.
  AscendcReadOnlyInputs* shared_state() const;
  // The operand that had to be written although a block had still not performed its deferred copies, or null.
  const AscendcOperand* written_too_early() const;

  // Waits for all deferred copies and makes the pages writable. Safe in a signal handler, provided that the calling
  // thread has no deferred copy. Returns whether the faulting write should be tried again.
  static bool unprotect_for_write(const void* address);
  // Only a thread of the protected launch may call this.
  static bool contains(const void* address);
  // Called when a block is abandoned with copies still deferred. Its launch has failed, so no writer needs to wait.
  static void note_abandoned_block();

 private:
  const std::vector<AscendcOperand>& operands_;
  bool is_active_ = false;
};

}  // namespace ascendc::runtime::host
