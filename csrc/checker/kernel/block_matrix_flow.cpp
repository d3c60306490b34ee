// BlockCheck: follows uninitialised data through matrices. It works on rectangles, because such data is usually
// padding: whole rows or whole columns.
#include <utility>

#include "block_check.h"
#include "poison.h"

namespace ascendc::checker {
namespace {

enum { kHasInitialised = 1, kHasUninitialised = 2, kHasBoth = 3 };

// Halves a part until each piece is uniform, and calls visit(piece) for the uninitialised ones, or for single elements
// that are partly so. `state_of(begin, end)` says which of the two a run of bytes has.
template <class StateOf, class Visit>
void for_each_uninitialised(const lang::MatrixAccess& matrix, MatrixPart part, const StateOf& state_of,
                            const Visit& visit) {
  const auto state_in = [&](MatrixPart some) {
    int state = 0;
    for_each_run(matrix, some,
                 [&](uint64_t begin, uint64_t end) { state |= state == kHasBoth ? 0 : state_of(begin, end); });
    return state;
  };
  const int state = state_in(part);
  if ((state & kHasUninitialised) == 0) return;
  if (state != kHasBoth || (part.rows.size() == 1 && part.columns.size() == 1)) return visit(part);
  const bool splits_columns =
      part.columns.size() > 1 && state_in({{part.rows.first, part.rows.first + 1}, part.columns}) == kHasBoth;
  const auto axis = splits_columns ? &MatrixPart::columns : &MatrixPart::rows;
  MatrixPart first = part, second = part;
  (first.*axis).end = (second.*axis).first = (part.*axis).first + (part.*axis).size() / 2;
  for_each_uninitialised(matrix, first, state_of, visit);
  for_each_uninitialised(matrix, second, state_of, visit);
}

}  // namespace

// Appends the uninitialised parts of a source to `tainted_`.
void BlockCheck::find_uninitialised(const MatrixAccess& source, const Argument* argument) {
  if (source.layout.is_empty()) return;
  const MatrixPart whole = MatrixPart::all_of(source);
  if (source.place.space != ASCENDC_GM) {
    const ShadowMemory& shadow = memory(source.place.space).shadow;
    const auto state_of = [&](uint32_t begin, uint32_t end) {
      if (!shadow.first_uninitialised(begin, end)) return kHasInitialised;
      return shadow.is_all_uninitialised(begin, end) ? kHasUninitialised : kHasBoth;
    };
    return for_each_uninitialised(source, whole, state_of, [&](MatrixPart part) {
      tainted_.push_back({part, shadow.origin(address_of(source, part.rows.first, part.columns.first), where_)});
    });
  }
  if (argument == nullptr || !argument->may_hold_poison()) return;
  std::optional<RangeMap<bool>> poisoned;
  for_each_run(source, [&](uint64_t begin, uint64_t end) {
    if (end - begin < (source.place.element_bits == 16 && source.place.is_float ? 2 : 4)) return;
    for_each_poisoned(reinterpret_cast<const void*>(begin), end - begin, [&](uint64_t offset, uint64_t bytes) {
      (poisoned ? *poisoned : poisoned.emplace()).assign(begin + offset, begin + offset + bytes, true);
    });
  });
  if (!poisoned) return;
  const auto state_of = [&](uint64_t begin, uint64_t end) {
    int state = 0;
    poisoned->visit(begin, end, [&](uint64_t, uint64_t, bool is_poison) {
      state |= is_poison ? kHasUninitialised : kHasInitialised;
    });
    return state;
  };
  for_each_uninitialised(source, whole, state_of,
                         [&](MatrixPart part) { tainted_.push_back({part, {where_, 0, Origin::Kind::kFromGm}}); });
}

void BlockCheck::follow_uninitialised(const Instruction& instruction) {
  const MatrixAccess& target = instruction.matrices[0];
  const MatrixPart whole = MatrixPart::all_of(target);
  tainted_.clear();
  for (uint32_t index = 1; index < instruction.matrix_count; ++index) {
    const size_t first = tainted_.size();
    find_uninitialised(instruction.matrices[index], arguments_[index]);
    if (instruction.operation != lang::Operation::kMultiply) continue;
    // An element of `a` goes into one row of the result. One of `b`, or of a bias, goes into one column.
    for (auto taint = tainted_.begin() + first; taint != tainted_.end(); ++taint) {
      if (index == 1) taint->part.columns = whole.columns;
      if (index != 1) taint->part.rows = whole.rows;
    }
  }
  if (target.place.space == ASCENDC_GM) return write_tainted_to_gm(target, arguments_[0]);

  ShadowMemory& shadow = memory(target.place.space).shadow;
  for_each_run(target, [&](uint32_t begin, uint32_t end) {
    instruction.accumulates ? shadow.note_sum(begin, end, where_) : shadow.mark_initialised(begin, end);
  });
  for (const Taint& taint : tainted_) {
    for_each_run(target, taint.part,
                 [&](uint32_t begin, uint32_t end) { shadow.mark_uninitialised(begin, end, taint.origin); });
  }
}

void BlockCheck::write_tainted_to_gm(const MatrixAccess& target, const Argument* argument) {
  if (argument == nullptr) return;
  for (const Taint& taint : tainted_) {
    if (argument->kind != Argument::Kind::kScratch) {
      // Bytes past the tensor's end reach no output. To get here, the user has silenced that overrun.
      const uint64_t address = address_of(target, taint.part.rows.first, taint.part.columns.first);
      if (argument->span.holds(address)) report_uninitialised(*argument, address, taint.origin);
      continue;
    }
    for_each_run(target, taint.part, [&](uint64_t begin, uint64_t end) {
      if (argument->span.holds(begin, end)) to_poison_.push_back({begin, end});
    });
  }
}

// Poison does not survive every product and conversion, so it is written over the results. An event comes before its
// instruction's work, so that has to wait until the core's next event.
void BlockCheck::poison_results() {
  for (const Span& span : to_poison_) poison(reinterpret_cast<const void*>(span.begin), span.end - span.begin);
  to_poison_.clear();
}

}  // namespace ascendc::checker
