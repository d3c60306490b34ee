/* What a compiled kernel and the runtime agree on. Kernels link nothing: all they need arrives in AscendcCore. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Raise this for any change to the headers in this folder that already built code would misread. A struct that starts
 * with `size` can gain fields at its end under the same version. Whoever creates one sets `size` to its sizeof. */
#define ASCENDC_ABI_VERSION 2

/* One piece of memory that a launch reads or writes. */
typedef struct AscendcOperand {
  const char* name;    /* The argument's name, or NULL. */
  const void* address; /* Its first byte. */
  uint64_t bytes;      /* Its extent. 0 with a non-null address means "to the end of its allocation". */
  uint64_t generation; /* Tells this allocation from a later one at the same address. The runtime fills it in. */
  int32_t copy_to;     /* ASCENDC_NOT_COPIED, or the offset of the argument that shall point at a private copy. */
  int32_t use;         /* ASCENDC_USE_* and ASCENDC_HOLDS_*, for the checker. */
} AscendcOperand;

#define ASCENDC_NOT_COPIED (-1)

enum { ASCENDC_USE_UNKNOWN = 0, ASCENDC_USE_READ = 1, ASCENDC_USE_WRITE = 2 }; /* The last two combine. */

/* The dtype of a floating-point tensor, if the caller knows it. */
enum {
  ASCENDC_HOLDS_FLOAT16 = 1 << 8,
  ASCENDC_HOLDS_BFLOAT16 = 2 << 8,
  ASCENDC_HOLDS_FLOAT32 = 3 << 8,
  ASCENDC_HOLDS_FLOAT64 = 4 << 8,
  ASCENDC_HOLDS_MASK = 7 << 8,
};

typedef struct AscendcRange {
  uint64_t begin, end;
} AscendcRange;

/* Input memory that cannot change while `deferring_blocks` is non-zero, so that a block may defer its copies from
 * there. A block increments that count before it reads `must_flush`. Before it waits or ends, it performs its deferred
 * copies and decrements the count. */
typedef struct AscendcReadOnlyInputs {
  uint32_t deferring_blocks, must_flush; /* Both are atomic. */
  uint32_t range_count;
  AscendcRange ranges[8];
} AscendcReadOnlyInputs;

/* The runtime may stop a block at any instruction, and need not resume it. MUST_FLUSH tells a block that it is about to
 * write to a read-only input, and has to perform its deferred copies first. */
typedef enum AscendcBlockEvent {
  ASCENDC_BLOCK_STOPS,
  ASCENDC_BLOCK_RESUMES,
  ASCENDC_BLOCK_MUST_FLUSH
} AscendcBlockEvent;

typedef enum AscendcCoreKind { ASCENDC_VECTOR_CORE, ASCENDC_CUBE_CORE, ASCENDC_CORE_KINDS } AscendcCoreKind;

/* The chip's memories. Those before GM belong to one core, and are addressed by offset. */
typedef enum AscendcSpace {
  ASCENDC_UB,
  ASCENDC_L1,
  ASCENDC_L0A,
  ASCENDC_L0B,
  ASCENDC_L0C,
  ASCENDC_BIAS_TABLE,
  ASCENDC_GM
} AscendcSpace;
enum { ASCENDC_LOCAL_SPACES = ASCENDC_GM };

typedef struct AscendcLocalMemory {
  uint8_t* start; /* Followed by 32 more bytes that may be read. */
  uint32_t bytes; /* 0 if this kind of core has no such memory. */
} AscendcLocalMemory;

/* An integer division that has no result: one by zero, or of the lowest number by -1. */
typedef struct AscendcDivision {
  const char* file;
  int32_t line;
  uint8_t is_by_zero, is_of_zero;
} AscendcDivision;

/* A trial is a run of the rest of a block that the runtime then undoes, to see what depends on such a division. */
typedef struct AscendcTrial {
  void (*print)(const char* text); /* Takes the place of printing. */
  void (*end)(int status);         /* Takes the place of the entry's return, and does not return. */
} AscendcTrial;

