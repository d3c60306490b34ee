#include "launch_check.h"

#include "block_check.h"
#include "block_observers.h"
#include "devices/host/cores.h"
#include "graph/stale_ranges.h"

namespace ascendc::checker {

struct RunningBlock {
  RunningBlock(LaunchCheck& launch, const AscendcCore& core)
      : check(launch, core), observers(core, {&check}, launch.error) {}

  BlockCheck check;
  runtime::BlockObservers observers;
};

LaunchCheck::LaunchCheck(const runtime::KernelNode& node, Reporter& reporter, const std::string* graph_site)
    : node(node),
      reporter(reporter),
      graph_site(graph_site),
      is_strict(options().is_strict),
      arguments(reporter, node),
      gm_races(reporter, node.blocks) {}

LaunchCheck::~LaunchCheck() = default;

void LaunchCheck::run() {
  entry = node.kernel->entry(ASCENDC_VARIANT_CHECKED);
  reporter.context = [this] {
    const std::string& site = !node.site.empty() || graph_site == nullptr ? node.site : *graph_site;
    return text(node.describe_block(block), graph_site ? ", in a replay" : "",
                site.empty() ? "" : " of the launch captured at " + site);
  };
  const AscendcEntry watched = [](AscendcCore* core, const void* self) {
    LaunchCheck& launch = *static_cast<LaunchCheck*>(const_cast<void*>(self));
    auto& block = launch.running_blocks[core->block_index] = std::make_unique<RunningBlock>(launch, *core);
    core->observer = static_cast<lang::BlockObserver*>(&block->observers);
    const int status = launch.entry(core, launch.node.words());
    launch.running_blocks.erase(core->block_index);
    return status;
  };
  const auto fault = runtime::run_blocks(watched, node.kernel->code(ASCENDC_VARIANT_CHECKED), this, node.blocks,
                                         node.operands, /*op=*/nullptr, /*may_use_threads=*/false);
  reporter.context = [] { return std::string(); };
  if (error) std::rethrow_exception(error);
  if (fault) node.fail(*fault);

  for (const Argument& argument : arguments.all()) {
    // One that was neither read nor written may have been written through a raw pointer.
    if (!argument.is_written && (argument.is_read || argument.is_input)) continue;
    if (graph_site == nullptr) {
      note_eager_write(argument.span);
    } else if (argument.is_written || argument.generation != 0) {
      note_replayed_write(argument.span, argument.generation, *graph_site);
    }
  }
}

}  // namespace ascendc::checker
