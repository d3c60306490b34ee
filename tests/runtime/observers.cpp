// A second observer runs beside the checker, and is told of launches, replays, waits, memory and instructions.
#include <kernel_operator.h>

#include <ascendc/launch.h>

#include <algorithm>
#include <string>
#include <vector>

#include "error.h"
#include "expect.h"
#include "kernel.h"
#include "observer.h"

using namespace AscendC;
using namespace ascendc::runtime;
namespace lang = ascendc::lang;

namespace {

constexpr int kFloats = 64, kFirstCallLine = __LINE__ + 10;

__global__ __aicore__ void twice(GM_ADDR x, int count) {
  GlobalTensor<float> values;
  values.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 2 * kFloats * sizeof(float));
  const LocalTensor<float> tile = buffer.Get<float>();
  if (GetBlockIdx() != 0) return;
  DataCopy(tile, values, count);
  PipeBarrier<PIPE_ALL>();
  Add(tile, tile, tile, count);
  PipeBarrier<PIPE_ALL>();
  DataCopy(values, tile, count);
}

using Events = std::vector<std::string>;
Events events;

// Whether these are exactly the events since the previous call.
bool were(const Events& expected) {
  const Events found = std::exchange(events, {});
  for (const std::string& event : found == expected ? Events() : found) printf("%s\n", event.c_str());
  return found == expected;
}

Events operator+(Events first, const Events& second) {
  return first.insert(first.end(), second.begin(), second.end()), first;
}

struct BlockLog final : lang::BlockObserver {
  void on_instruction(const lang::Instruction& instruction) override {
    if (instruction.access_count == 0) return;
    EXPECT(instruction.call.site.file == std::string(__FILE__));
    std::string event = text(instruction.call.name, " line ", instruction.call.site.line - kFirstCallLine, " on ",
                             lang::kPipeNames[instruction.pipe]);
    std::for_each_n(instruction.accesses, instruction.access_count, [&](const lang::Access& access) {
      event += text(access.use == lang::Use::kRead ? ", reads " : ", writes ", access.extent.span(), " of ",
                    lang::kSpaces[access.place.space].name);
    });
    events.push_back(event);
  }
};

struct RunLog final : RunObserver {
  void begin_node(const Node& node) override { events.push_back("begin " + node.name); }
  void end_node(const Node& node) override { events.push_back("end " + node.name); }
  void finish() override { events.push_back("finish"); }
  bool observes_blocks() const override { return true; }

  std::shared_ptr<lang::BlockObserver> begin_block(const KernelNode& node, const AscendcCore& core) override {
    EXPECT(core.kind == ASCENDC_VECTOR_CORE && core.memory[ASCENDC_UB].bytes > 0 && core.memory[ASCENDC_L1].bytes == 0);
    events.push_back(text("block ", core.block_index, " of ", node.blocks));
    return std::make_shared<BlockLog>();
  }
};

struct : Observer {
  std::unique_ptr<RunObserver> begin_run(const Stream& stream, const Recording* graph) override {
    events.push_back(text(graph != nullptr ? "replay" : "eager", " on stream ", stream.id));
    return std::make_unique<RunLog>();
  }

  void on_capture(const Node& node, const Stream&) override { events.push_back("capture " + node.name); }

  void on_sync(const SyncEvent& sync) override {
    constexpr const char* kKinds[] = {"record", "wait", "host wait"};
    events.push_back(text(kKinds[static_cast<int>(sync.kind)], sync.event ? ", event" : "",
                          sync.stream ? text(", stream ", sync.stream->id) : ""));
  }

  void on_record_stream(const void*, const Stream& stream) override {
    events.push_back(text("used on stream ", stream.id));
  }

  void on_allocate(const AscendcAllocation& allocation, bool is_in_graph_pool) override {
    events.push_back(text("allocate ", allocation.bytes, is_in_graph_pool ? " in a graph's pool" : ""));
  }

  void on_free(const AscendcAllocation& allocation) override { events.push_back(text("free ", allocation.bytes)); }
} event_log;

