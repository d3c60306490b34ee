/* What a kernel that is compiled for CUDA and the runtime agree on. */
#pragma once

#include <stdint.h>

enum {
  ASCENDC_CUDA_RANGES = 16,
  ASCENDC_CUDA_COUNTERS = 1 << 17,
  ASCENDC_CUDA_UB_SLACK = 32, /* Spare bytes after UB, because reads are rounded up to 32 bytes. */
  ASCENDC_CUDA_MAX_THREADS = 512,
};

/* Among a specialised build's constants, these replace an operand's address: any address, or a multiple of 16. */
#define ASCENDC_CUDA_ADDRESS 0xA5CE4DC0FFEE0001ull
#define ASCENDC_CUDA_ALIGNED_ADDRESS 0xA5CE4DC0FFEE0002ull

/* The record of a fault, in pinned host memory. The first block to fault claims it and fills it in. */
typedef struct AscendcCudaFault {
  uint32_t is_claimed, is_complete;
  uint32_t is_interrupted; /* The host sets this to end every long-running kernel. */
  uint32_t block, block_count;
  const char* title;
  char text[1024];
} AscendcCudaFault;

/* Zeroed before each launch whose blocks wait for each other. */
typedef struct AscendcCudaLaunchSync {
  uint32_t has_failed;
  uint32_t idle_blocks; /* Waiting, or done. */
  uint32_t signals;
  struct {
    unsigned long long key; /* The counter's id plus 1, so that 0 marks an empty slot. */
    unsigned long long value;
  } counters[ASCENDC_CUDA_COUNTERS];
} AscendcCudaLaunchSync;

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
  uint64_t range_count;
} AscendcCudaLaunch;
