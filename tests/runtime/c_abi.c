/* Drives the runtime from plain C, with no torch and no Python. */
#include <string.h>

#include "expect.h"

typedef struct {
  int* counters;
  const int* step;
} Arguments;

static int count(AscendcCore* core, const void* bytes) {
  const Arguments* arguments = (const Arguments*)bytes;
  arguments->counters[core->block_index] += *arguments->step;
  return 0;
}

static const AscendcCode* supply(void* requests, AscendcVariant variant) {
  static const AscendcCode code = {count};
  ++*(int*)requests;
  return variant == ascendc_host_variant() ? &code : NULL;
}

static int recurse(const volatile int* depth) {
  const volatile int deeper = *depth + 1;
  return deeper == 0 ? 0 : recurse(&deeper) + deeper;
}

/* The blocks wait for each other, so that each gets a stack of its own, and then the last one crashes. */
static int crash(AscendcCore* core, const void* bytes) {
  const int mistake = *(const int*)bytes;
  core->signal(core, 0);
  if (core->await(core, 0, core->block_count) != NULL || core->block_index + 1 < core->block_count) return 0;
  if (mistake == 1) *(volatile int*)(uintptr_t)(16 * mistake) = 1;
  if (mistake == 2) abort();
  return mistake == 3 ? recurse(&mistake) : 0;
}

static const AscendcCode* supply_crash(void* unused, AscendcVariant variant) {
  static const AscendcCode code = {crash};
  return &code;
}

static void check_crashes_are_survived(void) {
  static AscendcKernel* kernel;
  static const char* const causes[] = {"", "raw pointer", "aborted", "overflowed its stack"};
  OK(ascendc_kernel_create("crash", supply_crash, NULL, &kernel));
  int mistake;
  const AscendcLaunch launch = {sizeof(launch), kernel, 3, &mistake, sizeof(mistake), NULL, NULL, 0, NULL};
#ifdef __SANITIZE_THREAD__ /* Its own record of the calls would overflow first. */
  const int last = 2;
#else
  const int last = 3;
#endif
  for (int next = 1; next <= last; ++next) {
    mistake = next;
    EXPECT(ascendc_launch(NULL, &launch) == ASCENDC_KERNEL_ERROR && strstr(ascendc_last_error(), causes[mistake]));
    mistake = 0;
    OK(ascendc_launch(NULL, &launch));
  }
}

/* A caller may have been built before a struct gained its last fields, but not for a newer runtime. */
static void check_struct_sizes(void) {
  static AscendcKernel* kernel;
  OK(ascendc_kernel_create("crash", supply_crash, NULL, &kernel));
  const int mistake = 0;
  const char* const wild = (const char*)8;
  AscendcLaunch launch = {offsetof(AscendcLaunch, op_name), kernel, 1, &mistake, sizeof(mistake), wild, NULL, 1, wild};
  OK(ascendc_launch(NULL, &launch));
  for (launch.size = 0; launch.size <= 2 * sizeof(launch); launch.size += 2 * sizeof(launch)) {
    EXPECT(ascendc_launch(NULL, &launch) == ASCENDC_ERROR && strstr(ascendc_last_error(), "Rebuild"));
  }

  AscendcMemoryStats stats = {offsetof(AscendcMemoryStats, out_of_memory_count)};
  stats.out_of_memory_count = -1;
  OK(ascendc_memory_stats(0, &stats));
  EXPECT(stats.allocations[0].current == 1 && stats.out_of_memory_count == -1);
}

static void remember(void* first, const AscendcNode* node) {
  const int is_expected =
      node->operand_count == 2 && !strcmp(node->name, "count") && !strcmp(node->op_name, "demo::count");
  if (is_expected) *(AscendcOperand*)first = node->operands[0];
}

int main(void) {
  EXPECT(ascendc_initialize(ASCENDC_ABI_VERSION + 1) == ASCENDC_ERROR && strstr(ascendc_last_error(), "Rebuild"));
  OK(ascendc_initialize(ASCENDC_ABI_VERSION));

  void* memory;
  OK(ascendc_allocate(0, 2 * sizeof(int), &memory));
  int* counters = (int*)memset(memory, 0, 2 * sizeof(int));
  int requests = 0, step = 5;
  static AscendcKernel* kernel; /* It lasts as long as the process. */
  OK(ascendc_kernel_create("count", supply, &requests, &kernel));

  Arguments arguments = {counters, NULL};
  const AscendcOperand operands[] = {
      {"counters", counters, 2 * sizeof(int), 0, ASCENDC_NOT_COPIED, ASCENDC_USE_UNKNOWN},
      {"step", &step, sizeof(step), 0, offsetof(Arguments, step), ASCENDC_USE_READ}};
  const AscendcLaunch launch = {sizeof(launch), kernel,   2, &arguments, sizeof(arguments),
                                "demo::count",  operands, 2, NULL};
  OK(ascendc_launch(NULL, &launch));
  EXPECT(counters[0] == 5 && counters[1] == 5);
  EXPECT(ascendc_launch((AscendcStream*)&step, &launch) == ASCENDC_ERROR);

  AscendcStream* stream;
  AscendcGraph* graph;
  const AscendcPoolId own_pool = {0, 0};
  OK(ascendc_stream_from_pool(0, &stream));
  OK(ascendc_graph_create(&graph));
  OK(ascendc_graph_begin(graph, stream, own_pool, ASCENDC_CAPTURE_GLOBAL));
  OK(ascendc_launch(stream, &launch));
  EXPECT(ascendc_synchronize_stream(stream, "Waiting") == ASCENDC_CAPTURE_REFUSED);
  OK(ascendc_graph_end(graph, stream));
  step = 0;
  arguments.counters = NULL;
  OK(ascendc_graph_replay(graph, NULL));
  EXPECT(counters[1] == 10 && requests == 1);

  AscendcOperand recorded = {0};
  AscendcAllocation allocation;
  OK(ascendc_graph_visit(graph, &recorded, remember));
  EXPECT(ascendc_find_allocation(counters + 1, &allocation) && allocation.address == memory);
  EXPECT(recorded.generation == allocation.generation && !strcmp(recorded.name, "counters"));

  ascendc_graph_destroy(graph);
  EXPECT(ascendc_free(memory) && !ascendc_free(memory));
  OK(ascendc_allocate(0, 1, &memory));
  EXPECT(ascendc_find_allocation(memory, &allocation) && allocation.generation > recorded.generation);
  check_crashes_are_survived();
  check_struct_sizes();
}
