// One launch under the checker. Its blocks take turns on the calling thread, so the same fault is found on every run.
#pragma once

#include <exception>
#include <map>
#include <memory>

#include "arguments.h"
#include "gm_races.h"

namespace ascendc::checker {

struct RunningBlock;

struct LaunchCheck {
  // `graph_site` is null unless the launch is part of a replay.
  LaunchCheck(const runtime::KernelNode& node, Reporter& reporter, const std::string* graph_site);
  ~LaunchCheck();

  void run();

  const runtime::KernelNode& node;
  Reporter& reporter;
  const std::string* const graph_site;
  const bool is_strict;
  Arguments arguments;
  GmRaces gm_races;
  AscendcEntry entry = nullptr;
  uint32_t block = 0;  // The one that last reported.
  std::exception_ptr error;
  // Not on the blocks' stacks, which are dropped as they are after a crash.
  std::map<uint32_t, std::unique_ptr<RunningBlock>> running_blocks;
};

}  // namespace ascendc::checker
