/* The runtime's C ABI, shared by the torch bridge, the Python module, users' extensions and stand-alone programs.
 *
 * Every function may be called from any thread. A status other than ASCENDC_OK leaves its explanation in
 * ascendc_last_error(), which is per thread. */
#pragma once

#include "chip.h"
#include "kernel_abi.h"

#define ASCENDC_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum AscendcStatus {
  ASCENDC_OK = 0,
  ASCENDC_ERROR = 1,
  ASCENDC_OUT_OF_MEMORY = 2,
  ASCENDC_GRAPH_ERROR = 3,
  ASCENDC_KERNEL_ERROR = 4,
  ASCENDC_CAPTURE_REFUSED = 5, /* The work cannot be captured, but would run outside a graph. */
  ASCENDC_BUILD_ERROR = 6,
} AscendcStatus;

ASCENDC_API const char* ascendc_last_error(void);
/* Lets a layer above the runtime fail in the same way: sets the last error, and returns `status`. */
ASCENDC_API AscendcStatus ascendc_set_error(AscendcStatus status, const char* message);

/* Checks the caller's ASCENDC_ABI_VERSION and the ASCENDC_* environment variables. */
ASCENDC_API AscendcStatus ascendc_initialize(uint32_t abi_version);

/* On a card a failed launch shows at the next wait, and plain programs check only there. So until a framework asks
 * for errors at once, ascendc_defer_error prints the thread's last error, keeps its status and returns 1. */
ASCENDC_API int ascendc_defer_error(AscendcStatus status);
ASCENDC_API AscendcStatus ascendc_take_deferred_error(void);
ASCENDC_API void ascendc_stop_deferring_errors(void);

/* The interpreter that the runtime lives in, if any. It must last as long as the process. */
typedef struct AscendcInterpreter {
  uint32_t size;
  /* For C++ callers of this ABI: may throw the last error as the interpreter's own kind of exception. */
  void (*throw_error)(AscendcStatus status);
  /* Issues a warning. Returns non-zero if the user has turned warnings into errors. */
  int (*warn)(const char* message);
  /* The "file:line" of the user's code that this thread is in, or "". Lasts until the thread's next call. */
  const char* (*script_site)(void);
  /* Returns non-zero if the user wants this thread's long work to stop, as with Ctrl-C. */
  int (*is_interrupted)(void);
} AscendcInterpreter;

ASCENDC_API void ascendc_set_interpreter(const AscendcInterpreter* interpreter);
ASCENDC_API const AscendcInterpreter* ascendc_interpreter(void);

/* ---- Devices ---- */

/* The row of ascendc_chips that this process stands in for. */
ASCENDC_API const AscendcChip* ascendc_current_chip(void);
ASCENDC_API int ascendc_device_count(void);
ASCENDC_API int ascendc_current_device(void);
ASCENDC_API AscendcStatus ascendc_check_device(int device);
ASCENDC_API AscendcStatus ascendc_set_device(int device);
ASCENDC_API AscendcStatus ascendc_synchronize_device(int device);

/* Lets a framework decide how many threads a launch may use, so that the two share the same OpenMP threads. */
ASCENDC_API void ascendc_set_thread_count_source(int (*source)(void));

/* A framework's BLAS, with which the host engine multiplies matrices. It must last as long as the process. */
typedef struct AscendcBlas {
  void (*sgemm)(const char* transposes_a, const char* transposes_b, const int* m, const int* n, const int* k,
                const float* alpha, const float* a, const int* a_pitch, const float* b, const int* b_pitch,
                const float* beta, float* c, const int* c_pitch);
  int (*set_threads)(int count); /* For the calling thread. Returns the earlier count. May be NULL. */
} AscendcBlas;

ASCENDC_API void ascendc_set_blas(const AscendcBlas* blas);

/* ---- Streams and events ---- */

typedef struct AscendcStream AscendcStream; /* Lives as long as the process. NULL means the default stream. */
typedef struct AscendcEvent AscendcEvent;

