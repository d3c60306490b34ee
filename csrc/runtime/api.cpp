// The C ABI, but for the checker's part.
#include <cstdio>

#include "memory/allocator.h"
#include "ascendc/runtime.h"
#include "op_call.h"
#include "devices/cuda/device.h"
#include "devices/host/device.h"
#include "error.h"
#include "graph/capture.h"
#include "graph/external_event.h"
#include "graph/graph.h"
#include "graph/task_group.h"
#include "guarded.h"
#include "kernel.h"
#include "profiler.h"
#include "settings.h"

using namespace ascendc::runtime;

namespace {

std::atomic<bool> defers_errors{true};
std::atomic<AscendcStatus> deferred_error{ASCENDC_OK};

Allocator& allocator_of(int device) {
  if (device != ASCENDC_PINNED_HOST) check_device(device);
  return Allocator::instance();
}

}  // namespace

const char* ascendc_last_error() { return last_error.c_str(); }

AscendcStatus ascendc_initialize(uint32_t abi_version) {
  return guarded([&] {
    if (abi_version != ASCENDC_ABI_VERSION) {
      fail(ASCENDC_ERROR, "This code was built for version ", abi_version,
           " of the AscendC runtime's ABI, but version ", ASCENDC_ABI_VERSION, " is installed. Rebuild it.");
    }
    if (!settings().problem.empty()) fail(ASCENDC_ERROR, settings().problem);
  });
}

int ascendc_defer_error(AscendcStatus status) {
  if (!defers_errors) return 0;
  std::fprintf(stderr, "ascendc: %s\n", last_error.c_str());
  deferred_error = status;
  return 1;
}

AscendcStatus ascendc_take_deferred_error() { return deferred_error.exchange(ASCENDC_OK); }

void ascendc_stop_deferring_errors() { defers_errors = false; }

const AscendcChip* ascendc_chip() { return settings().chip; }

int ascendc_device_count() { return settings().device_count; }

int ascendc_current_device() { return current_device(); }

AscendcStatus ascendc_check_device(int device) {
  return guarded([&] { check_device(device); });
}

AscendcStatus ascendc_set_device(int device) {
  return guarded([&] { set_device(device); });
}

AscendcStatus ascendc_synchronize_device(int device) {
  return guarded([&] { synchronize_device(device); });
}

void ascendc_set_thread_count_source(int (*source)()) { set_thread_count_source(source); }

AscendcStatus ascendc_stream_from_id(int device, int64_t id, Stream** stream) {
  return guarded([&] { *stream = &stream_from_id(device, id); });
}

AscendcStatus ascendc_stream_from_pool(int device, Stream** stream) {
  return guarded([&] { *stream = &stream_from_pool(device); });
}

AscendcStatus ascendc_current_stream(int device, Stream** stream) {
  return guarded([&] { *stream = &current_stream(device); });
}

void ascendc_set_current_stream(Stream* stream) { set_current_stream(stream ? *stream : resolve(nullptr)); }

int ascendc_stream_device(Stream* stream) { return stream ? stream->device : current_device(); }

int64_t ascendc_stream_id(Stream* stream) { return stream ? stream->id : 0; }

uint64_t ascendc_stream_capture_id(Stream* stream) { return (stream ? *stream : resolve(nullptr)).capture_id; }

AscendcStatus ascendc_synchronize_stream(Stream* stream, const char* reason) {
  return guarded([&] { synchronize_stream(resolve(stream), reason); });
}

AscendcStatus ascendc_query_stream(Stream* stream, int* is_idle) {
  return guarded([&] { *is_idle = query_stream(resolve(stream)); });
}

AscendcStatus ascendc_event_create(Event** event) {
  return guarded([&] { *event = new Event(); });
}

void ascendc_event_destroy(Event* event) { delete event; }

AscendcStatus ascendc_event_record(Event* event, Stream* stream) {
  return guarded([&] { record_event(*event, resolve(stream)); });
}

AscendcStatus ascendc_event_wait(Event* event, Stream* stream) {
  return guarded([&] { wait_event(*event, resolve(stream)); });
}

AscendcStatus ascendc_event_synchronize(Event* event) {
  return guarded([&] { synchronize_event(*event); });
}

