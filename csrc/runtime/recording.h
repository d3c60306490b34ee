#pragma once

#include <memory>
#include <vector>

#include "allocator.h"
#include "node.h"

namespace ascendc::runtime {

// What a capture leaves behind. Program order respects every fork and join, so a flat list is the whole graph.
struct Recording {
  Recording(int device, AscendcPoolId pool) : pool(pool), memory(device, pool) {}

  const AscendcPoolId pool;
  Allocator::Lease memory;
  const uint64_t first_generation = Allocator::instance().next_generation();
  std::string site;  // Where the user's script began the capture.
  std::vector<std::unique_ptr<Node>> nodes;
};

}  // namespace ascendc::runtime
