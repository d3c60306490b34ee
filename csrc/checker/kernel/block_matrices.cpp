// BlockCheck: the accesses of instructions that work on matrices, which may be in any memory and any layout.
#include "block_check.h"

namespace ascendc::checker {

// A copy into or out of one of the cube unit's memories is a matrix with one row for each burst.
void BlockCheck::check_copy_as_matrix(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const uint32_t size = dst.place.element_bits / 8;
  const bool has_whole_elements = size != 0 && (dst.extent.bytes | dst.extent.pitch | src.extent.pitch) % size == 0;
  const uint32_t each = has_whole_elements ? size : 1;
  const auto as_matrix = [&](const Access& access) {
    const lang::Extent& extent = access.extent;
    MatrixAccess matrix{access.use, access.place,
                        lang::row_major(extent.count, extent.bytes / each, extent.pitch / each)};
    matrix.place.element_bits = 8 * each;
    return matrix;
  };
  const MatrixAccess matrices[] = {as_matrix(dst), as_matrix(src)};
  Instruction converted = instruction;
  converted.operation = lang::Operation::kConvert;
  converted.matrices = matrices, converted.matrix_count = 2;
  check_matrices(converted);
}

void BlockCheck::check_matrices(const Instruction& instruction) {
  const MatrixAccess* const matrices = instruction.matrices;
  const MatrixAccess& target = matrices[0];
  if (target.layout.is_empty()) return;
  const pipe_t pipe = instruction.pipe;
  const bool is_product = instruction.operation == lang::Operation::kMultiply;
  if (target.use == Use::kAtomic && pipe != PIPE_M) last_atomic_ = where_;

  // An overrun of GM comes first, because it is the cause of whatever else is wrong.
  arguments_.assign(instruction.matrix_count, nullptr);
  has_loaded_operands_ |= target.place.space == ASCENDC_L0A || target.place.space == ASCENDC_L0B;
  for (uint32_t index = 0; index < instruction.matrix_count; ++index) {
    if (!matrices[index].layout.is_empty()) arguments_[index] = check_extent(instruction, matrices[index]);
  }
  const MatrixAccess& tile = matrices[is_product ? 0 : instruction.matrix_count - 1];
  const bool has_unit_flag = instruction.unit_flag != 0 && tile.place.space == ASCENDC_L0C;
  if (has_unit_flag) unit_flags_.synchronise(where_, pipe, instruction.unit_flag, tile, memory(ASCENDC_L0C).buffers);

  for (uint32_t index = instruction.matrix_count; index-- > 0;) access_matrix(instruction, index);
  if (has_unit_flag) pipes_.release(pipe);
  // On the chip, a cube core's Matmul object ends in Fixpipe, so a flag on that pipe follows its results.
  if (pipe == PIPE_M && clock_.core.is_cube() && target.place.space == ASCENDC_GM)
    pipes_.acquire(PIPE_FIX, pipes_.release(PIPE_M));
  follow_float_types(instruction);
  follow_uninitialised(instruction);
}

// Checks that a matrix stays in its tensor or its buffer. Returns its argument if it is in GM.
Argument* BlockCheck::check_extent(const Instruction& instruction, const MatrixAccess& matrix) {
  const Place& place = matrix.place;
  const uint64_t span = matrix.layout.span(place.element_bits);
  if (place.space == ASCENDC_GM) return launch_.arguments.check_bounds(where_, {matrix.use, place, {span}});
  Buffers& buffers = memory(place.space).buffers;
  // A later part of an instruction may start anywhere, and so may a part of the sums that a Matmul object keeps.
  const bool moves_sums = instruction.pipe == PIPE_M && instruction.operation == lang::Operation::kConvert;
  if (instruction.cost != lang::CostClass::kIncluded && !moves_sums) buffers.check_fractal_alignment(where_, place);
  // A kernel may multiply nothing at all, of any size, only to be launched on cube cores. The result is uninitialised.
  const bool is_mmad =
      instruction.operation == lang::Operation::kMultiply && instruction.matrices[1].place.space == ASCENDC_L0A;
  if (is_mmad && !has_loaded_operands_) return nullptr;
  buffers.check(where_, instruction.pipe, matrix.use, place, place.address, place.address + span);
  return nullptr;
}

void BlockCheck::access_matrix(const Instruction& instruction, uint32_t index) {
  const MatrixAccess& matrix = instruction.matrices[index];
  if (matrix.layout.is_empty()) return;
  if (matrix.place.space == ASCENDC_GM) {
    Argument* const argument = arguments_[index];
    if (argument == nullptr) return;
    if (needs_runs(matrix.use, *argument)) {
      for_each_run(matrix, [&](uint64_t begin, uint64_t end) {
        access_gm(instruction.pipe, matrix.use, *argument, begin, end);
      });
    }
    (matrix.use == Use::kRead ? argument->is_read : argument->is_written) = true;
    return;
  }
  // The cube unit overlaps its instructions, and only a large product is sure to stay ahead of the next.
  constexpr uint32_t kLeastFractals = 10;
  const auto fractals = [](const lang::Axis& axis) { return (axis.count + 15) / lang::kFractalRows; };
  const bool is_small = matrix.place.space == ASCENDC_L0C && instruction.pipe == PIPE_M && clock_.core.is_cube() &&
                        fractals(matrix.layout.rows) * fractals(matrix.layout.columns) < kLeastFractals;
  const bool is_fill = instruction.matrix_count == 1 && instruction.cost != lang::CostClass::kIncluded;
  const Writer writer = is_small ? Writer::kSmallProduct : is_fill ? Writer::kFill : Writer::kOther;
  LocalRaces& races = memory(matrix.place.space).races;
  for_each_run(matrix, [&](uint32_t begin, uint32_t end) {
    races.access(where_, serial_, instruction.pipe, matrix.use, begin, end, writer);
  });
}

// A matrix has one type, so its first element stands for all.
void BlockCheck::follow_float_types(const Instruction& instruction) {
  const auto content_of = [&](uint32_t index) {
    const Place& place = instruction.matrices[index].place;
    if (instruction.matrices[index].layout.is_empty()) return FloatTypes::Content{};
    return place.space == ASCENDC_GM ? FloatTypes::content_of(arguments_[index])
                                     : memory(place.space).float_types.content_at(place.address);
  };
  const MatrixAccess& target = instruction.matrices[0];
  FloatTypes::Content content = FloatTypes::result_in(target.place);
  if (instruction.operation == lang::Operation::kMultiply) {
    for (uint32_t index : {1, 2})
      ub_.float_types.check_operand(where_, instruction.matrices[index].place, content_of(index));
  } else if (instruction.matrix_count == 1) {
    content = {};
  } else if (const Place& source = instruction.matrices[1].place;
             source.space != ASCENDC_L0C && source.element_bits == target.place.element_bits) {
    content = content_of(1);
  }
  if (target.place.space != ASCENDC_GM) {
    FloatTypes& types = memory(target.place.space).float_types;
    for_each_run(target, [&](uint32_t begin, uint32_t end) { types.replace(begin, end, content); });
  } else if (content.type != 0 && content.source == nullptr) {
    ub_.float_types.check_result(where_, arguments_[0], content.type);
  }
}

}  // namespace ascendc::checker
