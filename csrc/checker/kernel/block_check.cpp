// BlockCheck: the events other than instructions.
#include "block_check.h"

#include <cstring>

namespace ascendc::checker {

void BlockCheck::enter(const Call& call) {
  launch_.core = clock_.core;
  if (!to_poison_.empty()) poison_results();
  if (call.serial == serial_) return;
  // GatherMask hands its count to the scalar unit, which therefore has waited for it before the next call.
  if (pipes_.is_automatic && where_.name != nullptr && std::strcmp(where_.name, "GatherMask") == 0) {
    pipes_.acquire(PIPE_S, pipes_.release(PIPE_V));
  }
  where_ = {call.name, call.site.file, call.site.line};
  serial_ = call.serial;
  pending_origin_.reset();
}

MemoryCheck& BlockCheck::memory(AscendcSpace space) {
  if (space == ASCENDC_UB) return ub_;
  std::unique_ptr<MemoryCheck>& found = cube_memories_[space];
  if (!found) found = std::make_unique<MemoryCheck>(launch_, pipes_, space, core_.memory[space]);
  return *found;
}

void BlockCheck::start(bool synchronises_automatically, void (*)()) {
  pipes_.is_automatic = synchronises_automatically && !launch_.is_strict;
}

void BlockCheck::finish(bool has_atomic_mode, bool counts_lanes) {
  launch_.core = clock_.core;
  poison_results();
  flags_.finish();
  unit_flags_.finish();
  if (launch_.is_mixed) launch_.registrations.finish(reporter_, clock_.core, registration_);
  const auto left_on = [&](const Where& last_use, const char* message) {
    if (last_use.file != nullptr) reporter_.report(Rule::kModeLeftOn, last_use, {}, [&] { return message; });
  };
  if (has_atomic_mode) left_on(last_atomic_, "the kernel ends with its copies still atomic. Call SetAtomicNone.");
  if (counts_lanes) left_on(last_vector_call_, "the kernel ends in counter mode. Call SetMaskNorm and ResetMask.");
}

void BlockCheck::on_reserve(const Call& call, AscendcSpace space, uint32_t address, uint32_t count,
                            uint64_t bytes_each) {
  enter(call);
  memory(space).buffers.reserve(where_, address, count, bytes_each);
  // Only in UB can a kernel read values that the shadow does not follow.
  if (space == ASCENDC_UB) ub_.shadow.reserve(std::min<uint64_t>(address + count * bytes_each, ub_.bytes));
}

void BlockCheck::on_buffer_event(const Call& call, lang::BufferStep step, pipe_t from, pipe_t to, AscendcSpace space,
                                 uint32_t address) {
  enter(call);
  MemoryCheck& own = memory(space);
  const uint32_t bytes = own.buffers.on_buffer_event(where_, step, from, to, address);
  if (step != lang::BufferStep::kAllocate || address >= own.bytes) return;
  own.shadow.mark_leftover(address, std::min(address + bytes, own.bytes),
                           {where_, address, Origin::Kind::kLeftover, space});
}

void BlockCheck::on_signal(const Call& call, const lang::Counter& counter, pipe_t pipe) {
  enter(call);
  launch_.signals.signal(clock_, where_, counter, pipe);
}

void BlockCheck::on_awaited(const Call& call, const lang::Counter& counter, uint64_t value) {
  enter(call);
  launch_.signals.awaited(clock_, where_, counter, value);
}

void BlockCheck::on_undefined_padding(const Call& call, const Place& place, uint64_t bytes) {
  enter(call);
  const uint32_t begin = place.address, end = begin + bytes;
  ShadowMemory& shadow = memory(place.space).shadow;
  shadow.mark_uninitialised(begin, end, {where_, begin, Origin::Kind::kPadding, place.space});
  shadow.poison(begin, end);
}

// The kernel may write anything through the pointer, so the checker assumes that it initialises all these bytes.
// A pointer into one of the cube unit's memories only serves calls, which report their accesses.
void BlockCheck::on_raw_pointer(const Place& place, uint64_t bytes) {
  if (place.space != ASCENDC_UB || place.address >= ub_.bytes) return;
  const uint32_t end = std::min<uint64_t>(place.address + bytes, ub_.bytes);
  ub_.shadow.mark_initialised(place.address, end);
  ub_.float_types.overwrite(place.address, end);
}

void BlockCheck::on_matmul_registration(const Call& call, const void* workspace) {
  enter(call);
  registration_ = where_;
  if (workspace != nullptr) return;
  reporter_.report(Rule::kMatmulRegistration, where_, {}, [] {
    return std::string(
        "it has no workspace, which the chip needs for the object's requests. Give the kernel one of at "
        "least GetLibApiWorkSpaceSize() bytes, and call SetSysWorkspace on it first.");
  });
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
