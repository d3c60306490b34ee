#include "block_check.h"

#include "settings.h"

namespace ascendc::checker {
namespace {

uint32_t offset_of(const lang::Operand& operand, uint32_t repeat, uint32_t lane) {
  const uint32_t block_lanes = 8 * lang::kBlockBytes / operand.place.element_bits;
  return repeat * operand.repeat_stride + lane / block_lanes * operand.block_stride;
}

Column column_of(const lang::Operand& operand, uint32_t repeat, uint32_t lane) {
  const uint32_t bits = operand.place.element_bits;
  const uint32_t start = operand.place.address + offset_of(operand, repeat, lane);
  return {8 * start + lane % (8 * lang::kBlockBytes / bits) * bits, bits};
}

// How many lanes lie side by side in every one of the operands.
uint32_t run_lanes(const lang::Operand* operands, uint32_t count) {
  uint32_t lanes = 128;
  for (const lang::Operand* it = operands; it != operands + count; ++it) {
    if (it->block_stride != lang::kBlockBytes) lanes = std::min(lanes, 8 * lang::kBlockBytes / it->place.element_bits);
  }
  return lanes;
}

}  // namespace

BlockCheck::BlockCheck(LaunchCheck& launch, const AscendcCore& core)
    : launch_(launch),
      reporter_(launch.reporter),
      core_(core),
      party_{core.block_index, &pipes_},
      flags_(reporter_, pipes_),
      buffers_(reporter_, pipes_, core.memory[ASCENDC_UB].bytes),
      ub_races_(reporter_, pipes_, buffers_),
      junk_(core.memory[ASCENDC_UB].start, core.memory[ASCENDC_UB].bytes),
      float_types_(reporter_, launch.arguments) {}

void BlockCheck::enter(const Call& call) {
  if (call.serial == serial_) return;
  where_ = {call.name, call.site.file, call.site.line};
  serial_ = call.serial;
  absorbed_.reset();
}

void BlockCheck::start(uint32_t version, bool synchronises_automatically, void (*escape)()) {
  escape_ = escape;
  pipes_.is_automatic = synchronises_automatically && !launch_.is_strict;
  attempt(nullptr, [&] {
    if (version == lang::kWatcherVersion) return;
    runtime::fail(ASCENDC_ERROR, "Kernel ", launch_.node.name,
                  " was built for another version of the checker. Build it again, or run it unchecked.");
  });
}

void BlockCheck::finish(bool has_atomic_mode, bool counts_lanes) {
  attempt(nullptr, [&] {
    flags_.finish();
    const auto left_on = [&](const Where& last_use, const char* message) {
      if (last_use.file != nullptr) reporter_.report(Rule::kModeLeftOn, last_use, {}, [&] { return message; });
    };
    if (has_atomic_mode) left_on(last_atomic_, "the kernel ends with its copies still atomic. Call SetAtomicNone.");
    if (counts_lanes) left_on(last_vector_call_, "the kernel ends in counter mode. Call SetMaskNorm and ResetMask.");
  });
}

void BlockCheck::map(const Call& call, uint64_t count, const Operand* operands, uint32_t operand_count) {
  attempt(&call, [&] {
    is_arithmetic_ = true;
    Column columns[4];
    for (uint32_t index = operand_count; index-- > 0;) {
      const Place& place = operands[index].place;
      access_ub(PIPE_V, index == 0 ? Use::kWrite : Use::kRead, place, {count * place.element_bits / 8});
      columns[index] = column_of(operands[index], 0, 0);
    }
    check_overlap(count, operands, operand_count);
    flow(count, columns[0], columns + 1, operand_count - 1);
  });
}

void BlockCheck::map(const Call& call, const Lanes& lanes, const Operand* operands, uint32_t operand_count) {
  attempt(&call, [&] {
    is_arithmetic_ = true;
    last_vector_call_ = where_;
    for (uint32_t index = operand_count; index-- > 0;) {
      access_ub(index == 0 ? Use::kWrite : Use::kRead, operands[index], lanes);
    }
    lanes.for_each_run(run_lanes(operands, operand_count), [&](uint32_t repeat, uint32_t first, uint32_t count) {
      Column columns[4];
      for (uint32_t index = 0; index < operand_count; ++index)
        columns[index] = column_of(operands[index], repeat, first);
      flow(count, columns[0], columns + 1, operand_count - 1);
    });
  });
}

void BlockCheck::reduce_groups(const Call& call, const Lanes& lanes, uint32_t group, const Operand& dst,
                               const Operand& src) {
  attempt(&call, [&] {
    is_arithmetic_ = true;
    last_vector_call_ = where_;
    access_ub(Use::kRead, src, lanes);
    const auto groups_of = [group](lang::Mask mask) {
      lang::Mask groups = 0;
      for (uint32_t first = 0; first < lang::end_of(mask); first += group) {
        if ((mask >> first & lang::first_lanes(group)) != 0) groups |= lang::Mask{1} << first / group;
      }
      return groups;
    };
    access_ub(Use::kWrite, dst, Lanes{lanes.repeats, groups_of(lanes.mask), groups_of(lanes.last)});
    // A group may be several runs, so its result is written once the next group begins.
    std::optional<uint32_t> pending;
    const uint32_t result_bytes = dst.place.element_bits / 8;
    lanes.for_each_run(std::min(group, run_lanes(&src, 1)), [&](uint32_t repeat, uint32_t first, uint32_t count) {
      const uint32_t result = column_of(dst, repeat, first / group).first_bit / 8;
      if (pending && *pending != result) emit(*pending, *pending + result_bytes);
      pending = result;
      const uint32_t begin = column_of(src, repeat, first).first_bit / 8;
      absorb(begin, begin + count * src.place.element_bits / 8);
    });
    if (pending) emit(*pending, *pending + result_bytes);
  });
}

void BlockCheck::permute(const Call& call, const Place& dst, const Place& src, const lang::Permutation& permutation) {
  attempt(&call, [&] {
    const auto [runs, lanes, run_offsets, source_offsets] = permutation;
    const uint32_t each = dst.element_bits / 8, count = runs * lanes;
    uint32_t lowest = ~0u, highest = 0, misaligned = 0;
    for (uint32_t index = 0; index < count; ++index) {
      const uint32_t address = src.address + source_offsets[index];
      lowest = std::min(lowest, address), highest = std::max(highest, address), misaligned |= address;
    }
    if (misaligned % each != 0 && src.misalignment == 0) {
      reporter_.report(Rule::kAlignment, where_, {}, [&] {
        return text("an offset into ", buffers_.describe(src.address), " is no multiple of the element's ", each,
                    " bytes. Offsets count bytes, so multiply indices by that.");
      });
    }
    access_ub(Use::kRead, src, source_offsets, count, each);
    access_ub(Use::kWrite, dst, run_offsets, runs, lanes * each);
    if (count == 0 || junk_.is_clean(lowest, highest + each)) {
      for (uint32_t run = 0; run < runs; ++run) {
        junk_.clean(dst.address + run_offsets[run], dst.address + run_offsets[run] + lanes * each);
      }
      return;
    }
    std::vector<std::pair<uint32_t, uint32_t>> moves(count);
    for (uint32_t index = 0; index < count; ++index) {
      moves[index] = {dst.address + run_offsets[index / lanes] + index % lanes * each,
                      src.address + source_offsets[index]};
    }
    junk_.move(where_, each, moves);
  });
}

void BlockCheck::copy(const Call& call, pipe_t pipe, Use use, const Place& dst, const Extent& to, const Place& src,
                      const Extent& from) {
  attempt(&call, [&] {
    if (to.span() == 0) return;
    if (use == Use::kAtomic) last_atomic_ = where_;
    const bool is_in = src.space == lang::Space::kGm, is_out = dst.space == lang::Space::kGm;
    // Bounds come first, since they are the cause of whatever else is wrong with an overrun.
    const Argument* const argument = is_in    ? access_gm(pipe, Use::kRead, src, from)
                                     : is_out ? access_gm(pipe, use, dst, to)
                                              : nullptr;
    if (!is_in) access_ub(pipe, Use::kRead, src, from);
    if (!is_out) access_ub(pipe, Use::kWrite, dst, to);
    for (uint64_t burst = 0; burst < to.count; ++burst) {
      const uint64_t target = dst.address + burst * to.pitch, source = src.address + burst * from.pitch;
      if (is_in) {
        float_types_.copy_in(argument, target, target + to.bytes);
        copy_junk_in(argument, target, src, source, to.bytes);
      } else if (is_out) {
        float_types_.copy_out(where_, argument, source, source + to.bytes);
        copy_junk_out(argument, target, src, source, to.bytes);
      } else {
        float_types_.copy_within(target, source, to.bytes);
        const Column column{static_cast<uint32_t>(8 * source), 8};
        junk_.map(where_, to.bytes, {static_cast<uint32_t>(8 * target), 8}, &column, 1);
      }
    }
  });
}

void BlockCheck::read(const Call& call, pipe_t pipe, const Place& place, uint64_t bytes) {
  attempt(&call, [&] {
    if (place.space == lang::Space::kGm) {
      const Argument* const argument = access_gm(pipe, Use::kRead, place, {bytes});
      if (pipe == PIPE_S) float_types_.load_scalar(place, reinterpret_cast<const void*>(place.address));
      const bool is_junk = argument != nullptr && argument->may_hold_poison() && bytes * 8 == place.element_bits &&
                           resembles_poison(reinterpret_cast<const void*>(place.address), bytes, place.is_float);
      if (is_junk) scalar_junk_ = Origin{where_, 0, Origin::Kind::kFromGm};
      return;
    }
    is_arithmetic_ = pipe == PIPE_V;
    access_ub(pipe, Use::kRead, place, {bytes});
    if (pipe == PIPE_S && bytes != 0) float_types_.load_scalar(place, core_.memory[ASCENDC_UB].start + place.address);
    absorb(place.address, place.address + bytes);
    if (pipe != PIPE_S || !absorbed_) return;
    scalar_junk_ = absorbed_;
    junk_.poison(place.address, place.address + bytes);
  });
}

void BlockCheck::write(const Call& call, pipe_t pipe, const Place& place, uint64_t bytes, const void* value) {
  attempt(&call, [&] {
    if (place.space == lang::Space::kUb) {
      access_ub(pipe, Use::kWrite, place, {bytes});
      return emit(place.address, place.address + bytes);
    }
    const Argument* const argument = access_gm(pipe, Use::kWrite, place, {bytes});
    if (value == nullptr) return;
    check_scalars(argument, place.address, static_cast<const uint8_t*>(value), bytes, place);
    float_types_.store_scalar(where_, argument, place, value);
  });
}

void BlockCheck::spoil(const Call& call, const Place& place, uint64_t bytes) {
  attempt(&call, [&] {
    junk_.spoil(place.address, place.address + bytes,
                {where_, static_cast<uint32_t>(place.address), Origin::Kind::kPadding});
    junk_.poison(place.address, place.address + bytes);
  });
}

void BlockCheck::scratch(const Call& call, const Place& place) {
  if (place.address + lang::kBlockBytes > core_.memory[ASCENDC_UB].bytes) return;
  attempt(&call, [&] { access_ub(PIPE_V, Use::kWrite, place, {lang::kBlockBytes}); });
}

void BlockCheck::expose(const Place& place, uint64_t bytes) {
  if (place.space == lang::Space::kGm || place.address >= core_.memory[ASCENDC_UB].bytes) return;
  const uint32_t end = std::min<uint64_t>(place.address + bytes, core_.memory[ASCENDC_UB].bytes);
  junk_.clean(place.address, end);
  float_types_.overwrite(place.address, end);
}

void BlockCheck::workspace(const void* address) {
  attempt(nullptr, [&] { launch_.arguments.note_workspace(address); });
}

void BlockCheck::flush_scalar_cache() {
  attempt(nullptr, [&] { launch_.gm_races.flush_scalar_cache(party_); });
}

void BlockCheck::limit(const Call& call, const char* field, int64_t value, uint64_t largest) {
  attempt(&call, [&] {
    reporter_.report(Rule::kFieldRange, where_, {}, [&] {
      return text(field, " is ", value, ", but the instruction holds only 0 to ", largest,
                  ", and the chip would silently cut it short. Split the call into several.");
    });
  });
}

void BlockCheck::length(const Call& call, uint64_t bytes, uint32_t unit) {
  if (bytes % unit == 0) return;
  attempt(&call, [&] {
    const bool is_copy = unit == lang::kBlockBytes;
    reporter_.report(is_copy ? Rule::kCopyLength : Rule::kCompareLength, where_, {}, [&] {
      return text("the count makes ", bytes, " bytes, which is not a multiple of ", unit,
                  is_copy ? text(", so the last ", bytes % unit, " would not be copied. Use DataCopyPad.")
                          : ", so the last bits may be wrong. Round the count up.");
    });
  });
}

void BlockCheck::sync(const Call& call, lang::SyncStep step, pipe_t from, pipe_t to, int event) {
  attempt(&call, [&] { flags_.sync(where_, step, from, to, event); });
}

void BlockCheck::signal(uint64_t counter) {
  attempt(nullptr, [&] { launch_.gm_races.signal(party_, counter); });
}

void BlockCheck::awaited(const Call& call, uint64_t counter) {
  attempt(&call, [&] {
    launch_.gm_races.awaited(party_, counter);
    const AscendcChip& chip = *runtime::settings().chip;
    if (core_.block_count <= chip.vector_cores) return;
    reporter_.report(Rule::kTooManyBlocks, where_, {}, [&] {
      return text(core_.block_count, " blocks wait for each other, but an ", chip.name, " runs only ",
                  chip.vector_cores, " at once, so it would hang. Launch at most one block per core.");
    });
  });
}

void BlockCheck::reserve(const Call& call, uint32_t address, uint32_t count, uint64_t bytes_each) {
  attempt(&call, [&] {
    buffers_.reserve(where_, address, count, bytes_each);
    junk_.reserve(address + count * bytes_each);
  });
}

void BlockCheck::on_buffer_event(const Call& call, lang::BufferStep step, pipe_t from, pipe_t to, uint32_t address) {
  attempt(&call, [&] {
    buffers_.on_buffer_event(where_, step, from, to, address);
    if (step != lang::BufferStep::kAllocate) return;
    junk_.outdate(address, address + buffers_.bytes_at(address), {where_, address, Origin::Kind::kLeftover});
  });
}

}  // namespace ascendc::checker
