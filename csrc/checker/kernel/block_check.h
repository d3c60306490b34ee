// The checker's observer of one core of a block. It breaks each instruction down into accesses to ranges of bytes and
// into flows of uninitialised data, and passes those to the classes that hold the rules.
#pragma once

#include <optional>

#include "ascendc/block_observer.h"
#include "flags.h"
#include "memory_check.h"
#include "unit_flags.h"

namespace ascendc::checker {

class BlockCheck final : public lang::BlockObserver {
  using Access = lang::Access;
  using Call = lang::Call;
  using Instruction = lang::Instruction;
  using Lanes = lang::Lanes;
  using MatrixAccess = lang::MatrixAccess;
  using Place = lang::Place;
  using Use = lang::Use;

 public:
  BlockCheck(LaunchCheck& launch, const AscendcCore& core) : launch_(launch), core_(core) {
    launch.is_mixed = clock_.is_mixed;
  }

  void start(bool synchronises_automatically, void (*escape)()) override;
  void finish(bool has_atomic_mode, bool counts_lanes) override;
  void on_instruction(const Instruction&) override;
  void on_reserve(const Call&, AscendcSpace, uint32_t address, uint32_t count, uint64_t bytes_each) override;
  void on_buffer_event(const Call&, lang::BufferStep, pipe_t from, pipe_t to, AscendcSpace, uint32_t address) override;
  void on_signal(const Call&, const lang::Counter& counter, pipe_t) override;
  void on_awaited(const Call&, const lang::Counter& counter, uint64_t value) override;
  void on_scalar_cache_flush() override { launch_.gm_races.flush_scalar_cache(clock_); }
  void on_undefined_padding(const Call&, const Place&, uint64_t bytes) override;
  void on_raw_pointer(const Place&, uint64_t bytes) override;
  void on_workspace(const void* address) override { launch_.arguments.note_workspace(address); }
  void on_matmul_registration(const Call&, const void* workspace) override;
  void on_field_overflow(const Call&, const char* field, int64_t value, uint64_t largest) override;
  void on_partial_unit(const Call&, uint64_t bytes, uint32_t unit) override;
  void on_unused_division(const Call&, bool is_by_zero) override;

 private:
  // A part of a matrix that is uninitialised.
  struct Taint {
    MatrixPart part;
    Origin origin;
  };

  // Makes this core and this call the ones that a report names.
  void enter(const Call& call);
  MemoryCheck& memory(AscendcSpace space);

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
  void access_gm(pipe_t pipe, Use use, Argument& argument, uint64_t begin, uint64_t end);
  static bool needs_runs(Use use, const Argument& argument);
  void check_schema(Use use, Argument& argument, Span span);
  void check_overlap(const Access& target, const Access& source);

  // In block_data_flow.cpp.
  void shadow_read(uint32_t begin, uint32_t end);
  void shadow_write(uint32_t begin, uint32_t end);
  void shadow_copy_in(const Argument* argument, uint32_t dst, const Place& src, uint64_t address, uint64_t bytes);
  void shadow_copy_out(const Argument* argument, uint64_t dst, const Place& src, uint32_t address, uint32_t bytes);
  void check_scalars(const Argument* argument, uint64_t dst, const uint8_t* values, uint64_t bytes, const Place& type);
  void report_uninitialised(const Argument& argument, uint64_t address, const Origin& origin);

  // In block_matrices.cpp.
  void check_copy_as_matrix(const Instruction& instruction);
  void check_matrices(const Instruction& instruction);
  Argument* check_extent(const Instruction& instruction, const MatrixAccess& matrix);
  void access_matrix(const Instruction& instruction, uint32_t index);
  void follow_float_types(const Instruction& instruction);

  // In block_matrix_flow.cpp.
  void find_uninitialised(const MatrixAccess& source, const Argument* argument);
  void follow_uninitialised(const Instruction& instruction);
  void write_tainted_to_gm(const MatrixAccess& target, const Argument* argument);
  void poison_results();

  LaunchCheck& launch_;
  Reporter& reporter_ = launch_.reporter;
  const AscendcCore& core_;
  Pipes pipes_{core_.kind};
  CoreClock clock_{core_, pipes_};
  Flags flags_{reporter_, pipes_};
  UnitFlags unit_flags_{reporter_, pipes_};
  MemoryCheck ub_{launch_, pipes_, ASCENDC_UB, core_.memory[ASCENDC_UB]};
  std::unique_ptr<MemoryCheck> cube_memories_[ASCENDC_LOCAL_SPACES];  // By space. Each is made at its first use.
  bool is_arithmetic_ = false;  // Whether the current instruction computes with its operands, or only moves them.

  Where where_;  // The current call.
  uint32_t serial_ = 0;
  std::optional<Origin> pending_origin_;  // Set if this call has read uninitialised data, which taints its next write.
  bool has_written_ = false;
  std::optional<Origin> scalar_origin_;  // Of the last uninitialised data that the scalar unit read.
  Where last_atomic_, last_vector_call_, registration_;
  bool has_loaded_operands_ = false;  // Into L0A or L0B.

  std::vector<Argument*> arguments_;  // For each matrix of the current instruction. Null unless it is in a tensor.
  std::vector<Taint> tainted_;        // The parts of its target that become uninitialised.
  std::vector<Span> to_poison_;       // Those parts, if the target is a workspace.
};

}  // namespace ascendc::checker