/* Id 0 is the device's default stream, 1 to 32 are its pool, and 33 to 64 are for captures that users do not see. */
ASCENDC_API AscendcStatus ascendc_stream_from_id(int device, int64_t id, AscendcStream** stream);
ASCENDC_API AscendcStatus ascendc_stream_from_pool(int device, AscendcStream** stream);
/* Device -1 is the current one. */
ASCENDC_API AscendcStatus ascendc_current_stream(int device, AscendcStream** stream);
ASCENDC_API void ascendc_set_current_stream(AscendcStream* stream);
/* The next three functions trust their handle. This one checks it. */
ASCENDC_API AscendcStatus ascendc_check_stream(AscendcStream* stream);
ASCENDC_API int ascendc_stream_device(AscendcStream* stream);
ASCENDC_API int64_t ascendc_stream_id(AscendcStream* stream);
/* Unique to the capture that the stream is part of; 0 outside one. */
ASCENDC_API uint64_t ascendc_stream_capture_id(AscendcStream* stream);
/* `reason` names the caller's action for the error that a capture raises. */
ASCENDC_API AscendcStatus ascendc_synchronize_stream(AscendcStream* stream, const char* reason);
ASCENDC_API AscendcStatus ascendc_query_stream(AscendcStream* stream, int* is_idle);
/* Tells observers that the stream uses the allocation at `address`. */
ASCENDC_API AscendcStatus ascendc_record_stream(AscendcStream* stream, const void* address);

ASCENDC_API AscendcStatus ascendc_event_create(AscendcEvent** event);
ASCENDC_API void ascendc_event_destroy(AscendcEvent* event);
ASCENDC_API AscendcStatus ascendc_event_record(AscendcEvent* event, AscendcStream* stream);
ASCENDC_API AscendcStatus ascendc_event_wait(AscendcEvent* event, AscendcStream* stream);
ASCENDC_API AscendcStatus ascendc_event_synchronize(AscendcEvent* event);
ASCENDC_API AscendcStatus ascendc_event_query(AscendcEvent* event, int* has_happened);
ASCENDC_API AscendcStatus ascendc_event_elapsed_ms(AscendcEvent* start, AscendcEvent* end, double* milliseconds);

/* ---- Memory ---- */

#define ASCENDC_PINNED_HOST (-1) /* In place of a device index: host memory that a graph may copy to and from. */

typedef struct AscendcAllocation {
  void* address;
  uint64_t bytes; /* As requested. */
  uint64_t generation;
  int device;
} AscendcAllocation;

typedef struct AscendcCounter {
  int64_t current, peak, allocated, freed;
} AscendcCounter;

/* Each array holds the total, the small blocks and the large blocks. "Active" adds what only a graph still holds. */
typedef struct AscendcMemoryStats {
  uint32_t size; /* The caller of ascendc_memory_stats sets this. */
  AscendcCounter allocations[3], allocated_bytes[3], requested_bytes[3];
  AscendcCounter active[3], active_bytes[3];
  AscendcCounter segments[3], reserved_bytes[3];
  int64_t out_of_memory_count;
} AscendcMemoryStats;

/* Draws on the graph's pool while the device's current stream is capturing. Zero bytes give NULL. */
ASCENDC_API AscendcStatus ascendc_allocate(int device, size_t bytes, void** address);
/* Returns 0, and does nothing, unless `address` came from ascendc_allocate and is still live. */
ASCENDC_API int ascendc_free(void* address);
/* Returns 0 unless `address` lies in a live allocation. */
ASCENDC_API int ascendc_find_allocation(const void* address, AscendcAllocation* allocation);
ASCENDC_API void ascendc_empty_cache(void);
ASCENDC_API AscendcStatus ascendc_memory_stats(int device, AscendcMemoryStats* stats);
ASCENDC_API AscendcStatus ascendc_reset_peak_memory_stats(int device);
ASCENDC_API AscendcStatus ascendc_reset_accumulated_memory_stats(int device);
ASCENDC_API void ascendc_memory_info(uint64_t* free_bytes, uint64_t* total_bytes);

/* ---- The launch point ---- */

/* The forms in which one kernel can be built. */
typedef enum AscendcVariant {
  ASCENDC_VARIANT_PORTABLE = 0,
  ASCENDC_VARIANT_AVX2 = 1,
  ASCENDC_VARIANT_AVX512 = 2,
  ASCENDC_VARIANT_INSTRUMENTED = 3, /* Reports its instructions to observers, such as the checker. */
} AscendcVariant;

/* The best variant that this processor runs, or the one that ASCENDC_ISA names. */
ASCENDC_API AscendcVariant ascendc_host_variant(void);

typedef struct AscendcKernel AscendcKernel;

/* Supplies one variant of a kernel, building it if need be, or returns NULL if it cannot. The runtime keeps each. */
typedef const AscendcCode* (*AscendcCodeSource)(void* context, AscendcVariant variant);

