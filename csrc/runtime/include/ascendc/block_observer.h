// The events that one core of an instrumented kernel reports, each before it takes effect. The checker is an observer.
//
// An observer overrides the methods that it needs. To end the launch with an error, a method throws.
//
// Built kernels hold this interface, so any change to it or to instruction.h must raise ASCENDC_ABI_VERSION. The
// exception is a new last method that comes with a new field of AscendcCore, whose size keeps it from older runtimes.
#pragma once

#include "counter.h"
#include "instruction.h"

namespace ascendc::lang {

enum class BufferStep { kAllocate, kEnqueue, kDequeue, kFree, kFreeElsewhere };

class BlockObserver {
 public:
  // The block starts. `escape` jumps out of the kernel. It is for the runtime's BlockObservers, which passes null on.
  virtual void start(bool /*synchronises_automatically*/, void (* /*escape*/)()) {}
  // The block has returned, with these modes still on. A block that faults or crashes does not report this.
  virtual void finish(bool /*has_atomic_mode*/, bool /*counts_lanes*/) {}

  virtual void on_instruction(const Instruction&) {}

  // InitBuffer asks for buffers in one of the core's memories. They may not fit.
  virtual void on_reserve(const Call&, AscendcSpace, uint32_t /*address*/, uint32_t /*count*/,
                          uint64_t /*bytes_each*/) {}
  // A queue passes a buffer from one pipe to another. On the chip, the queue sets or waits for a flag.
  virtual void on_buffer_event(const Call&, BufferStep, pipe_t /*from*/, pipe_t /*to*/, AscendcSpace,
                               uint32_t /*address*/) {}

  // The core adds 1 to a counter that the launch's cores share, once the earlier work of that pipe is done.
  virtual void on_signal(const Call&, const Counter&, pipe_t) {}
  // The core has waited for a counter's first `value` signals. More may have come, and those order nothing.
  virtual void on_awaited(const Call&, const Counter&, uint64_t /*value*/) {}
  virtual void on_scalar_cache_flush() {}

  // A copy has just filled these bytes with padding whose value the kernel did not choose.
  virtual void on_undefined_padding(const Call&, const Place&, uint64_t /*bytes*/) {}
  // The kernel gets a pointer or a reference to these bytes, and its accesses through that are not reported.
  virtual void on_raw_pointer(const Place&, uint64_t /*bytes*/) {}
  // The kernel treats the argument at this address as its workspace.
  virtual void on_workspace(const void* /*address*/) {}
  // The core has reached REGIST_MATMUL_OBJ, for objects whose requests the chip passes through that workspace.
  virtual void on_matmul_registration(const Call&, const void* /*workspace*/) {}

  // An argument does not fit the instruction's field.
  virtual void on_field_overflow(const Call&, const char* /*field*/, int64_t /*value*/, uint64_t /*largest*/) {}
  // A length is not a multiple of the unit in which the instruction works, which is a block or a repeat.
  virtual void on_partial_unit(const Call&, uint64_t /*bytes*/, uint32_t /*unit*/) {}
  // An integer division has no result, and the block does not use it. If it is not by zero, it overflows.
  virtual void on_unused_division(const Call&, bool /*is_by_zero*/) {}

 protected:
  ~BlockObserver() = default;
};

}  // namespace ascendc::lang
