// BlockCheck: one method for each kind of instruction. Each checks the accesses, sources first, and then follows
// uninitialised data from the sources to the target.
#include <string_view>

#include "block_check.h"
#include "poison.h"

namespace ascendc::checker {
namespace {

// The operand's lanes from `lane` on, in one repeat.
LaneRun lanes_from(const lang::Access& operand, uint32_t repeat, uint32_t lane) {
  const uint32_t bits = operand.place.element_bits, block_lanes = 8 * lang::kBlockBytes / bits;
  const uint32_t block =
      operand.place.address + repeat * operand.extent.pitch + lane / block_lanes * operand.block_stride;
  return {8 * block + lane % block_lanes * bits, bits};
}

// How many lanes are adjacent in memory in every one of the operands.
uint32_t run_lanes(const lang::Access* operands, uint32_t count) {
  uint32_t lanes = 128;
  for (const lang::Access* operand = operands; operand != operands + count; ++operand) {
    if (operand->block_stride == lang::kBlockBytes) continue;
    lanes = std::min(lanes, 8 * lang::kBlockBytes / operand->place.element_bits);
  }
  return lanes;
}

bool is_of_cube(const lang::Place& place) { return place.space != ASCENDC_UB && place.space != ASCENDC_GM; }

}  // namespace

void BlockCheck::on_instruction(const Instruction& instruction) {
  using lang::Operation;
  enter(instruction.call);
  const Operation operation = instruction.operation;
  is_arithmetic_ = operation == Operation::kMap || operation == Operation::kReduceGroups ||
                   (operation == Operation::kRead && instruction.pipe == PIPE_V);
  if (instruction.lanes != nullptr) last_vector_call_ = where_;
  const Access* const accesses = instruction.accesses;
  switch (operation) {
    case Operation::kMap:
      return check_map(instruction.lanes, accesses, instruction.access_count);
    case Operation::kReduceGroups:
      return check_reduce_groups(*instruction.lanes, instruction.group_lanes, accesses[0], accesses[1]);
    case Operation::kPermute:
      return check_permutation(*instruction.permutation, accesses[0], accesses[1]);
    case Operation::kCopy:
      if (is_of_cube(accesses[0].place) || is_of_cube(accesses[1].place)) return check_copy_as_matrix(instruction);
      return check_copy(instruction.pipe, accesses[0], accesses[1]);
    case Operation::kConvert:
    case Operation::kMultiply:
      return check_matrices(instruction);
    case Operation::kRead:
      return check_load(instruction.pipe, accesses[0]);
    case Operation::kWrite:
      return check_store(instruction.pipe, accesses[0], instruction.value);
    case Operation::kScratch:  // No engine uses the operand, so nothing has checked that it lies in UB.
      if (accesses[0].place.address + accesses[0].extent.bytes > ub_.bytes) return;
      return access_ub(instruction.pipe, accesses[0]);
    case Operation::kOpaque:
      return;
    case Operation::kSetFlag:
    case Operation::kWaitFlag:
    case Operation::kBarrier:
      return flags_.sync(where_, instruction);
  }
}

// Each run of lanes becomes one access, which covers all the repeats that have the same mask.
void BlockCheck::access_lanes(const Access& operand, const Lanes& lanes) {
  const auto access_repeats = [&](lang::Mask mask, uint32_t first_repeat, uint32_t repeats) {
    const uint32_t boundary = run_lanes(&operand, 1);
    if (operand.block_stride == 0 && lang::has_no_gaps(mask)) mask &= lang::first_lanes(boundary);
    Lanes{1, mask, mask}.for_each_run(boundary, [&](uint32_t, uint32_t first, uint32_t count) {
      const auto [bit, lane_bits] = lanes_from(operand, first_repeat, first);
      Access run{operand.use, operand.place, {(bit % 8 + count * lane_bits + 7) / 8, repeats, operand.extent.pitch}};
      run.place.address = bit / 8;
      access_ub(PIPE_V, run);
    });
  };
  if (lanes.repeats == 0) return;
  const uint32_t uniform_repeats = lanes.repeats - (lanes.last != lanes.mask);
  access_repeats(lanes.mask, 0, uniform_repeats);
  access_repeats(lanes.last, uniform_repeats, lanes.repeats - uniform_repeats);
}

// `lanes` is null in the count form, where each operand is a single run.
void BlockCheck::check_map(const Lanes* lanes, const Access* operands, uint32_t operand_count) {
  for (uint32_t index = operand_count; index-- > 0;) {
    lanes != nullptr ? access_lanes(operands[index], *lanes) : access_ub(PIPE_V, operands[index]);
  }
  const auto follow_run = [&](uint32_t repeat, uint32_t first, uint32_t count) {
    LaneRun runs[4];
    for (uint32_t index = 0; index < operand_count; ++index) runs[index] = lanes_from(operands[index], repeat, first);
    const LaneRun dst = runs[0];
    ub_.shadow.map(where_, count, dst, runs + 1, operand_count - 1);
    if (pending_origin_) shadow_write(dst.first_bit / 8, (dst.first_bit + count * dst.lane_bits) / 8);
    has_written_ = true;
  };
  if (lanes != nullptr) return lanes->for_each_run(run_lanes(operands, operand_count), follow_run);
  for (uint32_t index = 1; index < operand_count; ++index) check_overlap(operands[0], operands[index]);
  follow_run(0, 0, 8 * operands[0].extent.bytes / operands[0].place.element_bits);
}

void BlockCheck::check_reduce_groups(const Lanes& lanes, uint32_t group, const Access& dst, const Access& src) {
  access_lanes(src, lanes);
  const auto groups_of = [group](lang::Mask mask) {
    lang::Mask groups = 0;
    for (uint32_t first = 0; first < lang::end_of(mask); first += group) {
      if ((mask >> first & lang::first_lanes(group)) != 0) groups |= lang::Mask{1} << first / group;
    }
    return groups;
  };
  access_lanes(dst, Lanes{lanes.repeats, groups_of(lanes.mask), groups_of(lanes.last)});
  // A group may consist of several runs, so its result is written only when the next group begins.
  std::optional<uint32_t> pending;
  const uint32_t result_bytes = dst.place.element_bits / 8;
  lanes.for_each_run(std::min(group, run_lanes(&src, 1)), [&](uint32_t repeat, uint32_t first, uint32_t count) {
    const uint32_t result = lanes_from(dst, repeat, first / group).first_bit / 8;
    if (pending && *pending != result) shadow_write(*pending, *pending + result_bytes);
    pending = result;
    const uint32_t begin = lanes_from(src, repeat, first).first_bit / 8;
    shadow_read(begin, begin + count * src.place.element_bits / 8);
  });
  if (pending) shadow_write(*pending, *pending + result_bytes);
}

void BlockCheck::check_permutation(const lang::Permutation& permutation, const Access& dst, const Access& src) {
  const auto [runs, lanes, run_offsets, source_offsets] = permutation;
  const uint32_t to = dst.place.address, from = src.place.address;
  const uint32_t each = dst.place.element_bits / 8, count = runs * lanes;
  uint32_t lowest = ~0u, highest = 0, address_bits = 0;
  for (uint32_t index = 0; index < count; ++index) {
    const uint32_t address = from + source_offsets[index];
    lowest = std::min(lowest, address), highest = std::max(highest, address), address_bits |= address;
  }
  if (address_bits % each != 0 && src.place.misalignment == 0) {
    reporter_.report(Rule::kAlignment, where_, {}, [&] {
      return text("an offset into ", ub_.buffers.describe(from), " is no multiple of the element's ", each,
                  " bytes. Offsets count bytes, so multiply indices by that.");
    });
  }
  access_ub(src, source_offsets, count, each);
  access_ub(dst, run_offsets, runs, lanes * each);
  if (count == 0 || !ub_.shadow.first_uninitialised(lowest, highest + each)) {
    for (uint32_t run = 0; run < runs; ++run)
      ub_.shadow.mark_initialised(to + run_offsets[run], to + run_offsets[run] + lanes * each);
    return;
  }
  std::vector<std::pair<uint32_t, uint32_t>> moves(count);
  for (uint32_t index = 0; index < count; ++index) {
    moves[index] = {to + run_offsets[index / lanes] + index % lanes * each, from + source_offsets[index]};
  }
  ub_.shadow.move(where_, each, moves);
}

void BlockCheck::check_copy(pipe_t pipe, const Access& dst, const Access& src) {
  if (dst.extent.span() == 0) return;
  if (dst.use == Use::kAtomic) last_atomic_ = where_;
  const bool is_in = src.place.space == ASCENDC_GM, is_out = dst.place.space == ASCENDC_GM;
  // The GM side goes first, because an overrun there is the cause of whatever else is wrong with the copy.
  const Argument* const argument = is_in ? access_gm(pipe, src) : is_out ? access_gm(pipe, dst) : nullptr;
  if (!is_in) access_ub(pipe, src);
  if (!is_out) access_ub(pipe, dst);
  const uint64_t bytes = dst.extent.bytes;
  for (uint64_t burst = 0; burst < dst.extent.count; ++burst) {
    const uint64_t target = dst.place.address + burst * dst.extent.pitch;
    const uint64_t source = src.place.address + burst * src.extent.pitch;
    if (is_in) {
      ub_.float_types.copy_in(argument, target, target + bytes);
      shadow_copy_in(argument, target, src.place, source, bytes);
    } else if (is_out) {
      ub_.float_types.copy_out(where_, argument, source, source + bytes);
      shadow_copy_out(argument, target, src.place, source, bytes);
    } else {
      ub_.float_types.copy_within(target, source, bytes);
      const LaneRun run{static_cast<uint32_t>(8 * source), 8};
      ub_.shadow.map(where_, bytes, {static_cast<uint32_t>(8 * target), 8}, &run, 1);
    }
  }
}

void BlockCheck::check_load(pipe_t pipe, const Access& source) {
  const Place& place = source.place;
  const uint64_t bytes = source.extent.bytes;
  if (place.space == ASCENDC_GM) {
    const Argument* const argument = access_gm(pipe, source);
    const void* const value = reinterpret_cast<const void*>(place.address);
    if (pipe == PIPE_S) ub_.float_types.load_scalar(place, value);
    const bool is_uninitialised = argument != nullptr && argument->may_hold_poison() &&
                                  bytes * 8 == place.element_bits && resembles_poison(value, bytes, place.is_float);
    if (is_uninitialised) scalar_origin_ = Origin{where_, 0, Origin::Kind::kFromGm};
    return;
  }
  access_ub(pipe, source);
  if (pipe == PIPE_S && bytes != 0) ub_.float_types.load_scalar(place, ub_.start + place.address);
  shadow_read(place.address, place.address + bytes);
  if (pipe != PIPE_S || !pending_origin_) return;
  scalar_origin_ = pending_origin_;
  ub_.shadow.poison(place.address, place.address + bytes);
}

void BlockCheck::check_store(pipe_t pipe, const Access& target, const void* value) {
  const Place& place = target.place;
  if (place.space != ASCENDC_GM) {
    access_ub(pipe, target);
    return shadow_write(place.address, place.address + target.extent.bytes);
  }
  const Argument* const argument = access_gm(pipe, target);
  if (value == nullptr) return;
  check_scalars(argument, place.address, static_cast<const uint8_t*>(value), target.extent.bytes, place);
  ub_.float_types.store_scalar(where_, argument, place, value);
}

}  // namespace ascendc::checker
