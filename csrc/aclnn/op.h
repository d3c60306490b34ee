// One op that an aclnn call can name, with the kernels that have been built for it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "failure.h"
#include "fork_safe_mutex.h"

struct AscendcOp {
  // The kernel for one combination of dtypes and one tiling key, built on first use. Returns null, with the
  // `explanation`, if the kernel has no branch for that key.
  AscendcKernel* kernel_for(size_t combination, uint64_t key, std::string& explanation);

  std::string name;
  const AscendcOpDef* definition = nullptr;  // Null for a built-in op.
  std::string vendor_folder{}, host_library{}, kernel_options{};

  ascendc::runtime::ForkSafeMutex mutex{};
  std::map<std::pair<size_t, uint64_t>, AscendcKernel*> kernels{};
};

namespace ascendc::aclnn {

using Op = AscendcOp;

// These fail, with the remedy, if there is no such op or it cannot run.
Op& find_op(AscendcProject* project, const std::string& name);
Op& op_behind(const AscendcOpApi& api);

// Returns null if no loaded project or vendor folder has the op.
Op* find_custom_op(const std::string& name);
[[noreturn]] void refuse_unknown_op(const std::string& name);

// Null without torch.
const AscendcBuiltinOps* builtin_ops();

}  // namespace ascendc::aclnn