AscendcStatus ascendc_event_query(Event* event, int* has_happened) {
  return guarded([&] { *has_happened = query_event(*event); });
}

AscendcStatus ascendc_event_elapsed_ms(Event* start, Event* end, double* milliseconds) {
  return guarded([&] { *milliseconds = elapsed_ms(*start, *end); });
}

AscendcStatus ascendc_allocate(int device, size_t bytes, void** address) {
  return guarded([&] {
    const AscendcPoolId pool = device == ASCENDC_PINNED_HOST ? kDefaultPool : pool_for(current_stream(device));
    const bool is_checked = ascendc::checker::is_on();
    // With a gap, an address just past one tensor cannot pass for the start of the next.
    *address = Allocator::instance().allocate(device, pool, bytes, /*gap=*/is_checked ? 32 : 0);
    // So that what an op leaves unwritten shows. In a capture nothing runs, and a replay sees to it.
    const bool is_eager = pool.own == 0 && pool.shared == 0;
    if (is_checked && is_eager && ascendc::checker::OpCall::current()) ascendc::checker::poison(*address, bytes);
  });
}

int ascendc_free(void* address) {
  // The allocator hands memory out again at once, so work that is in flight must be over.
  if (cuda::is_on() && !is_any_capture_running()) guarded([] { cuda::drain(current_device()); });
  return Allocator::instance().free(address);
}

int ascendc_find_allocation(const void* address, AscendcAllocation* allocation) {
  if (Allocator::instance().find(address, *allocation)) return 1;
  const bool may_be_torchs = cuda::is_on() && !Allocator::instance().is_mapped(address, 0);
  const auto mapping = may_be_torchs ? cuda::find_mapping(address) : std::nullopt;
  if (mapping) *allocation = *mapping;
  return mapping.has_value();
}

void ascendc_empty_cache() { Allocator::instance().empty_cache(); }

AscendcStatus ascendc_memory_stats(int device, AscendcMemoryStats* stats) {
  return guarded([&] { *stats = allocator_of(device).stats(device); });
}

AscendcStatus ascendc_reset_peak_memory_stats(int device) {
  return guarded([&] { allocator_of(device).reset_peak_stats(device); });
}

AscendcStatus ascendc_reset_accumulated_memory_stats(int device) {
  return guarded([&] { allocator_of(device).reset_accumulated_stats(device); });
}

void ascendc_memory_info(uint64_t* free_bytes, uint64_t* total_bytes) {
  std::tie(*free_bytes, *total_bytes) = Allocator::instance().free_and_total_bytes();
}

AscendcVariant ascendc_host_variant() { return settings().variant; }

AscendcStatus ascendc_kernel_create(const char* name, AscendcVariantSource source, void* context,
                                    AscendcKernel** kernel) {
  return guarded([&] { *kernel = new AscendcKernel{name, source, context}; });
}

void ascendc_set_profiler(const AscendcProfiler* given) { profiler = given; }
int ascendc_is_profiling() { return active_profiler() != nullptr; }

AscendcStatus ascendc_launch(Stream* handle, const AscendcLaunch* launch) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    submit(stream, std::make_unique<KernelNode>(stream.device, *launch));
  });
}

AscendcStatus ascendc_launch_task(Stream* handle, const AscendcTask* task) {
  return guarded([&] {
    auto node = std::make_unique<TaskNode>(ascendc_stream_device(handle), *task);
    submit(resolve(handle), std::move(node));
  });
}

AscendcStatus ascendc_launch_copy(Stream* handle, void* target, const void* source, size_t bytes) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    if (bytes != 0) submit(stream, std::make_unique<CopyNode>(stream.device, target, source, bytes));
  });
}

AscendcStatus ascendc_launch_fill(Stream* handle, void* target, int byte, size_t bytes) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    const AscendcOperand operand{"target", target, bytes, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_WRITE};
    if (bytes != 0) submit(stream, std::make_unique<FillNode>(stream.device, operand, byte));
  });
}

AscendcStatus ascendc_launch_host_callback(Stream* handle, const AscendcTask* task) {
  return guarded([&] {
    auto node = std::make_unique<TaskNode>(ascendc_stream_device(handle), *task);
    check_outside_task_group(resolve(handle), "A host callback");
    if (resolve(handle).capture_id != 0) cuda::refuse("host callbacks in graphs");
    if (cuda::is_on()) cuda::wait_for(resolve(handle));
    submit(resolve(handle), std::move(node));
  });
}