const Events kKernelEvents = {"begin twice",
                              "block 0 of 2",
                              "DataCopy line 0 on MTE2, writes 256 of UB, reads 256 of GM",
                              "Add line 2 on V, writes 256 of UB, reads 256 of UB, reads 256 of UB",
                              "DataCopy line 4 on MTE3, writes 256 of GM, reads 256 of UB",
                              "block 1 of 2",
                              "end twice",
                              "finish"};

template <class Action>
bool fails_with(const char* rule, Action action) try {
  return action(), false;
} catch (const ascendc::LaunchError& error) {
  return std::string(error.what()).find(rule) != std::string::npos;
}

}  // namespace

int main() {
  OK(ascendc_initialize(ASCENDC_ABI_VERSION));
  ascendc_stop_deferring_errors();
  OK(ascendc_set_check_options({1, 0, 0}));
  add_observer(event_log);

  void *x, *scratch;
  OK(ascendc_allocate(0, kFloats * sizeof(float), &x));
  float* const values = static_cast<float*>(x);
  std::fill_n(values, kFloats, 1);
  LAUNCH(twice, 2, nullptr)(x, kFloats);
  EXPECT(were(Events{"allocate 256", "eager on stream 0"} + kKernelEvents) && values[0] == 2);

  // The checker still refuses an overrun, and the other observer sees that run start but not end.
  EXPECT(fails_with("[gm-overrun]", [&] { LAUNCH(twice, 2, nullptr)(x, 2 * kFloats); }));
  EXPECT(were({"eager on stream 0", "begin twice", "block 0 of 2"}));

  AscendcStream* side;
  AscendcGraph* graph;
  OK(ascendc_stream_from_id(0, 5, &side));
  OK(ascendc_graph_create(&graph));
  ascendc_set_current_stream(side);
  OK(ascendc_graph_begin(graph, side, {0, 0}, ASCENDC_CAPTURE_GLOBAL));
  OK(ascendc_allocate(0, 8, &scratch));
  LAUNCH(twice, 2, side)(x, kFloats);
  EXPECT(ascendc_synchronize_device(0) == ASCENDC_CAPTURE_REFUSED);
  OK(ascendc_graph_end(graph, side));
  EXPECT(were({"allocate 8 in a graph's pool", "capture twice"}) && values[0] == 2);
  OK(ascendc_graph_replay(graph, side));
  EXPECT(were(Events{"replay on stream 5"} + kKernelEvents) && values[0] == 4);

  AscendcEvent* event;
  OK(ascendc_event_create(&event));
  OK(ascendc_event_record(event, side));
  OK(ascendc_event_wait(event, nullptr));
  OK(ascendc_event_synchronize(event));
  OK(ascendc_synchronize_stream(side, "Waiting"));
  OK(ascendc_synchronize_device(0));
  ascendc_event_destroy(event);
  EXPECT(were(
      {"record, event, stream 5", "wait, event, stream 0", "host wait, event", "host wait, stream 5", "host wait"}));

  OK(ascendc_record_stream(side, x));
  EXPECT(were({"used on stream 5"}));

  OK(ascendc_launch_fill(nullptr, scratch, 0, 8));
  OK(ascendc_check_work(nullptr, "direct", nullptr, 0));
  EXPECT(were({"eager on stream 0", "begin memset", "end memset", "finish", "eager on stream 0", "begin direct",
               "end direct", "finish"}));

  // Neither observer needs the other.
  OK(ascendc_set_check_options({0, 0, 0}));
  OK(ascendc_graph_replay(graph, side));
  EXPECT(were(Events{"replay on stream 5"} + kKernelEvents) && values[0] == 8);
  OK(ascendc_set_check_options({1, 0, 0}));
  EXPECT(ascendc_free(x) && !ascendc_free(x) && were({"free 256"}));
  remove_observer(event_log);
  EXPECT(ascendc_graph_replay(graph, side) == ASCENDC_GRAPH_ERROR && were({}));
  ascendc_graph_destroy(graph);
}
