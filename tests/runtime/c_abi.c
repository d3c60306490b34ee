/* Drives the runtime from plain C, with no torch and no Python. */
#include <ascendc/runtime.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) return printf("line %d: %s (%s)\n", __LINE__, #condition, ascendc_last_error()), 1
#define OK(call) EXPECT((call) == ASCENDC_OK)

typedef struct {
  int* counters;
  const int* step;
} Arguments;

static int count(AscendcCore* core, const void* bytes) {
  const Arguments* arguments = (const Arguments*)bytes;
  arguments->counters[core->block_index] += *arguments->step;
  return 0;
}

static AscendcEntry supply(void* requests, AscendcVariant variant) {
  ++*(int*)requests;
  return variant == ascendc_host_variant() ? count : NULL;
}

static void remember(void* first, const AscendcNode* node) {
  const int is_it = node->operand_count == 2 && !strcmp(node->name, "count") && !strcmp(node->op_name, "demo::count");
  if (is_it) *(AscendcOperand*)first = node->operands[0];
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
  const AscendcOperand operands[] = {{"counters", counters, 2 * sizeof(int), 0, ASCENDC_BORROWED, ASCENDC_USE_UNKNOWN},
                                     {"step", &step, sizeof(step), 0, offsetof(Arguments, step), ASCENDC_USE_READ}};
  const AscendcLaunch launch = {kernel, 2, &arguments, sizeof(arguments), "demo::count", operands, 2, NULL};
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
  EXPECT(ascendc_synchronize_stream(stream, "Waiting") == ASCENDC_GRAPH_ERROR);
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
  return 0;
}
