// Lends a large launch the inputs that its op only reads, so that the engine may put off copies from them.
//
// A schema can be wrong, so their pages are read-only meanwhile. The first write, by whatever means and from whichever
// thread, waits in the signal handler until every copy has been made. Then it goes ahead, and nothing more is lent.
#pragma once

#include <vector>

#include "ascendc/kernel_abi.h"

namespace ascendc::checker {
class OpCall;
}

namespace ascendc::runtime {

class Lending {
 public:
  // Lends nothing while another launch borrows.
  Lending(const checker::OpCall& op, const std::vector<AscendcOperand>& operands);
  Lending(const Lending&) = delete;
  Lending& operator=(const Lending&) = delete;
  ~Lending();

  // Null if nothing is lent.
  AscendcReadOnlyInputs* read_only_inputs() const;
  // The operand that was written before a block had made its copies, since that block never got round to them.
  const AscendcOperand* written_too_early() const;

  // Safe in a signal handler. The caller must hold no loan. Returns whether the write is worth trying again.
  static bool recall_for_write(const void* address);
  // Only for a thread of the launch that borrows.
  static bool is_lent(const void* address);
  // A block has ended without repaying, and its launch has failed. Nobody need wait any more.
  static void write_off();

 private:
  const std::vector<AscendcOperand>& operands_;
  bool is_active_ = false;
};

}  // namespace ascendc::runtime
