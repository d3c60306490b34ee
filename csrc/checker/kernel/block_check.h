// The checker's observer of one block. It breaks each instruction down into accesses to ranges of bytes and into flows
// of uninitialised data, and passes those to the classes that hold the rules.
#pragma once

#include <optional>

#include "ascendc/block_observer.h"
#include "buffers.h"
#include "flags.h"
#include "float_types.h"
#include "launch_check.h"
#include "shadow_memory.h"
#include "ub_races.h"

namespace ascendc::checker {

class BlockCheck final : public lang::BlockObserver {
  using Access = lang::Access;
  using Call = lang::Call;
  using Instruction = lang::Instruction;
  using Lanes = lang::Lanes;
  using Place = lang::Place;
  using Use = lang::Use;

 public:
  BlockCheck(LaunchCheck& launch, const AscendcCore& core) : launch_(launch), core_(core) {}

  void start(bool synchronises_automatically, void (*escape)()) override;
  void finish(bool has_atomic_mode, bool counts_lanes) override;
  void on_instruction(const Instruction&) override;
  void on_reserve(const Call&, AscendcSpace, uint32_t address, uint32_t count, uint64_t bytes_each) override;
  void on_buffer_event(const Call&, lang::BufferStep, pipe_t from, pipe_t to, AscendcSpace, uint32_t address) override;
  void on_signal(const Call&, const lang::Counter& counter, pipe_t) override {
    launch_.gm_races.signal(clock_, counter.packed());
  }
  void on_awaited(const Call&, const lang::Counter& counter, uint64_t value) override;
  void on_scalar_cache_flush() override { launch_.gm_races.flush_scalar_cache(clock_); }
  void on_undefined_padding(const Call&, const Place&, uint64_t bytes) override;
  void on_raw_pointer(const Place&, uint64_t bytes) override;
  void on_workspace(const void* address) override { launch_.arguments.note_workspace(address); }
  void on_field_overflow(const Call&, const char* field, int64_t value, uint64_t largest) override;
  void on_partial_unit(const Call&, uint64_t bytes, uint32_t unit) override;
  void on_unused_division(const Call&, bool is_by_zero) override;

 private:
  // Makes this block and this call the ones that a report names.
  void enter(const Call& call);

  // In block_instructions.cpp.
  void access_lanes(const Access& operand, const Lanes& lanes);
  void check_map(const Lanes* lanes, const Access* operands, uint32_t operand_count);
  void check_reduce_groups(const Lanes& lanes, uint32_t group, const Access& dst, const Access& src);
  void check_permutation(const lang::Permutation& permutation, const Access& dst, const Access& src);
  void check_copy(pipe_t pipe, const Access& dst, const Access& src);
  void check_load(pipe_t pipe, const Access& source);
  void check_store(pipe_t pipe, const Access& target, const void* value);

  // In block_access.cpp.
  void access_ub(pipe_t pipe, const Access& access);
  void access_ub(const Access& access, const uint32_t* offsets, uint32_t count, uint32_t bytes_each);
  Argument* access_gm(pipe_t pipe, const Access& access);
  void check_schema(Use use, Argument& argument, Span span);
  void check_overlap(const Access& target, const Access& source);

  // In block_data_flow.cpp.
  void shadow_read(uint32_t begin, uint32_t end);
  void shadow_write(uint32_t begin, uint32_t end);
  void shadow_copy_in(const Argument* argument, uint32_t dst, const Place& src, uint64_t address, uint64_t bytes);
  void shadow_copy_out(const Argument* argument, uint64_t dst, const Place& src, uint32_t address, uint32_t bytes);
  void check_scalars(const Argument* argument, uint64_t dst, const uint8_t* values, uint64_t bytes, const Place& type);
  void report_uninitialised(const Argument& argument, uint64_t address, const Origin& origin);

  LaunchCheck& launch_;
  Reporter& reporter_ = launch_.reporter;
  const AscendcCore& core_;
  const AscendcLocalMemory ub_ = core_.memory[ASCENDC_UB];
  Pipes pipes_;
  BlockClock clock_{core_.block_index, &pipes_};
  Flags flags_{reporter_, pipes_};
  Buffers buffers_{reporter_, pipes_, ub_.bytes};
  UbRaces ub_races_{reporter_, pipes_, buffers_};
  ShadowMemory shadow_{ub_.start, ub_.bytes};
  FloatTypes float_types_{reporter_, launch_.arguments};
  bool is_arithmetic_ = false;  // Whether the current instruction computes with its operands, or only moves them.

  Where where_;  // The current call.
  uint32_t serial_ = 0;
  std::optional<Origin> pending_origin_;  // Set if this call has read uninitialised data, which taints its next write.
  bool has_written_ = false;
  std::optional<Origin> scalar_origin_;  // Of the last uninitialised data that the scalar unit read.
  Where last_atomic_, last_vector_call_;
};

}  // namespace ascendc::checker
