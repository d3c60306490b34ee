// Describes one instruction of a kernel to an observer: its call, its pipe, its cost, and the memory that it accesses.
#pragma once

#include "call.h"
#include "lane_mask.h"
#include "matrix_layout.h"
#include "spaces.h"

namespace ascendc::lang {

// `count` runs of `bytes` each, whose starts are `pitch` bytes apart.
struct Extent {
  constexpr uint64_t span() const { return count == 0 ? 0 : (count - 1) * pitch + bytes; }

  uint64_t bytes;
  uint64_t count = 1;
  uint64_t pitch = 0;
};

// Where an access starts, and the type of its elements.
struct Place {
  static constexpr uint64_t kNoBufferBase = 0xFFFFFFFF;

  uint64_t address;      // A pointer in GM, and an offset in any other space.
  uint64_t buffer_base;  // The address of the tensor's buffer, or the address given to SetGlobalBuffer.
  AscendcSpace space;
  uint8_t misalignment;  // The bytes by which the kernel's operand misses a block's start. 0 if it need not be aligned.
  uint16_t element_bits;
  bool is_float, is_bfloat;
};

enum class Use : uint8_t { kRead, kWrite, kAtomic };

// One operand. In an instruction that has `lanes`, each run of the extent is one repeat, of which the mask and the
// block stride may leave parts out. In a permutation, the extent gives only the number of bytes.
struct Access {
  Use use;
  Place place;
  Extent extent;
  uint32_t block_stride = kBlockBytes;
};

// One operand of a matrix primitive.
struct MatrixAccess {
  Use use;
  Place place;
  MatrixLayout layout;
};

// Says where each element moves. The target is `runs` runs of `lanes` elements. Offsets count bytes.
struct Permutation {
  uint32_t runs, lanes;
  const uint32_t* run_offsets;     // In the target, one per run.
  const uint32_t* source_offsets;  // In the source, one per element.
};

struct Flag {
  pipe_t from, to;
  int id;
};

// How data flows between an instruction's accesses. Where there is a target, it is the first access.
enum class Operation : uint8_t {
  kMap,           // Each lane of the target depends on the same lane of every source.
  kReduceGroups,  // Each element of the target depends on one group of the source's lanes.
  kPermute,
  kCopy,
  kRead,     // Whatever the call writes next may depend on every byte that is read.
  kWrite,    // Every byte may depend on what the call has just read.
  kScratch,  // The chip uses this operand as scratch memory. The engines leave it alone.
  kOpaque,   // Has no accesses. Further events of the same call, of cost kIncluded, list them.
  // These two have `matrices` in place of accesses.
  kConvert,   // Each element of the target depends on the same element of the source. With no source, it is a constant.
  kMultiply,  // c, a and b, and then matrices of one row, of which each element goes into that column of c.
  kSetFlag,
  kWaitFlag,
  kBarrier,
};

// Valid only during the call to the observer.
struct Instruction {
  const Call& call;
  Operation operation;
  pipe_t pipe;
  CostClass cost;
  uint64_t repeats;  // A vector instruction's repeats, a copy's bursts, and otherwise 1.
  const Access* accesses = nullptr;
  uint32_t access_count = 0;

  // Each field below is set only for the operations that its comment names.
  const Lanes* lanes = nullptr;              // kReduceGroups, and a kMap that has a mask and strides.
  uint32_t group_lanes = 0;                  // kReduceGroups.
  const Permutation* permutation = nullptr;  // kPermute.
  const void* value = nullptr;               // A kWrite that stores one element.
  Flag flag{};                               // kSetFlag and kWaitFlag.
  const MatrixAccess* matrices = nullptr;    // kConvert and kMultiply, as the rest are. Some may be empty.
  uint32_t matrix_count = 0;
  bool accumulates = false;  // The result is added to what the target holds.
  uint8_t unit_flag = 0;     // 2 or 3 if Mmad and Fixpipe synchronise through L0C itself.
};

}  // namespace ascendc::lang
