// A flag that graphs share with the code outside them. Work runs in the calling thread, so nothing could set the flag
// during a wait. A wait that would block is therefore an error.
#pragma once

#include <atomic>
#include <memory>

#include "recording.h"

struct AscendcExternalEvent {
  uint64_t number;  // For messages.
  std::shared_ptr<std::atomic<bool>> is_recorded;
};

namespace ascendc::runtime {

class ExternalEventNode final : public Node {
 public:
  ExternalEventNode(int device, const AscendcExternalEvent& event, AscendcEventAction action);
  void run(const Stream&, const RunObservers*) override;

  const AscendcExternalEvent event;
  const AscendcEventAction action;
};

// Goes through a graph's event nodes without running them, and fails if a replay would stop at one.
void check_waits_end(const Recording& recording);

}  // namespace ascendc::runtime
