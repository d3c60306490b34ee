// What one block needs to stand in for a core: a stack, and the local memories that the chip gives that kind of core.
#pragma once

#include "block_scheduler.h"
#include "local_memory.h"

namespace ascendc::runtime::host {

struct BlockScheduler::BlockContext {
  BlockContext(Thread& thread, AscendcCoreKind kind);

  void add_memory(AscendcSpace space, uint32_t bytes) {
    core.memory[space] = {memories[space].emplace(bytes).start(), bytes};
  }

  void notify_engine(AscendcBlockEvent event) const {
    if (core.engine != nullptr) core.notify_engine(core.engine, event);
  }

  std::optional<LocalMemory> memories[ASCENDC_LOCAL_SPACES];
  Fiber fiber;
  AscendcCore core{};
  WaitCondition condition;
  bool gave_up = false, is_abandoned = false;
  bool has_passed_trials = false;  // Those cover every division up to the block's next wait.
  char fault[2048] = "";           // A block that an observer stops fails without writing here.
};

}  // namespace ascendc::runtime::host