/* The descriptor, `context` and the entries' code must last as long as the process: graphs refer to them. */
ASCENDC_API AscendcStatus ascendc_kernel_create(const char* name, AscendcCodeSource source, void* context,
                                                AscendcKernel** kernel);

/* Nothing that this points to needs to outlive the call, except the memory of operands that are not copied. */
typedef struct AscendcLaunch {
  uint32_t size; /* It must reach `op_name` at least. Fields beyond it count as 0. */
  AscendcKernel* kernel;
  uint32_t blocks;
  const void* arguments;
  size_t argument_bytes;
  const char* op_name; /* Or NULL. */
  const AscendcOperand* operands;
  size_t operand_count;
  const char* scalars; /* A description of the arguments that a capture freezes, or NULL. */
} AscendcLaunch;

/* Work that is not an AscendC kernel, such as a recorded ATen call. */
typedef struct AscendcTask {
  uint32_t size; /* It must reach `operands` at least. Fields beyond it count as 0. */
  const char* name;
  const char* (*run)(void* context); /* Returns NULL, or an error text that lasts until the thread's next task. */
  void (*destroy)(void* context);    /* Called exactly once, whatever the status, provided that `size` is valid. */
  void* context;
  const AscendcOperand* operands;
  size_t operand_count;
  const char* scalars;
} AscendcTask;

/* Each runs the work, or records it if the stream is capturing. */
ASCENDC_API AscendcStatus ascendc_launch(AscendcStream* stream, const AscendcLaunch* launch);
ASCENDC_API AscendcStatus ascendc_launch_task(AscendcStream* stream, const AscendcTask* task);
ASCENDC_API AscendcStatus ascendc_launch_copy(AscendcStream* stream, void* target, const void* source, size_t bytes);
ASCENDC_API AscendcStatus ascendc_launch_fill(AscendcStream* stream, void* target, int byte, size_t bytes);
/* For a task that runs the user's code on the host. It cannot be part of a task group. */
ASCENDC_API AscendcStatus ascendc_launch_host_callback(AscendcStream* stream, const AscendcTask* task);

/* A framework's profiler, which gets a range around each node that runs. It must last as long as the process. */
typedef struct AscendcProfiler {
  uint32_t size;
  int (*is_on)(void); /* For this thread. */
  void* (*begin)(const char* name);
  void (*end)(void* range);
} AscendcProfiler;

ASCENDC_API void ascendc_set_profiler(const AscendcProfiler* profiler);
ASCENDC_API int ascendc_is_profiling(void);

/* ---- Graphs ---- */

typedef struct AscendcGraph AscendcGraph;

/* (n, 0) is a graph's own pool and (0, n) a shared one. (0, 0) asks ascendc_graph_begin for an own pool. */
typedef struct AscendcPoolId {
  uint64_t own, shared;
} AscendcPoolId;

/* Whose host waits a capture rejects: every thread's, the capturing thread's, or nobody's. */
typedef enum AscendcCaptureMode {
  ASCENDC_CAPTURE_GLOBAL = 0,
  ASCENDC_CAPTURE_THREAD_LOCAL = 1,
  ASCENDC_CAPTURE_RELAXED = 2,
} AscendcCaptureMode;

ASCENDC_API AscendcPoolId ascendc_new_shared_pool(void);
ASCENDC_API AscendcStatus ascendc_graph_create(AscendcGraph** graph);
ASCENDC_API void ascendc_graph_destroy(AscendcGraph* graph);
ASCENDC_API AscendcStatus ascendc_graph_begin(AscendcGraph* graph, AscendcStream* stream, AscendcPoolId pool,
                                              AscendcCaptureMode mode);
ASCENDC_API AscendcStatus ascendc_graph_end(AscendcGraph* graph, AscendcStream* stream);
ASCENDC_API AscendcStatus ascendc_graph_replay(AscendcGraph* graph, AscendcStream* stream);
/* Drops the recording, finished or not. Fails only in one of the graph's own host callbacks. */
ASCENDC_API AscendcStatus ascendc_graph_reset(AscendcGraph* graph);
ASCENDC_API AscendcStatus ascendc_graph_pool(AscendcGraph* graph, AscendcPoolId* pool);

/* Graphs for callers that have no framework. The runtime owns them, and on the cuda engine their CUDA graphs too. Each
 * is known by the id of its capture. */
