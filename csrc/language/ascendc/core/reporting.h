// Builds the events that the primitives report to an observer. In an uninstrumented build all of this compiles away.
//
// By default each primitive counts as one instruction, whose cost class follows from its pipe and its operands, so most
// calls need nothing from this file. The exceptions use with_cost, included, routine or as_one_instruction.
#pragma once

#include "access.h"

namespace ascendc::lang {

// Gives this class to every primitive that the call runs.
ASCENDC_INLINE Call with_cost(CostClass cost, Call call) {
  call.cost = cost;
  return call;
}

// For a primitive that is only a part of an instruction, which another primitive reports.
ASCENDC_INLINE Call included(Call call) { return with_cost(CostClass::kIncluded, call); }

// Starts a call to a library routine, which on the chip is many instructions for each primitive here.
ASCENDC_INLINE Call routine(const char* name, Site site) { return with_cost(CostClass::kRoutine, {name, site}); }

constexpr uint64_t repeats_in(uint64_t bytes) { return (bytes + kRepeatBytes - 1) / kRepeatBytes; }

// For one vector instruction or routine that the language builds from a loop of primitives. Pass the result to them.
ASCENDC_INLINE Call as_one_instruction(CostClass cost, uint64_t repeats, Call call) {
  if (BlockObserver* const observer = engine::observer()) {
    observer->on_instruction({call, Operation::kOpaque, PIPE_V, cost, repeats});
  }
  return included(call);
}

// A cost class that the call declares overrides the one in `instruction`.
template <uint32_t kCount>
ASCENDC_INLINE void report(Instruction instruction, const Access (&accesses)[kCount]) {
  if (instruction.call.cost != CostClass::kDefault) instruction.cost = instruction.call.cost;
  instruction.accesses = accesses;
  instruction.access_count = kCount;
  engine::observer()->on_instruction(instruction);
}

template <class T>
constexpr Access access_to(Use use, Local<T> operand, int64_t count) {
  return {use, operand.place(), {bytes_of<T>(count)}};
}

template <class T>
constexpr Access access_to(Use use, Strided<T> operand, const Lanes& lanes) {
  const uint64_t repeat_bytes = operand.strides.span({1, lanes.of(0), lanes.of(0)});
  return {use, operand.start.place(), {repeat_bytes, lanes.repeats, operand.strides.repeat}, operand.strides.block};
}

// `lanes` is a count, with Local operands, or Lanes, with Strided ones.
template <class Pattern, template <class> class Operand, class D, class... S>
__attribute__((noinline)) void report_map(Call call, Pattern lanes, Operand<D> dst, Operand<S>... sources) {
  constexpr CostClass kCosts[] = {CostClass::kUnary, CostClass::kUnary, CostClass::kBinary, CostClass::kTernary};
  Instruction instruction{call, Operation::kMap, PIPE_V, kCosts[sizeof...(S)], 0};
  if constexpr (std::is_same_v<Pattern, Lanes>) {
    instruction.repeats = lanes.repeats;
    instruction.lanes = &lanes;
  } else {
    instruction.repeats = (lanes + repeat_lanes<D, S...>() - 1) / repeat_lanes<D, S...>();
  }
  report(instruction, {access_to(Use::kWrite, dst, lanes), access_to(Use::kRead, sources, lanes)...});
}

template <uint32_t kGroup, class R, class T>
void report_reduce_groups(Call call, const Lanes& lanes, const Lanes& groups, Strided<R> dst, Strided<T> source) {
  constexpr CostClass kCost = kGroup == 2                ? CostClass::kPairReduce
                              : kGroup == kBlockLanes<T> ? CostClass::kBlockReduce
                                                         : CostClass::kWholeReduce;
  Instruction instruction{call, Operation::kReduceGroups, PIPE_V, kCost, lanes.repeats};
  instruction.lanes = &lanes;
  instruction.group_lanes = kGroup;
  report(instruction, {access_to(Use::kWrite, dst, groups), access_to(Use::kRead, source, lanes)});
}

// An instruction with one operand, of which it reads or writes every byte.
__attribute__((noinline)) inline void report_access(Call call, CostClass cost, pipe_t pipe, Use use, const Place& place,
                                                    uint64_t bytes, const void* value = nullptr) {
  const Operation operation = use == Use::kRead ? Operation::kRead : Operation::kWrite;
  Instruction instruction{call, operation, pipe, cost, pipe == PIPE_V ? repeats_in(bytes) : 1};
  instruction.value = value;
  report(instruction, {Access{use, place, {bytes}}});
}

// The class of an instruction that only loads or stores.
constexpr CostClass cost_of_moving(pipe_t pipe) {
  return pipe == PIPE_S ? CostClass::kScalar : pipe == PIPE_V ? CostClass::kUnary : CostClass::kCopy;
}

__attribute__((noinline)) inline void report_copy(Call call, pipe_t pipe, const Access& target, const Access& source) {
  report({call, Operation::kCopy, pipe, CostClass::kCopy, target.extent.count}, {target, source});
}

inline void report_permutation(Call call, CostClass cost, const Place& dst, const Place& source,
                               const Permutation& permutation) {
  const Extent extent{uint64_t{permutation.runs} * permutation.lanes * dst.element_bits / 8};
  Instruction instruction{call, Operation::kPermute, PIPE_V, cost, repeats_in(extent.bytes)};
  instruction.permutation = &permutation;
  report(instruction, {Access{Use::kWrite, dst, extent}, Access{Use::kRead, source, extent}});
}

template <class Target, class Source>
__attribute__((noinline)) void report_rearrangement(Call call, uint32_t runs, uint32_t lanes, const Target& dst,
                                                    const Source& source) {
  uint32_t* const offsets = static_cast<uint32_t*>(__builtin_alloca(runs * (lanes + 1) * sizeof(uint32_t)));
  for (uint32_t run = 0; run < runs; ++run) {
    offsets[run] = dst.offset(run);
    for (uint32_t lane = 0; lane < lanes; ++lane) offsets[runs + run * lanes + lane] = source.offset(run, lane);
  }
  report_permutation(call, CostClass::kRearrange, dst.start.place(), source.start.place(),
                     {runs, lanes, offsets, offsets + runs});
}

// A kernel can pass any number as a pipe, and observers index arrays by pipe, so the numbers are wrapped here.
inline void report_sync(Call call, Operation operation, uint32_t from, uint32_t to, int event) {
  const Flag flag{pipe_t(from % kPipes), pipe_t(to % kPipes), event};
  Instruction instruction{call, operation, operation == Operation::kWaitFlag ? flag.to : flag.from, CostClass::kSync,
                          1};
  instruction.flag = flag;
  engine::observer()->on_instruction(instruction);
}

ASCENDC_INLINE void report_if_partial(Call call, uint64_t bytes, uint32_t unit) {
  if (BlockObserver* const observer = engine::observer(); observer && bytes % unit != 0) {
    observer->on_partial_unit(call, bytes, unit);
  }
}

ASCENDC_INLINE void report_if_too_large(Call call, const char* field, int64_t value, uint64_t largest) {
  if (BlockObserver* const observer = engine::observer(); observer && static_cast<uint64_t>(value) > largest) {
    observer->on_field_overflow(call, field, value, largest);
  }
}

// Cuts an argument down to an instruction's field of `kBits` bits, as the chip does, and reports any loss.
template <uint32_t kBits>
ASCENDC_INLINE uint32_t fit(Call call, const char* field, int64_t value) {
  constexpr uint64_t kLargest = (uint64_t{1} << kBits) - 1;
  report_if_too_large(call, field, value, kLargest);
  return value & kLargest;
}

}  // namespace ascendc::lang
