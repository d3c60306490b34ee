// BlockCheck: how junk passes through a call, and what happens when it leaves UB.
#include <utility>

#include "block_check.h"
#include "poison.h"

namespace ascendc::checker {
namespace {

std::string describe(const Origin& origin, const std::string& buffer) {
  switch (origin.kind) {
    case Origin::Kind::kPadding:
      return text("It stems from the padding that ", origin.where, " left in ", buffer, ".");
    case Origin::Kind::kFromGm:
      return text("It stems from GM that nothing had written when ", origin.where, " read it.");
    case Origin::Kind::kLeftover:
      return text("It stems from what an earlier tile left in ", buffer, ", which nothing wrote after ", origin.where,
                  ".");
    default:
      if (origin.where.file == nullptr) return text("Nothing wrote that part of ", buffer, ".");
      return text("It stems from a part of ", buffer, " that nothing had written when ", origin.where, " read it.");
  }
}

}  // namespace

void BlockCheck::flow(uint32_t count, Column dst, const Column* sources, uint32_t source_count) {
  junk_.map(where_, count, dst, sources, source_count);
  if (absorbed_) emit(dst.first_bit / 8, (dst.first_bit + count * dst.lane_bits) / 8);
  has_emitted_ = true;
}

// A call that works row by row starts afresh after each result.
void BlockCheck::absorb(uint32_t begin, uint32_t end) {
  if (std::exchange(has_emitted_, false)) absorbed_.reset();
  if (!absorbed_ && !junk_.is_clean(begin, end)) absorbed_ = junk_.origin(*junk_.find(begin, end), where_);
}

void BlockCheck::emit(uint32_t begin, uint32_t end) {
  absorbed_ ? junk_.spoil(begin, end, *absorbed_) : junk_.clean(begin, end);
  has_emitted_ = true;
}

// New scratch memory holds poison, and so does junk that was written to it.
void BlockCheck::copy_junk_in(const Argument* argument, uint32_t dst, const Place& src, uint64_t address,
                              uint64_t bytes) {
  junk_.clean(dst, dst + bytes);
  if (argument == nullptr || !argument->may_hold_poison() || bytes < (src.is_float ? 2 : 4)) return;
  for_each_poisoned(reinterpret_cast<const void*>(address), bytes, [&](uint64_t offset, uint64_t length) {
    junk_.spoil(dst + offset, dst + offset + length, {where_, dst, Origin::Kind::kFromGm});
  });
}

void BlockCheck::copy_junk_out(const Argument* argument, uint64_t dst, const Place& src, uint32_t address,
                               uint32_t bytes) {
  if (argument == nullptr) return;
  if (argument->kind == Argument::Kind::kScratch) return junk_.poison(address, address + bytes);
  // Past the tensor's end it reaches no output, and is an overrun that the user has chosen to allow.
  bytes = std::min<uint64_t>(bytes, argument->span.end - std::min(dst, argument->span.end));
  if (!junk_.is_clean(address, address + bytes)) {
    const uint32_t first = *junk_.find(address, address + bytes);
    report_junk(*argument, dst + (first - address), junk_.origin(first, {}));
  }
  check_scalars(argument, dst, ub_.start + address, bytes, src);
}

// Junk that the scalar unit read is out of sight, and can only be known again by its value.
void BlockCheck::check_scalars(const Argument* argument, uint64_t dst, const uint8_t* values, uint64_t bytes,
                               const Place& type) {
  const uint32_t each = type.element_bits / 8;
  if (!scalar_junk_ || argument == nullptr || argument->kind == Argument::Kind::kScratch || each < 2) return;
  for (uint64_t offset = 0; offset + each <= bytes; offset += each) {
    if (resembles_poison(values + offset, each, type.is_float))
      return report_junk(*argument, dst + offset, *scalar_junk_);
  }
}

void BlockCheck::report_junk(const Argument& argument, uint64_t address, const Origin& origin) {
  reporter_.report(Rule::kUninitialised, where_, origin.where, [&] {
    return text("writes uninitialised data to byte ", address - argument.span.begin, " of ", argument.name, ". ",
                describe(origin, buffers_.describe(origin.address)),
                " Fill it first, as with Duplicate, or use a count that leaves it out.");
  });
}

}  // namespace ascendc::checker
