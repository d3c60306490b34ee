// BlockCheck: follows uninitialised data through a call, and reports such data when it reaches an output.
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
    case Origin::Kind::kSum:
      return text("It stems from ", origin.where, ", which adds to a part of ", buffer, " that nothing had written.");
    default:
      if (origin.where.file == nullptr) return text("Nothing wrote that part of ", buffer, ".");
      return text("It stems from a part of ", buffer, " that nothing had written when ", origin.where, " read it.");
  }
}

const char* remedy_for(const Origin& origin) {
  if (origin.kind == Origin::Kind::kSum)
    return "Let the first product of each tile start from zero, as Mmad does with cmatrixInitVal = true.";
  return origin.space == ASCENDC_UB ? "Fill it first, as with Duplicate, or use a count that leaves it out."
                                    : "Check the sizes and strides of the calls that fill it and read it.";
}

}  // namespace

// A read that follows a write starts afresh, so that in a call that works row by row, one row does not taint the next.
void BlockCheck::shadow_read(uint32_t begin, uint32_t end) {
  if (std::exchange(has_written_, false)) pending_origin_.reset();
  if (pending_origin_) return;
  if (const auto first = ub_.shadow.first_uninitialised(begin, end))
    pending_origin_ = ub_.shadow.origin(*first, where_);
}

void BlockCheck::shadow_write(uint32_t begin, uint32_t end) {
  pending_origin_ ? ub_.shadow.mark_uninitialised(begin, end, *pending_origin_)
                  : ub_.shadow.mark_initialised(begin, end);
  has_written_ = true;
}

// GM has no shadow. New memory there is filled with poison, and uninitialised data is poisoned on its way to a
// workspace, so a copy into UB recognises both by value.
void BlockCheck::shadow_copy_in(const Argument* argument, uint32_t dst, const Place& src, uint64_t address,
                                uint64_t bytes) {
  ub_.shadow.mark_initialised(dst, dst + bytes);
  if (argument == nullptr || !argument->may_hold_poison() || bytes < (src.is_float ? 2 : 4)) return;
  for_each_poisoned(reinterpret_cast<const void*>(address), bytes, [&](uint64_t offset, uint64_t length) {
    ub_.shadow.mark_uninitialised(dst + offset, dst + offset + length, {where_, dst, Origin::Kind::kFromGm});
  });
}

void BlockCheck::shadow_copy_out(const Argument* argument, uint64_t dst, const Place& src, uint32_t address,
                                 uint32_t bytes) {
  if (argument == nullptr) return;
  if (argument->kind == Argument::Kind::kScratch) return ub_.shadow.poison(address, address + bytes);
  // Bytes past the tensor's end reach no output. To get here, the user has silenced that overrun.
  bytes = std::min<uint64_t>(bytes, argument->span.end - std::min(dst, argument->span.end));
  if (const auto first = ub_.shadow.first_uninitialised(address, address + bytes)) {
    report_uninitialised(*argument, dst + (*first - address), ub_.shadow.origin(*first, {}));
  }
  check_scalars(argument, dst, ub_.start + address, bytes, src);
}

// The checker cannot follow data through C++ variables. So if the scalar unit has read uninitialised data, this looks
// for the poison value.
void BlockCheck::check_scalars(const Argument* argument, uint64_t dst, const uint8_t* values, uint64_t bytes,
                               const Place& type) {
  const uint32_t each = type.element_bits / 8;
  if (!scalar_origin_ || argument == nullptr || argument->kind == Argument::Kind::kScratch || each < 2) return;
  for (uint64_t offset = 0; offset + each <= bytes; offset += each) {
    if (resembles_poison(values + offset, each, type.is_float))
      return report_uninitialised(*argument, dst + offset, *scalar_origin_);
  }
}

void BlockCheck::report_uninitialised(const Argument& argument, uint64_t address, const Origin& origin) {
  reporter_.report(Rule::kUninitialised, where_, origin.where, [&] {
    return text("writes uninitialised data to byte ", address - argument.span.begin, " of ", argument.name, ". ",
                describe(origin, memory(origin.space).buffers.describe(origin.address)), " ", remedy_for(origin));
  });
}

}  // namespace ascendc::checker
