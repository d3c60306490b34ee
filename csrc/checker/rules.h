// The checker's rules. Each has an identifier, the name that users see, and a severity.
#pragma once

#include <iterator>

namespace ascendc::checker {

#define ASCENDC_RULES(RULE)                                      \
  RULE(kGmOverrun, "gm-overrun", kKernelError)                   \
  RULE(kGmOverread, "gm-overread", kWarning)                     \
  RULE(kUbOverrun, "ub-overrun", kKernelError)                   \
  RULE(kUbOverread, "ub-overread", kWarning)                     \
  RULE(kUbReservation, "ub-reservation", kWarning)               \
  RULE(kCubeOverrun, "cube-overrun", kKernelError)               \
  RULE(kCubeOverread, "cube-overread", kWarning)                 \
  RULE(kCubeReservation, "cube-reservation", kWarning)           \
  RULE(kConstantWrite, "constant-write", kKernelError)           \
  RULE(kUnusedDivision, "unused-division", kWarning)             \
  RULE(kAlignment, "alignment", kKernelError)                    \
  RULE(kFractalAlignment, "fractal-alignment", kWarning)         \
  RULE(kCopyLength, "copy-length", kKernelError)                 \
  RULE(kCompareLength, "compare-length", kWarning)               \
  RULE(kFieldRange, "field-range", kKernelError)                 \
  RULE(kOverlap, "overlap", kWarning)                            \
  RULE(kUseAfterFree, "use-after-free", kKernelError)            \
  RULE(kForeignFree, "foreign-free", kWarning)                   \
  RULE(kPipeRace, "pipe-race", kKernelError)                     \
  RULE(kCopyOrder, "copy-order", kWarning)                       \
  RULE(kFillOrder, "fill-order", kWarning)                       \
  RULE(kUnitFlag, "unit-flag", kKernelError)                     \
  RULE(kMissingFlag, "missing-flag", kKernelError)               \
  RULE(kStrayFlag, "stray-flag", kWarning)                       \
  RULE(kModeLeftOn, "mode-left-on", kWarning)                    \
  RULE(kTooManyBlocks, "too-many-blocks", kWarning)              \
  RULE(kUninitialised, "uninitialised", kKernelError)            \
  RULE(kUnwrittenOutput, "unwritten-output", kKernelError)       \
  RULE(kCoreRace, "core-race", kKernelError)                     \
  RULE(kCoreReadRace, "core-read-race", kWarning)                \
  RULE(kCubeVectorRace, "cube-vector-race", kKernelError)        \
  RULE(kFlagPipe, "flag-pipe", kWarning)                         \
  RULE(kPendingFlags, "pending-flags", kWarning)                 \
  RULE(kMatmulRegistration, "matmul-registration", kWarning)     \
  RULE(kCacheLine, "cache-line", kKernelError)                   \
  RULE(kUnflushedStore, "unflushed-store", kKernelError)         \
  RULE(kUndeclaredMutation, "undeclared-mutation", kKernelError) \
  RULE(kFloatType, "float-type", kKernelError)                   \
  RULE(kFreedTensor, "freed-tensor", kGraphError)                \
  RULE(kStaleRead, "stale-read", kGraphError)                    \
  RULE(kOutsideCapture, "outside-capture", kGraphError)          \
  RULE(kGraphedCall, "graphed-call", kWarning)                   \
  RULE(kOverwrittenResult, "overwritten-result", kWarning)

enum class Severity { kWarning, kKernelError, kGraphError };

struct RuleInfo {
  const char* name;
  Severity severity;
};

#define ASCENDC_RULE_ID(id, name, severity) id,
#define ASCENDC_RULE_INFO(id, name, severity) {name, Severity::severity},
enum class Rule { ASCENDC_RULES(ASCENDC_RULE_ID) };
inline constexpr RuleInfo kRules[] = {ASCENDC_RULES(ASCENDC_RULE_INFO)};
static_assert(std::size(kRules) <= 64, "AscendcCheckOptions::ignored has one bit for each rule.");

constexpr const RuleInfo& info(Rule rule) { return kRules[static_cast<int>(rule)]; }

}  // namespace ascendc::checker