ASCENDC_API AscendcStatus ascendc_capture_begin(AscendcStream* stream, AscendcCaptureMode mode);
ASCENDC_API AscendcStatus ascendc_capture_end(AscendcStream* stream, uint64_t* id);
ASCENDC_API AscendcStatus ascendc_capture_replay(uint64_t id, AscendcStream* stream);
ASCENDC_API AscendcStatus ascendc_capture_destroy(uint64_t id);

/* Sets which captures may reject this thread's host waits: all, its own, or none. Returns the previous mode. */
ASCENDC_API AscendcCaptureMode ascendc_exchange_thread_capture_mode(AscendcCaptureMode mode);

#define ASCENDC_NO_TASK_GROUP (-1)

/* One recorded piece of work. A string that is not known is empty. */
typedef struct AscendcNode {
  uint32_t size;
  const char *name, *op_name, *scalars;
  const char* site; /* Where the user's code recorded it. */
  int64_t stream_id;
  uint32_t blocks; /* 0 unless it is a kernel. */
  const AscendcOperand* operands;
  size_t operand_count;
  int64_t task_group; /* Counted from 0 in each graph, or ASCENDC_NO_TASK_GROUP. */
} AscendcNode;

/* Calls `visit` for each recorded node, in order. */
ASCENDC_API AscendcStatus ascendc_graph_visit(AscendcGraph* graph, void* context,
                                              void (*visit)(void* context, const AscendcNode* node));

typedef enum AscendcOwner {
  ASCENDC_OWNER_POOL,   /* A graph's pool, which lasts as long as the graph. */
  ASCENDC_OWNER_TENSOR, /* The tensor that was captured. */
  ASCENDC_OWNER_FREED,
  ASCENDC_OWNER_LAUNCH, /* The node has a copy of its own. */
} AscendcOwner;

/* Who holds the memory of a recorded operand now. */
ASCENDC_API AscendcOwner ascendc_owner_of(const AscendcOperand* operand);

/* ---- Updating a graph ---- */

typedef struct AscendcTaskGroup AscendcTaskGroup; /* It may outlive its graph, and does not keep that alive. */

/* In a capture, these mark what the stream records in between as replaceable. */
ASCENDC_API AscendcStatus ascendc_task_group_begin(AscendcStream* stream);
ASCENDC_API AscendcStatus ascendc_task_group_end(AscendcStream* stream, AscendcTaskGroup** group);
ASCENDC_API void ascendc_task_group_destroy(AscendcTaskGroup* group);
/* Fails in a task group or an update, for `work` that cannot be replaced, such as "A random op". */
ASCENDC_API AscendcStatus ascendc_check_outside_task_group(AscendcStream* stream, const char* work);

/* After the capture, the launches in between do not run, and replace the group's. The end waits for a running replay.
 * If it fails, the update is over and the graph is as it was. */
ASCENDC_API AscendcStatus ascendc_task_update_begin(AscendcStream* stream, const AscendcTaskGroup* group);
ASCENDC_API AscendcStatus ascendc_task_update_end(AscendcStream* stream);
/* Drops the stream's open update, if it has one. */
ASCENDC_API AscendcStatus ascendc_task_update_abandon(AscendcStream* stream);

typedef struct AscendcExternalEvent AscendcExternalEvent; /* Graphs that use it may outlive it. */

typedef enum AscendcEventAction {
  ASCENDC_EVENT_RECORD = 0,
  ASCENDC_EVENT_WAIT = 1, /* Fails unless the event is recorded. A replay looks ahead for that before it starts. */
  ASCENDC_EVENT_RESET = 2,
} AscendcEventAction;

ASCENDC_API AscendcStatus ascendc_external_event_create(AscendcExternalEvent** event);
ASCENDC_API void ascendc_external_event_destroy(AscendcExternalEvent* event);
/* Takes the action, or records it if the stream is capturing. */
ASCENDC_API AscendcStatus ascendc_external_event_submit(AscendcExternalEvent* event, AscendcEventAction action,
                                                        AscendcStream* stream);

/* ---- The cuda engine ---- */

