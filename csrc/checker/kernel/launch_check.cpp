#include "launch_check.h"

#include "graph/stale_ranges.h"

namespace ascendc::checker {

LaunchCheck::LaunchCheck(const runtime::KernelNode& node, Reporter& reporter, const std::string* graph_site)
    : node(node),
      reporter(reporter),
      graph_site(graph_site),
      is_strict(ascendc_check_options().is_strict),
      arguments(reporter, node),
      gm_races(reporter, node.blocks),
      signals(reporter) {
  reporter.context = [this, &node, graph_site] {
    const std::string& site = !node.site.empty() || graph_site == nullptr ? node.site : *graph_site;
    return text(runtime::describe_core(node.title(), core.id(is_mixed), node.blocks), graph_site ? ", in a replay" : "",
                site.empty() ? "" : " of the launch captured at " + site);
  };
}

LaunchCheck::~LaunchCheck() {
  reporter.context = [] { return std::string(); };
}

void LaunchCheck::finish() {
  signals.finish([this](CoreNumber setter) { core = setter; });
  for (const Argument& argument : arguments.all()) {
    // An argument that was neither read nor written may have been written through a raw pointer.
    if (!argument.is_written && (argument.is_read || argument.is_input)) continue;
    if (graph_site == nullptr) {
      note_eager_write(argument.span);
    } else if (argument.is_written || argument.generation != 0) {
      note_replayed_write(argument.span, argument.generation, *graph_site);
    }
  }
}

}  // namespace ascendc::checker
