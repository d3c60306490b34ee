// A flag that graphs share with the world outside them. Work runs in the calling thread, so nobody is left to end a
// wait: one that would block raises.
#pragma once

#include <atomic>
#include <memory>

#include "recording.h"
#include "stream.h"

struct AscendcExternalEvent {
  AscendcExternalEvent();

  uint64_t number;  // For messages.
  std::shared_ptr<std::atomic<bool>> is_recorded;
};

namespace ascendc::runtime {

class ExternalEventNode final : public Node {
 public:
  ExternalEventNode(int device, const AscendcExternalEvent& event, AscendcEventAction action);
  void run() override;
  void issue(const Stream&) override { run(); }

  const AscendcExternalEvent event;
  const AscendcEventAction action;
};

void submit_event_action(Stream& stream, const AscendcExternalEvent& event, AscendcEventAction action);

// Goes through a graph's event nodes without running them, and fails if a replay would stop at one.
void check_waits_end(const Recording& recording);

}  // namespace ascendc::runtime
