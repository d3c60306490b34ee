// Checks one launch of a kernel. It holds the state that the checks of the launch's blocks share.
#pragma once

#include "arguments.h"
#include "gm_races.h"
#include "registrations.h"
#include "signals.h"

namespace ascendc::checker {

struct LaunchCheck {
  // `graph_site` is null unless the launch is part of a replay.
  LaunchCheck(const runtime::KernelNode& node, Reporter& reporter, const std::string* graph_site);
  ~LaunchCheck();

  // Checks the flags and updates the stale ranges, once every block has succeeded.
  void finish();

  const runtime::KernelNode& node;
  Reporter& reporter;
  const std::string* const graph_site;
  const bool is_strict;
  Arguments arguments;
  GmRaces gm_races;
  Signals signals;
  Registrations registrations;
  CoreNumber core;  // The one that reported the latest event.
  bool is_mixed = false;
};

}  // namespace ascendc::checker
