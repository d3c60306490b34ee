// BlockCheck: the events other than instructions.
#include "block_check.h"

#include <cstring>

#include "settings.h"

namespace ascendc::checker {

void BlockCheck::enter(const Call& call) {
  launch_.block = clock_.block;
  if (call.serial == serial_) return;
  // GatherMask hands its count to the scalar unit, which therefore has waited for it before the next call.
  if (pipes_.is_automatic && where_.name != nullptr && std::strcmp(where_.name, "GatherMask") == 0) {
    pipes_.acquire(PIPE_S, pipes_.release(PIPE_V));
  }
  where_ = {call.name, call.site.file, call.site.line};
  serial_ = call.serial;
  pending_origin_.reset();
}

void BlockCheck::start(bool synchronises_automatically, void (*)()) {
  pipes_.is_automatic = synchronises_automatically && !launch_.is_strict;
}

void BlockCheck::finish(bool has_atomic_mode, bool counts_lanes) {
  launch_.block = clock_.block;
  flags_.finish();
  const auto left_on = [&](const Where& last_use, const char* message) {
    if (last_use.file != nullptr) reporter_.report(Rule::kModeLeftOn, last_use, {}, [&] { return message; });
  };
  if (has_atomic_mode) left_on(last_atomic_, "the kernel ends with its copies still atomic. Call SetAtomicNone.");
  if (counts_lanes) left_on(last_vector_call_, "the kernel ends in counter mode. Call SetMaskNorm and ResetMask.");
}

void BlockCheck::on_reserve(const Call& call, AscendcSpace, uint32_t address, uint32_t count, uint64_t bytes_each) {
  enter(call);
  buffers_.reserve(where_, address, count, bytes_each);
  shadow_.reserve(std::min<uint64_t>(address + count * bytes_each, ub_.bytes));
}

void BlockCheck::on_buffer_event(const Call& call, lang::BufferStep step, pipe_t from, pipe_t to, AscendcSpace,
                                 uint32_t address) {
  enter(call);
  const uint32_t bytes = buffers_.on_buffer_event(where_, step, from, to, address);
  if (step != lang::BufferStep::kAllocate || address >= ub_.bytes) return;
  shadow_.mark_leftover(address, std::min(address + bytes, ub_.bytes), {where_, address, Origin::Kind::kLeftover});
}

void BlockCheck::on_awaited(const Call& call, const lang::Counter& counter, uint64_t) {
  enter(call);
  launch_.gm_races.awaited(clock_, counter.packed());
  const AscendcChip& chip = *runtime::settings().chip;
  const uint32_t cores = chip.cores[core_.kind].count;
  if (core_.block_count <= cores) return;
  reporter_.report(Rule::kTooManyBlocks, where_, {}, [&] {
    return text(core_.block_count, " blocks wait for each other, but an ", chip.name, " runs only ", cores,
                " at once, so it would hang. Launch at most one block per core.");
  });
}

void BlockCheck::on_undefined_padding(const Call& call, const Place& place, uint64_t bytes) {
  enter(call);
  const uint32_t begin = place.address, end = begin + bytes;
  shadow_.mark_uninitialised(begin, end, {where_, begin, Origin::Kind::kPadding});
  shadow_.poison(begin, end);
}

// The kernel may write anything through the pointer, so the checker assumes that it initialises all these bytes.
void BlockCheck::on_raw_pointer(const Place& place, uint64_t bytes) {
  if (place.space == ASCENDC_GM || place.address >= ub_.bytes) return;
  const uint32_t end = std::min<uint64_t>(place.address + bytes, ub_.bytes);
  shadow_.mark_initialised(place.address, end);
  float_types_.overwrite(place.address, end);
}

void BlockCheck::on_field_overflow(const Call& call, const char* field, int64_t value, uint64_t largest) {
  enter(call);
  reporter_.report(Rule::kFieldRange, where_, {}, [&] {
    return text(field, " is ", value, ", but the instruction holds only 0 to ", largest,
                ", and the chip would silently cut it short. Split the call into several.");
  });
}

void BlockCheck::on_partial_unit(const Call& call, uint64_t bytes, uint32_t unit) {
  enter(call);
  const bool is_copy = unit == lang::kBlockBytes;
  reporter_.report(is_copy ? Rule::kCopyLength : Rule::kCompareLength, where_, {}, [&] {
    return text("the count makes ", bytes, " bytes, which is not a multiple of ", unit,
                is_copy ? text(", so the last ", bytes % unit, " would not be copied. Use DataCopyPad.")
                        : ", so the last bits may be wrong. Round the count up.");
  });
}

void BlockCheck::on_unused_division(const Call& call, bool is_by_zero) {
  enter(call);
  reporter_.report(Rule::kUnusedDivision, where_, {}, [&] {
    return text(
        is_by_zero ? "an integer is divided by zero" : "the lowest integer is divided by -1",
        ", though this block does not use the result. Test the divisor first, or return early on an idle core.");
  });
}

}  // namespace ascendc::checker
