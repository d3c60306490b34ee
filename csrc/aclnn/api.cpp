// The C functions that find and call an op.
#include <ascendc/op_command.h>

#include <utility>

#include "executor.h"
#include "handles.h"

namespace ascendc::aclnn {
namespace {

thread_local AscendcStatus last_status = ASCENDC_OK, untaken_status = ASCENDC_OK;

// Runs the body of one of the aclnn API's own functions, which have their own codes.
template <class Action>
aclnnStatus with_aclnn_code(Action action) {
  aclnnStatus code = ACLNN_ERR_RUNTIME_ERROR;
  untaken_status = last_status = runtime::guarded([&] {
    try {
      action();
      code = ACLNN_SUCCESS;
    } catch (const Failure& failure) {
      code = failure.code;
      throw;
    }
  });
  return code;
}

// Bindings raise their own error for a failed first step. An exception that the interpreter keeps for it, as after
// Ctrl-C, would come out of some later call.
void drop_interpreter_error() try {
  if (const AscendcInterpreter* interpreter = ascendc_interpreter()) interpreter->throw_error(ASCENDC_ERROR);
} catch (const std::exception&) {
}

}  // namespace
}  // namespace ascendc::aclnn

using namespace ascendc::aclnn;
using ascendc::runtime::guarded;

AscendcStatus ascendc_aclnn_find(AscendcProject* project, const char* name, AscendcOp** op) {
  return guarded([&] { *op = &find_op(project, name); });
}

const AscendcOpDef* ascendc_aclnn_definition(const AscendcOp* op) { return op->definition; }

AscendcStatus ascendc_aclnn_call(AscendcOp* op, const AscendcValue* arguments, size_t count, AscendcStream* stream) {
  return guarded([&] { prepare(*op, arguments, count)->launch(stream); });
}

aclnnStatus ascendc_aclnn_prepare(const AscendcOpApi* api, const AscendcValue* arguments, size_t count,
                                  uint64_t* workspace_bytes, aclOpExecutor** executor) {
  const aclnnStatus code = with_aclnn_code([&] {
    if (executor != nullptr) *executor = nullptr;
    Op& op = op_behind(*api);
    if (workspace_bytes == nullptr || executor == nullptr) {
      throw Failure(ACLNN_ERR_PARAM_NULLPTR, "aclnn", op.name,
                    "GetWorkspaceSize needs the addresses of a size and of an "
                    "executor as its last two arguments. Check the number of arguments before them.");
    }
    std::unique_ptr<aclOpExecutor> prepared = prepare(op, arguments, count);
    *workspace_bytes = prepared->workspace_bytes;
    *executor = static_cast<aclOpExecutor*>(Handles<aclOpExecutor>::instance().add(std::move(prepared)));
  });
  if (code != ACLNN_SUCCESS) drop_interpreter_error();
  return code;
}

aclnnStatus ascendc_aclnn_launch(void* workspace, uint64_t workspace_bytes, aclOpExecutor* handle, aclrtStream stream) {
  // Some bindings go on after the first step has failed, and print only this step's message.
  if (handle == nullptr && last_status != ASCENDC_OK) {
    untaken_status = last_status;
    return ACLNN_ERR_PARAM_NULLPTR;
  }
  return with_aclnn_code([&] {
    const auto executor = Handles<aclOpExecutor>::instance().take(handle);
    if (!executor) {
      throw Failure(
          ACLNN_ERR_PARAM_NULLPTR,
          "This executor is null, or has been used. Call the op's GetWorkspaceSize function before each launch.");
    }
    if (const uint64_t given = workspace != nullptr ? workspace_bytes : 0; given < executor->workspace_bytes) {
      throw Failure(ACLNN_ERR_PARAM_INVALID, executor->op->name, " needs a workspace of ", executor->workspace_bytes,
                    " bytes, but got ", given, ". Allocate the size that its GetWorkspaceSize function gave.");
    }
    executor->launch(static_cast<AscendcStream*>(stream));
  });
}

AscendcStatus ascendc_aclnn_last_status() { return last_status; }
AscendcStatus ascendc_aclnn_take_status() { return std::exchange(untaken_status, ASCENDC_OK); }