AscendcPoolId ascendc_new_shared_pool() {
  static std::atomic<uint64_t> last{0};
  return {0, ++last};
}

AscendcStatus ascendc_graph_create(AscendcGraph** graph) {
  return guarded([&] { *graph = new AscendcGraph(); });
}

void ascendc_graph_destroy(AscendcGraph* graph) { delete graph; }

AscendcStatus ascendc_graph_begin(AscendcGraph* graph, Stream* stream, AscendcPoolId pool, AscendcCaptureMode mode) {
  return guarded([&] { graph->begin(resolve(stream), pool, mode); });
}

AscendcStatus ascendc_graph_end(AscendcGraph* graph, Stream* stream) {
  return guarded([&] { graph->end(resolve(stream)); });
}

AscendcStatus ascendc_graph_replay(AscendcGraph* graph, Stream* stream) {
  return guarded([&] { graph->replay(resolve(stream)); });
}

AscendcStatus ascendc_graph_reset(AscendcGraph* graph) {
  return guarded([&] { graph->reset(); });
}

AscendcStatus ascendc_graph_pool(AscendcGraph* graph, AscendcPoolId* pool) {
  return guarded([&] { *pool = graph->recording("pool()")->pool; });
}

AscendcStatus ascendc_graph_visit(AscendcGraph* graph, void* context, void (*visit)(void*, const AscendcNode*)) {
  return guarded([&] {
    const auto recording = graph->recording("explain or debug_dump");
    for (const auto& node : recording->present_nodes()) {
      const auto* const kernel = dynamic_cast<KernelNode*>(node.get());
      const std::string& op_name = node->op_name.empty() && node->op ? node->op->name : node->op_name;
      const AscendcNode described{node->name.c_str(),    op_name.c_str(),       node->scalars.c_str(),
                                  node->site.c_str(),    node->stream_id,       kernel ? kernel->blocks : 0,
                                  node->operands.data(), node->operands.size(), node->task_group};
      visit(context, &described);
    }
  });
}

AscendcStatus ascendc_task_group_begin(Stream* stream) {
  return guarded([&] { cuda::refuse("task groups"), begin_task_group(resolve(stream)); });
}

AscendcStatus ascendc_task_group_end(Stream* stream, AscendcTaskGroup** group) {
  return guarded([&] { *group = new AscendcTaskGroup(end_task_group(resolve(stream))); });
}

void ascendc_task_group_destroy(AscendcTaskGroup* group) { delete group; }

AscendcStatus ascendc_check_outside_task_group(Stream* stream, const char* work) {
  return guarded([&] { check_outside_task_group(resolve(stream), work); });
}

AscendcStatus ascendc_task_update_begin(Stream* stream, const AscendcTaskGroup* group) {
  return guarded([&] { begin_update(resolve(stream), *group); });
}

AscendcStatus ascendc_task_update_end(Stream* stream) {
  return guarded([&] { end_update(resolve(stream)); });
}

AscendcStatus ascendc_task_update_abandon(Stream* stream) {
  return guarded([&] { abandon_update(resolve(stream)); });
}

AscendcStatus ascendc_external_event_create(AscendcExternalEvent** event) {
  return guarded([&] { cuda::refuse("external events"), *event = new AscendcExternalEvent(); });
}

void ascendc_external_event_destroy(AscendcExternalEvent* event) { delete event; }

AscendcStatus ascendc_external_event_submit(AscendcExternalEvent* event, AscendcEventAction action, Stream* stream) {
  return guarded([&] { submit_event_action(resolve(stream), *event, action); });
}

AscendcStatus ascendc_use_cuda(AscendcCudaCompiler compiler) {
  return guarded([&] { cuda::switch_on(compiler); });
}

int ascendc_uses_cuda() { return cuda::is_on(); }

AscendcStatus ascendc_cuda_stream(Stream* stream, void** handle) {
  return guarded([&] { *handle = cuda::stream_of(resolve(stream)); });
}

void ascendc_kernel_set_device_code(AscendcKernel* kernel, const char* device_code, const char* instance) {
  kernel->device_code = device_code;
  kernel->instance = instance;
}