typedef struct AscendcFloatMatrix {
  const float* start;
  int32_t pitch;         /* From one row to the next, in elements. */
  int32_t is_transposed; /* If so, it is stored column by column, and `pitch` is from one column to the next. */
} AscendcFloatMatrix;

/* One AI core, for the duration of one block. A block of a mixed kernel has several. */
typedef struct AscendcCore {
  uint32_t size;
  AscendcCoreKind kind;
  uint32_t block_index;
  uint32_t block_count;
  uint32_t sub_block_index; /* Tells apart the cores of one kind that share a block. */
  uint32_t cores_per_block[ASCENDC_CORE_KINDS];
  /* In a mixed kernel, a vector core has an L1 too. It stands for what TSCM borrows from the block's cube core. */
  AscendcLocalMemory memory[ASCENDC_LOCAL_SPACES];
  uint64_t system_workspace_bytes;
  uint32_t exceeds_caches; /* A hint: the launch moves more data than the caches hold. */
  uint32_t operand_count;
  const AscendcOperand* operands;
  /* Validates a GM access that no single operand contains. Returns NULL to allow it, or else an error text. */
  const char* (*validate_access)(const struct AscendcCore* core, const void* address, uint64_t bytes);
  char* fault; /* Receives a NUL-terminated description when the entry returns non-zero. */
  size_t fault_capacity;
  /* The blocks of a launch share counters, which start at 0. This adds 1 to one, and returns its new value. */
  uint64_t (*signal)(const struct AscendcCore* core, uint64_t counter);
  /* `await` suspends the block until a counter reaches a value, and `pause` for one turn. Other blocks may run on this
   * thread meanwhile. Each returns NULL, or else the reason why the block must give up. */
  const char* (*await)(const struct AscendcCore* core, uint64_t counter, uint64_t value);
  const char* (*pause)(const struct AscendcCore* core);
  void* observer;                          /* The BlockObserver of block_observer.h, or NULL. */
  AscendcReadOnlyInputs* read_only_inputs; /* Or NULL. */
  /* Call this before entering a library that takes locks. It does not return if the block has to end. */
  void (*checkpoint)(void);
  /* The entry may set these two, to be told of each AscendcBlockEvent. */
  void (*notify_engine)(void* engine, AscendcBlockEvent event);
  void* engine;
  /* Returns a number to use as the division's result, or ends the block if the number matters. It may return several
   * times, so `core` must be a copy on the block's stack. It sets `trial` there for each return but the last. */
  uint64_t (*divide)(struct AscendcCore* core, const AscendcDivision* division);
  const AscendcTrial* trial;
  /* c = a * b, or c += a * b. `c` is dense and row-major, with m rows and n columns. */
  void (*multiply)(float* c, const AscendcFloatMatrix* a, const AscendcFloatMatrix* b, int m, int n, int k, int adds);
} AscendcCore;

/* Runs one core's part of a block. Returns 0, or non-zero after describing the fault in `core->fault`. */
typedef int (*AscendcEntry)(AscendcCore* core, const void* arguments);

/* A kernel that uses cube cores. */
typedef struct AscendcMixedKernel {
  const char* key;
  uint32_t cores_per_block[ASCENDC_CORE_KINDS];
} AscendcMixedKernel;

/* One source, as built for cube cores. It defines the same names as the build for vector cores, so it is a library of
 * its own, which that build carries as data. */
typedef struct AscendcCubeHalf {
  const void* library; /* Exports `ascendc_cube_entries`, a function from a kernel's position to its AscendcEntry. */
  size_t library_bytes;
  const char* device_code; /* For a device that compiles kernels itself. */
  const AscendcMixedKernel* kernels;
  size_t kernel_count;
} AscendcCubeHalf;

/* One build of a kernel. Unless `cube_half` lists `key`, each of its blocks is one vector core. */
typedef struct AscendcCode {
  AscendcEntry vector_entry;
  const AscendcCubeHalf* cube_half; /* Or NULL. */
  const char* key;
} AscendcCode;
