// The launch point. All device work passes through here, so capture, observers and profiling live nowhere else.
#pragma once

#include "graph/recording.h"

namespace ascendc::runtime {

// Runs the node, or records it if the stream is capturing.
void submit(Stream& stream, std::unique_ptr<Node> node);

// Runs a graph's nodes in order. This is the replay of a Device that has no graphs of its own.
void replay_nodes(Recording& graph, const Stream& stream);

}  // namespace ascendc::runtime
