// The rules by name, and which of them are in force.
#pragma once

#include <string_view>
#include <vector>

#include "ascendc/runtime.h"

namespace ascendc::checker {

enum class Rule {
  kGmOverrun,
  kGmOverread,
  kUbOverrun,
  kUbOverread,
  kAlignment,
  kCopyLength,
  kCompareLength,
  kFieldRange,
  kOverlap,
  kUseAfterFree,
  kForeignFree,
  kPipeRace,
  kCopyOrder,
  kMissingFlag,
  kStrayFlag,
  kModeLeftOn,
  kTooManyBlocks,
  kUninitialised,
  kUnwrittenOutput,
  kCoreRace,
  kCoreReadRace,
  kCacheLine,
  kUnflushedStore,
  kUndeclaredMutation,
  kFloatType,
  kFreedTensor,
  kStaleRead,
  kOutsideCapture,
  kGraphedCall,
  kOverwrittenResult,
};

enum class Severity { kWarning, kKernelError, kGraphError };

struct RuleInfo {
  const char* name;
  Severity severity;
};

// In the order of Rule.
inline constexpr RuleInfo kRules[] = {
    {"gm-overrun", Severity::kKernelError},
    {"gm-overread", Severity::kWarning},
    {"ub-overrun", Severity::kKernelError},
    {"ub-overread", Severity::kWarning},
    {"alignment", Severity::kKernelError},
    {"copy-length", Severity::kKernelError},
    {"compare-length", Severity::kWarning},
    {"field-range", Severity::kKernelError},
    {"overlap", Severity::kWarning},
    {"use-after-free", Severity::kKernelError},
    {"foreign-free", Severity::kWarning},
    {"pipe-race", Severity::kKernelError},
    {"copy-order", Severity::kWarning},
    {"missing-flag", Severity::kKernelError},
    {"stray-flag", Severity::kWarning},
    {"mode-left-on", Severity::kWarning},
    {"too-many-blocks", Severity::kWarning},
    {"uninitialised", Severity::kKernelError},
    {"unwritten-output", Severity::kKernelError},
    {"core-race", Severity::kKernelError},
    {"core-read-race", Severity::kWarning},
    {"cache-line", Severity::kKernelError},
    {"unflushed-store", Severity::kKernelError},
    {"undeclared-mutation", Severity::kKernelError},
    {"float-type", Severity::kKernelError},
    {"freed-tensor", Severity::kGraphError},
    {"stale-read", Severity::kGraphError},
    {"outside-capture", Severity::kGraphError},
    {"graphed-call", Severity::kWarning},
    {"overwritten-result", Severity::kWarning},
};

constexpr const RuleInfo& info(Rule rule) { return kRules[static_cast<int>(rule)]; }

bool is_on();
AscendcCheckOptions options();
void set_options(AscendcCheckOptions options);
void listen(void (*listener)(int is_on));

// Names have commas or spaces between them.
std::vector<std::string_view> split_names(std::string_view names);

}  // namespace ascendc::checker
