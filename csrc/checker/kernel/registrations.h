// Checks that all of a block's cores reach REGIST_MATMUL_OBJ, or none. On the chip they wait for each other there.
#pragma once

#include <map>
#include <optional>

#include "core_clock.h"

namespace ascendc::checker {

class Registrations {
 public:
  // A core has finished. `macro` is where it registered, and has no file if it never did.
  void finish(Reporter& reporter, CoreNumber core, const Where& macro) {
    Block& block = blocks_[core.block()];
    if (macro.file != nullptr) {
      block.macro = macro;
    } else {
      block.absent = core;
    }
    if (block.macro.file == nullptr || !block.absent) return;
    reporter.report(Rule::kMatmulRegistration, block.macro, {}, [&] {
      return text(block.absent->is_cube() ? "the cube core" : text("vector core ", block.absent->value % 2),
                  " of this block never gets here, so the chip may hang. Let every core reach the macro, and return "
                  "from an idle one after it.");
    });
  }

 private:
  struct Block {
    Where macro;
    std::optional<CoreNumber> absent;
  };

  std::map<uint32_t, Block> blocks_;
};

}  // namespace ascendc::checker
