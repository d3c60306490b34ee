// A flag that graphs share with the code outside them. Work runs in the calling thread, so nothing could set the flag
// during a wait. A wait that would block is therefore an error.
#include <algorithm>
#include <unordered_map>

#include "devices/device.h"
#include "error.h"
#include "recording.h"

struct AscendcExternalEvent {
  uint64_t number;  // For messages.
  std::shared_ptr<std::atomic<bool>> is_recorded;
};

namespace ascendc::runtime {

struct ExternalEventNode final : Node {
  static constexpr const char* kVerbs[] = {"record", "wait for", "reset"};  // By AscendcEventAction.

  ExternalEventNode(int device, const AscendcExternalEvent& event, AscendcEventAction action)
      : Node(device, text(kVerbs[action], " ExternalEvent ", event.number).c_str(), nullptr, nullptr, 0),
        event(event),
        action(action) {}

  void run(const Stream&, const RunObservers&) override {
    if (action != ASCENDC_EVENT_WAIT) {
      *event.is_recorded = action == ASCENDC_EVENT_RECORD;
    } else if (!*event.is_recorded) {
      fail(ASCENDC_GRAPH_ERROR, "The ", name,
           " would never end: the event is not recorded, or has been reset since. Call record() before the wait.");
    }
  }

  void on_recorded(Recording& graph) override { graph.event_nodes.push_back(this); }

  const AscendcExternalEvent event;
  const AscendcEventAction action;
};

void check_waits_end(const Recording& recording) {
  std::unordered_map<uint64_t, bool> states;
  for (auto next = recording.event_nodes.begin(), end = recording.event_nodes.end(); next != end;) {
    const ExternalEventNode& node = **next++;
    const auto [state, is_first_use] = states.try_emplace(node.event.number, *node.event.is_recorded);
    if (node.action != ASCENDC_EVENT_WAIT) state->second = node.action == ASCENDC_EVENT_RECORD;
    if (node.action != ASCENDC_EVENT_WAIT || state->second) continue;
    const bool is_recorded_later = std::any_of(next, end, [&](const auto& later) {
      return later->event.number == node.event.number && later->action == ASCENDC_EVENT_RECORD;
    });
    fail(ASCENDC_GRAPH_ERROR, "This replay would wait for ever for ExternalEvent ", node.event.number,
         node.site.empty() ? "" : " (the wait captured at " + node.site + ")", ", so nothing was run. ",
         !is_first_use ? "The graph resets the event before that wait. Use one event for each wait."
         : is_recorded_later
             ? "The graph records it only later, and its streams run in program order here. Capture the record first."
             : "The event is not recorded, and a replay does not return until it is done. Update and record first "
               "(NPUGraph.update does both), then replay.");
  }
}

}  // namespace ascendc::runtime

using namespace ascendc::runtime;

AscendcStatus ascendc_external_event_create(AscendcExternalEvent** event) {
  return guarded([&] {
    static std::atomic<uint64_t> last_number{0};
    Device::instance().require(Device::Feature::kExternalEvents);
    *event = new AscendcExternalEvent{++last_number, std::make_shared<std::atomic<bool>>(false)};
  });
}

void ascendc_external_event_destroy(AscendcExternalEvent* event) { delete event; }

AscendcStatus ascendc_external_event_submit(AscendcExternalEvent* event, AscendcEventAction action, Stream* handle) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    if (static_cast<unsigned>(action) > ASCENDC_EVENT_RESET)
      fail(ASCENDC_ERROR, int{action}, " is not an AscendcEventAction.");
    auto node = std::make_unique<ExternalEventNode>(stream.device, *event, action);
    // These events are meant for use beside a capture. Through submit, the checker would report that as a mistake.
    if (stream.capture_id == 0) return node->run(stream, {});
    check_outside_task_group(stream, "An ExternalEvent");
    submit(stream, std::move(node));
  });
}
