// Eight threads launch shipped kernels, capture, update and replay at once, with no torch and no Python.
#include <ascendc/runtime.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "add/kernel.asc"
#include "softmax/kernel.asc"

#include <ascendc/launch.h>

#include "expect.h"

namespace {

constexpr int kThreads = 8, kThreadsPerLaunch = 3, kRounds = 10;
constexpr uint32_t kTileBytes = 4096;

thread_local int openmp_thread_index = 0;

class Floats {
 public:
  Floats(int device, uint64_t count, float value) : count(count) {
    OK(ascendc_allocate(device, count * sizeof(float), &address));
    std::fill_n(static_cast<float*>(address), count, value);
  }
  ~Floats() { ascendc_free(address); }

  bool are_all(float value) const {
    const float* const first = static_cast<const float*>(address);
    return std::all_of(first, first + count, [=](float element) { return element == value; });
  }

  const uint64_t count;
  void* address = nullptr;
};

void add_into(const Floats& total, const Floats& term, AscendcStream* stream) {
  LAUNCH(add<float>, kThreadsPerLaunch, stream)(total.address, term.address, total.address, total.count, kTileBytes);
}

__global__ __aicore__ void read_neighbour(GM_ADDR cells) {
  __gm__ float* const mine = reinterpret_cast<__gm__ float*>(cells) + 16 * GetBlockIdx();
  mine[0] = 2;
  SyncAll();
  mine[1] = reinterpret_cast<__gm__ float*>(cells)[16 * ((GetBlockIdx() + 1) % GetBlockNum())];
}

void launch_capture_and_update(int device, AscendcStream* stream, uint64_t count) {
  const Floats total(device, count, 0), one(device, count, 1), ten(device, count, 10);
  add_into(total, one, stream);

  AscendcGraph* graph;
  AscendcTaskGroup* group;
  OK(ascendc_graph_create(&graph));
  OK(ascendc_graph_begin(graph, stream, {0, 0}, ASCENDC_CAPTURE_THREAD_LOCAL));
  OK(ascendc_task_group_begin(stream));
  add_into(total, one, stream);
  OK(ascendc_task_group_end(stream, &group));
  OK(ascendc_graph_end(graph, stream));
  ascendc_empty_cache();
  OK(ascendc_graph_replay(graph, stream));
  OK(ascendc_task_update_begin(stream, group));
  add_into(total, ten, stream);
  OK(ascendc_task_update_end(stream));
  OK(ascendc_graph_replay(graph, stream));
  EXPECT(total.are_all(12));
  ascendc_graph_destroy(graph);
  ascendc_task_group_destroy(group);

  LAUNCH(softmax<float>, kThreadsPerLaunch, stream)(ten.address, total.address, count / 4, uint64_t{4}, kTileBytes);
  EXPECT(total.are_all(0.25f));
  LAUNCH(read_neighbour, kThreadsPerLaunch, stream)(one.address);
  EXPECT(static_cast<float*>(one.address)[1] == 2);
}

}  // namespace

// These stand in for libgomp, whose own synchronisation ThreadSanitizer cannot see.
extern "C" int omp_get_thread_num() { return openmp_thread_index; }
extern "C" int omp_get_num_threads() { return kThreadsPerLaunch; }
extern "C" void GOMP_parallel(void (*body)(void*), void* data, unsigned, unsigned) {
  std::vector<std::thread> workers;
  for (int index = 1; index < kThreadsPerLaunch; ++index)
    workers.emplace_back([=] { openmp_thread_index = index, body(data); });
  body(data);
  for (std::thread& thread : workers) thread.join();
}

int main() {
  OK(ascendc_initialize(ASCENDC_ABI_VERSION));
  ascendc_stop_deferring_errors();
  ascendc_set_thread_count_source([] { return kThreadsPerLaunch; });

  const Floats replays(0, 64, 0), one(0, 64, 1);
  AscendcStream* side;
  AscendcGraph* shared;
  OK(ascendc_stream_from_pool(0, &side));
  OK(ascendc_graph_create(&shared));
  OK(ascendc_graph_begin(shared, side, {0, 0}, ASCENDC_CAPTURE_GLOBAL));
  add_into(replays, one, side);
  OK(ascendc_graph_end(shared, side));

  std::vector<std::thread> threads;
  for (int index = 0; index < kThreads; ++index) {
    threads.emplace_back([=] {
      AscendcStream* stream;
      OK(ascendc_set_device(index % 2));
      OK(ascendc_stream_from_pool(index % 2, &stream));
      ascendc_set_current_stream(stream);
      for (int round = 0; round < kRounds; ++round) {
        launch_capture_and_update(index % 2, stream, round % 5 == 0 ? 40'004 : 100);
        OK(ascendc_graph_replay(shared, nullptr));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT(replays.are_all(kThreads * kRounds));
  ascendc_graph_destroy(shared);

  const Floats beyond_the_caches(0, 4'000'003, 1);
  add_into(beyond_the_caches, beyond_the_caches, nullptr);
  EXPECT(beyond_the_caches.are_all(2));
}
