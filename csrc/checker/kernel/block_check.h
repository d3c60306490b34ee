// Watches one block: takes each primitive apart into accesses and flows of junk, and passes them to the rules.
#pragma once

#include <optional>

#include "ascendc/core/block_observer.h"
#include "buffers.h"
#include "flags.h"
#include "float_types.h"
#include "launch_check.h"
#include "shadow_memory.h"
#include "ub_races.h"

namespace ascendc::checker {

class BlockCheck final : public lang::BlockObserver {
  using Call = lang::Call;
  using Extent = lang::Extent;
  using Lanes = lang::Lanes;
  using Operand = lang::Operand;
  using Place = lang::Place;
  using Use = lang::Use;

 public:
  BlockCheck(LaunchCheck& launch, const AscendcCore& core);

  void start(uint32_t version, bool synchronises_automatically, void (*escape)()) override;
  void finish(bool has_atomic_mode, bool counts_lanes) override;
  void map(const Call&, uint64_t count, const Operand* operands, uint32_t operand_count) override;
  void map(const Call&, const Lanes&, const Operand* operands, uint32_t operand_count) override;
  void reduce_groups(const Call&, const Lanes&, uint32_t group, const Operand& dst, const Operand& src) override;
  void permute(const Call&, const Place& dst, const Place& src, const lang::Permutation&) override;
  void copy(const Call&, pipe_t, Use, const Place& dst, const Extent&, const Place& src, const Extent&) override;
  void read(const Call&, pipe_t, const Place&, uint64_t bytes) override;
  void write(const Call&, pipe_t, const Place&, uint64_t bytes, const void* value) override;
  void spoil(const Call&, const Place&, uint64_t bytes) override;
  void expose(const Place&, uint64_t bytes) override;
  void workspace(const void* address) override;
  void flush_scalar_cache() override;
  void limit(const Call&, const char* field, int64_t value, uint64_t largest) override;
  void length(const Call&, uint64_t bytes, uint32_t unit) override;
  void sync(const Call&, lang::SyncStep, pipe_t from, pipe_t to, int event) override;
  void signal(uint64_t counter) override;
  void awaited(const Call&, uint64_t counter) override;
  void reserve(const Call&, uint32_t address, uint32_t count, uint64_t bytes_each) override;
  void on_buffer_event(const Call&, lang::BufferStep, pipe_t from, pipe_t to, uint32_t address) override;
  void scratch(const Call&, const Place&) override;

 private:
  // Runs a step for this call. If it finds an error, that is kept for the launch and the kernel is left.
  template <class Step>
  void attempt(const Call* call, Step step) {
    core_.checkpoint();
    launch_.block = party_.block;
    is_arithmetic_ = false;
    if (call != nullptr) enter(*call);
    try {
      return step();
    } catch (...) {
      if (!launch_.error) launch_.error = std::current_exception();
    }
    escape_();
  }

  void enter(const Call& call);

  // In block_access.cpp.
  void access_ub(pipe_t pipe, Use use, const Place& place, const Extent& extent);
  void access_ub(Use use, const Operand& operand, const Lanes& lanes);
  void access_ub(Use use, const Place& place, const uint32_t* offsets, uint32_t count, uint32_t bytes_each);
  Argument* access_gm(pipe_t pipe, Use use, const Place& place, const Extent& extent);
  void check_schema(Use use, Argument& argument, Span span);
  void check_overlap(uint64_t count, const Operand* operands, uint32_t operand_count);

  // In block_junk.cpp.
  void flow(uint32_t count, Column dst, const Column* sources, uint32_t source_count);
  void absorb(uint32_t begin, uint32_t end);
  void emit(uint32_t begin, uint32_t end);
  void copy_junk_in(const Argument* argument, uint32_t dst, const Place& src, uint64_t address, uint64_t bytes);
  void copy_junk_out(const Argument* argument, uint64_t dst, const Place& src, uint32_t address, uint32_t bytes);
  void check_scalars(const Argument* argument, uint64_t dst, const uint8_t* values, uint64_t bytes, const Place& type);
  void report_junk(const Argument& argument, uint64_t address, const Origin& origin);

  LaunchCheck& launch_;
  Reporter& reporter_;
  const AscendcCore& core_;
  void (*escape_)() = nullptr;
  Pipes pipes_;
  Party party_;
  Flags flags_;
  Buffers buffers_;
  UbRaces ub_races_;
  Junk junk_;
  FloatTypes float_types_;
  bool is_arithmetic_ = false;  // Whether the present primitive computes with its operands, or only moves them.

  Where where_;
  uint32_t serial_ = 0;
  std::optional<Origin> absorbed_;  // Junk that this call has read, and that its next write depends on.
  bool has_emitted_ = false;
  std::optional<Origin> scalar_junk_;  // The last that the scalar unit read.
  Where last_atomic_, last_vector_call_;
};

}  // namespace ascendc::checker
