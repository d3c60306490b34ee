// BlockCheck: turns an operand's addressing pattern into ranges of bytes, and checks each range.
#include "block_check.h"
#include "graph/stale_ranges.h"
#include "op_check.h"

namespace ascendc::checker {
namespace {

// Calls visit(begin, end) for as few runs as cover the extent exactly.
template <class Visit>
void for_each_run(uint64_t start, const lang::Extent& extent, Visit visit) {
  if (extent.pitch <= extent.bytes) return visit(start, start + extent.span());
  for (uint64_t run = 0; run < extent.count; ++run)
    visit(start + run * extent.pitch, start + run * extent.pitch + extent.bytes);
}

}  // namespace

void BlockCheck::access_ub(pipe_t pipe, const Access& access) {
  const Use use = access.use;
  const Place& place = access.place;
  if (access.extent.span() == 0) return;
  ub_.buffers.check(where_, pipe, use, place, place.address, place.address + access.extent.span());
  for_each_run(place.address, access.extent, [&](uint64_t begin, uint64_t end) {
    ub_.races.access(where_, serial_, pipe, use, begin, end);
    if (use != Use::kRead) ub_.float_types.overwrite(begin, end);
    if (!is_arithmetic_) return;
    use == Use::kRead ? ub_.float_types.read(where_, place, begin, end) : ub_.float_types.write(place, begin, end);
  });
}

void BlockCheck::access_ub(const Access& access, const uint32_t* offsets, uint32_t count, uint32_t bytes_each) {
  const Use use = access.use;
  const Place& place = access.place;
  if (count == 0) return;
  uint32_t begin = ~0u, end = 0;
  for (const uint32_t* offset = offsets; offset != offsets + count; ++offset) {
    const uint32_t address = place.address + *offset;
    begin = std::min(begin, address), end = std::max(end, address + bytes_each);
  }
  ub_.buffers.check(where_, PIPE_V, use, place, begin, end);
  if (use != Use::kRead) ub_.float_types.overwrite(begin, end);
  // Treat pieces this dense as one range, which is faster. Copies move whole blocks, so none fits in the gaps.
  if (end - begin <= 4 * count * bytes_each && bytes_each < lang::kBlockBytes) {
    return ub_.races.access(where_, serial_, PIPE_V, use, begin, end);
  }
  for (uint32_t index = 0; index < count;) {
    begin = end = place.address + offsets[index];
    for (; index < count && static_cast<uint32_t>(place.address + offsets[index]) == end; ++index) end += bytes_each;
    ub_.races.access(where_, serial_, PIPE_V, use, begin, end);
  }
}

Argument* BlockCheck::access_gm(pipe_t pipe, const Access& access) {
  if (access.extent.span() == 0) return nullptr;
  Argument* const argument = launch_.arguments.check_bounds(where_, access);
  if (argument == nullptr) return nullptr;
  if (needs_runs(access.use, *argument)) {
    for_each_run(access.place.address, access.extent,
                 [&](uint64_t begin, uint64_t end) { access_gm(pipe, access.use, *argument, begin, end); });
  }
  (access.use == Use::kRead ? argument->is_read : argument->is_written) = true;
  return argument;
}

// Whether the next function has anything to do.
bool BlockCheck::needs_runs(Use use, const Argument& argument) {
  return use != Use::kRead || !argument.is_input || has_stale_ranges();
}

void BlockCheck::access_gm(pipe_t pipe, Use use, Argument& argument, uint64_t begin, uint64_t end) {
  const Span span{begin, use == Use::kRead ? std::max(begin, std::min(end, argument.span.end)) : end};
  if (use == Use::kRead && has_stale_ranges() && !argument.is_written) {
    check_stale_read(
        reporter_, span, launch_.graph_site ? argument.generation : runtime::kAnyGeneration,
        [&] { return text(where_.name, ": ", argument.name); }, [&] { return text(where_.file, ":", where_.line); });
  }
  if (use != Use::kRead && launch_.node.op) check_schema(use, argument, span);
  // Reads of an input cannot race, since a write to an input is an error of its own.
  if (use != Use::kRead || !argument.is_input) launch_.gm_races.access(clock_, where_, pipe, use, argument, span);
}

void BlockCheck::check_schema(Use use, Argument& argument, Span span) {
  OpCall& op = *launch_.node.op;
  if (const auto mutation = find_undeclared_mutation(op, span)) {
    reporter_.report(Rule::kUndeclaredMutation, where_, {}, mutation);
  }
  if (use == Use::kAtomic) {
    for_each_unwritten(op, span, [&](uint64_t offset, uint64_t) {
      reporter_.report(Rule::kUnwrittenOutput, where_, {}, [&] {
        return text("atomically updates byte ", span.begin + offset - argument.span.begin, " of ", argument.name,
                    ", which nothing has written. Allocate it with zeros, or fill it and call SyncAll first.");
      });
    });
  }
  note_write(op, where_, span);
}

// Each repeat is read before it is written, and addresses rise. So an overlap does harm only if the target starts or
// ends after the source does.
void BlockCheck::check_overlap(const Access& target, const Access& source) {
  const uint64_t dst = target.place.address, dst_end = dst + target.extent.bytes;
  const uint64_t src = source.place.address, src_end = src + source.extent.bytes;
  const bool overlaps = dst < src_end && src < dst_end;
  if (!overlaps || (dst <= src && dst_end <= src_end)) return;
  reporter_.report(Rule::kOverlap, where_, {}, [&] {
    return text("the target partly overlaps a source in ", ub_.buffers.describe(src),
                ", and overwrites what is yet to be read. Make it exactly the source, or use another buffer.");
  });
}

}  // namespace ascendc::checker
