// What the checker is told: one method per primitive, called before the primitive acts. A method that finds a fault
// does not return.
//
// Programs built by `ascendc cc` hold this interface, so any change but a new method at the end raises its version.
#pragma once

#include "call.h"
#include "lanes.h"

namespace ascendc::lang {

inline constexpr uint32_t kWatcherVersion = 2;

// Where an access starts. A UB address is an offset, and a GM address a pointer.
struct Place {
  static constexpr uint64_t kNoBufferBase = 0xFFFFFFFF;

  uint64_t address;
  uint64_t buffer_base;  // The buffer, or the address given to SetGlobalBuffer, that the tensor came from.
  Space space;
  uint8_t misalignment;  // How far the operand that the kernel passed is from a block's start, where that matters.
  uint16_t element_bits;
  bool is_float, is_bfloat;
};

// The strides count bytes, and only an instruction with repeats has them.
struct Operand {
  Place place;
  uint32_t block_stride = 0, repeat_stride = 0;
};

// Runs of `lanes` elements, each at an offset of its own in the target, and an offset in the source for every element.
struct Permutation {
  uint32_t runs, lanes;
  const uint32_t *run_offsets, *source_offsets;
};

class BlockObserver {
 public:
  // Comes first in every version. `escape` leaves the kernel.
  virtual void start(uint32_t version, bool synchronises_automatically, void (*escape)()) = 0;
  virtual void finish(bool has_atomic_mode, bool counts_lanes) = 0;

  // The first operand is the target.
  virtual void map(const Call&, uint64_t count, const Operand* operands, uint32_t operand_count) = 0;
  virtual void map(const Call&, const Lanes&, const Operand* operands, uint32_t operand_count) = 0;
  virtual void reduce_groups(const Call&, const Lanes&, uint32_t group, const Operand& dst, const Operand& src) = 0;
  virtual void permute(const Call&, const Place& dst, const Place& src, const Permutation&) = 0;
  virtual void copy(const Call&, pipe_t, Use, const Place& dst, const Extent&, const Place& src, const Extent&) = 0;

  // What a call writes may depend on what it has just read. `value` is that of a scalar store, or null.
  virtual void read(const Call&, pipe_t, const Place&, uint64_t bytes) = 0;
  virtual void write(const Call&, pipe_t, const Place&, uint64_t bytes, const void* value) = 0;

  // The call has left junk in these bytes.
  virtual void spoil(const Call&, const Place&, uint64_t bytes) = 0;
  // The kernel has a pointer or a reference to these bytes, through which it may write unseen.
  virtual void expose(const Place&, uint64_t bytes) = 0;
  virtual void workspace(const void* address) = 0;
  virtual void flush_scalar_cache() = 0;

  virtual void limit(const Call&, const char* field, int64_t value, uint64_t largest) = 0;
  // The instruction works only in whole units, of a block or a repeat.
  virtual void length(const Call&, uint64_t bytes, uint32_t unit) = 0;

  virtual void sync(const Call&, SyncStep, pipe_t from, pipe_t to, int event) = 0;
  virtual void signal(uint64_t counter) = 0;
  virtual void awaited(const Call&, uint64_t counter) = 0;

  // The buffers may not fit in UB.
  virtual void reserve(const Call&, uint32_t address, uint32_t count, uint64_t bytes_each) = 0;
  virtual void on_buffer_event(const Call&, BufferStep, pipe_t from, pipe_t to, uint32_t address) = 0;

  // On the chip the call would write to the start of this operand, which no engine here needs.
  virtual void scratch(const Call&, const Place&) = 0;

 protected:
  ~BlockObserver() = default;
};

}  // namespace ascendc::lang