typedef struct AscendcCudaRequest {
  uint32_t size;
  const char* device_code;
  const char* instance; /* The entry's name, with its template arguments. */
  uint32_t argument_bytes;
  uint64_t owned_pointers; /* One bit for each eight bytes of the arguments that point to tiling data. */
  uint32_t tiling_bytes;
  /* Set for a specialised build, which fixes everything about a launch except its addresses. Otherwise 0. */
  uint32_t blocks, threads, footprint;
  const uint64_t* constants; /* The arguments, and then the tiling data. */
  size_t constant_count;
  uint32_t cores_per_block[ASCENDC_CORE_KINDS];
  const char* cube_device_code; /* NULL if there is no cube core. */
} AscendcCudaRequest;

typedef struct AscendcCudaImage {
  uint32_t size;
  const void* cubin;
  const void* analysis_cubin; /* The effect-analysis build, which measures the UB that a launch uses, or NULL. */
  const char* entry;          /* The kernel's symbol, in both cubins. */
  int has_scalar_thread, needs_resident_blocks;
  uint32_t threads_holding_ub; /* How many threads hold UB in their registers, or 0 if it is in shared memory. */
  /* Each core is a CUDA block. This leaves out a cube core that would do nothing. */
  uint32_t launched_cores_per_block;
  int multiplies, borrows_memories; /* It needs staging memory, or a slot of the AscendcCudaCubePool. */
} AscendcCudaImage;

/* Returns 0 if it fails. What `image` points to lasts until the thread's next call. */
typedef int (*AscendcCudaCompiler)(int device, const AscendcCudaRequest* request, AscendcCudaImage* image);

/* Puts memory, streams and launches on the GPU for the rest of the process. Call it before any is used. The caller
 * then wraps each capture in a CUDA capture, and replays CUDA's graph, because a framework's allocator must take part
 * in it. */
ASCENDC_API AscendcStatus ascendc_use_cuda(AscendcCudaCompiler compiler);
ASCENDC_API int ascendc_uses_cuda(void);
/* Gives the CUstream. */
ASCENDC_API AscendcStatus ascendc_cuda_stream(AscendcStream* stream, void** handle);
/* The code must last as long as the process. Without it, the kernel cannot run on this engine. */
ASCENDC_API void ascendc_kernel_set_device_code(AscendcKernel* kernel, const char* device_code, const char* instance);

/* ---- The checker ---- */

/* The options hold for the whole process, and start as ASCENDC_CHECK and ASCENDC_CHECK_IGNORE say. */
typedef struct AscendcCheckOptions {
  int is_on;
  int is_strict;    /* As if the vendor's compiler inserted no synchronisation. */
  uint64_t ignored; /* One bit per rule. */
} AscendcCheckOptions;

ASCENDC_API AscendcCheckOptions ascendc_check_options(void);
/* Fails to switch the checker on if the engine cannot be observed. */
ASCENDC_API AscendcStatus ascendc_set_check_options(AscendcCheckOptions options);
ASCENDC_API int ascendc_is_checking(void);
/* NULL past the last rule. */
ASCENDC_API const char* ascendc_rule_name(int rule);
/* Calls `listener` now, and whenever the checker is switched on or off. It replaces any earlier listener. */
ASCENDC_API void ascendc_listen_to_checker(void (*listener)(int is_on));

/* Applies the rules of capture to work that the caller is about to do itself, without a launch, and tells observers. */
ASCENDC_API AscendcStatus ascendc_check_work(AscendcStream* stream, const char* name, const AscendcOperand* operands,
                                             size_t operand_count);
/* Whether ascendc_check_work has anything to do: there is an observer, or some stream is being captured. */
ASCENDC_API int ascendc_wants_to_check_work(void);

/* These bracket one call of an op on this thread, so that its launches can be checked against its schema. An
 * argument's `use` says whether it is mutated. An op that `is_declared` sets its outputs before it launches, and
 * leaving part of an output unwritten is an error when the call ends. For other ops, the error comes when that part is
 * read. */
ASCENDC_API void ascendc_op_begin(const char* name, int is_declared, const AscendcOperand* arguments, size_t count);
ASCENDC_API void ascendc_op_set_outputs(const AscendcOperand* outputs, size_t count);
ASCENDC_API AscendcStatus ascendc_op_end(int has_succeeded);

/* Makes the next read of the allocation at `address` a warning, if that allocation still has this generation. */
ASCENDC_API void ascendc_mark_outdated(const void* address, uint64_t generation);

/* Warns that a card would run a graphed callable differently: at the next read of these bytes, or now if NULL. */
ASCENDC_API AscendcStatus ascendc_note_graphed_call(const char* difference, const void* address, size_t bytes);

#ifdef __cplusplus
}
#endif
