/* What a kernel that is compiled for CUDA and the runtime agree on. */
#pragma once

#include "kernel_abi.h"

enum {
  ASCENDC_CUDA_RANGES = 16,
  ASCENDC_CUDA_COUNTERS = 1 << 17,
  ASCENDC_CUDA_UB_SLACK = 32, /* Spare bytes after UB, because reads are rounded up to 32 bytes. */
  ASCENDC_CUDA_MAX_THREADS = 512,
  ASCENDC_CUDA_MAX_REPORTS = 1024,
  ASCENDC_CUDA_MAX_POOL_SLOTS = 256,
  /* A kernel that multiplies matrices, or borrows the cube unit's memories, has this many workers for each core. */
  ASCENDC_CUDA_MATRIX_WORKERS = 256,
  /* One that multiplies needs shared memory after UB. */
  ASCENDC_CUDA_STAGING_ALIGNMENT = 512,
  ASCENDC_CUDA_LEAST_STAGING = 16 << 10,
  ASCENDC_CUDA_MOST_STAGING = 128 << 10,
};

/* Among a specialised build's constants, these replace an operand's address: any address, or a multiple of 16. */
#define ASCENDC_CUDA_ADDRESS 0xA5CE4DC0FFEE0001ull
#define ASCENDC_CUDA_ALIGNED_ADDRESS 0xA5CE4DC0FFEE0002ull

/* What went wrong on one core. */
typedef struct AscendcCudaReport {
  uint32_t is_written;
  uint32_t block, sub_block;
  uint8_t is_in_mixed_kernel, kind; /* An AscendcCoreKind. */
  char text[1024];
} AscendcCudaReport;

/* The record of a fault, in pinned host memory. The first core to fault claims it and fills it in. In a deadlock, each
 * waiting core adds a report. */
typedef struct AscendcCudaFault {
  uint32_t is_claimed, is_complete;
  uint32_t is_interrupted; /* The host sets this to end every long-running kernel. */
  uint32_t block_count;
  const char* title;
  uint32_t is_deadlock;
  AscendcCudaReport reports[ASCENDC_CUDA_MAX_REPORTS];
} AscendcCudaFault;

/* Zeroed before each launch whose blocks wait for each other. */
typedef struct AscendcCudaLaunchSync {
  uint32_t has_failed;
  uint32_t started_cores;
  uint32_t idle_cores; /* Waiting, or done. */
  uint32_t signals;
  uint32_t is_deadlocked;
  uint32_t reporting_cores; /* How many had started at the deadlock, if this launch then claimed the fault record. */
  uint32_t reports;
  struct {
    unsigned long long key; /* The counter's id plus 1, so that 0 marks an empty slot. */
    unsigned long long value;
  } counters[ASCENDC_CUDA_COUNTERS];
} AscendcCudaLaunchSync;

/* Each slot holds one core's L1 and the cube unit's other memories. A GPU has one pool, with a slot for each
 * multiprocessor. A core that needs a slot takes over half of a multiprocessor's shared memory, so there are enough. */
typedef struct AscendcCudaCubePool {
  uint8_t* first_slot;
  uint64_t slot_bytes;
  uint32_t slots;
  uint32_t offsets[ASCENDC_LOCAL_SPACES], bytes[ASCENDC_LOCAL_SPACES]; /* Of each memory in a slot. */
  uint32_t is_taken[ASCENDC_CUDA_MAX_POOL_SLOTS];
} AscendcCudaCubePool;

typedef struct AscendcCudaRange {
  uint64_t start, end;
} AscendcCudaRange;

/* A kernel has one parameter: this, then its arguments, and then the tiling data, each on a multiple of 16 bytes. An
 * argument that points to tiling data holds an offset into that. */
typedef struct AscendcCudaLaunch {
  AscendcCudaRange ranges[ASCENDC_CUDA_RANGES]; /* The CUDA allocations that hold the launch's first operands. */
  AscendcCudaFault* fault;
  AscendcCudaLaunchSync* launch_sync;
  const char* title; /* Only the host reads it. */
  AscendcCudaCubePool* cube_pool;
  uint64_t range_count, ub_bytes;
} AscendcCudaLaunch;
