// Runs an op's shape and dtype inference, for a caller that allocates the outputs by it.
#include <algorithm>

#include "arguments.h"
#include "op.h"

namespace ascendc::aclnn {
namespace {

void infer(const Arguments& arguments, AscendcInferredTensor* outputs) {
  const AscendcOpDef& op = arguments.op;
  const auto refuse = [&](const char* what, const auto&... reason) {
    throw Failure(ACLNN_ERR_INNER_INFERSHAPE_ERROR, op.name, "'s ", what, " inference failed: ", reason...,
                  "\n  It was called with ", arguments.describe_tensors(),
                  ". To skip inference, pass the outputs as out=.");
  };
  const auto run = [&](const char* what, AscendcHostFunction function) {
    AscendcHostCall call{};
    call.inferred = outputs;
    const HostResult result = function != nullptr ? arguments.run(function, call) : HostResult{};
    if (!result.fault.empty()) refuse(what, result.fault, result.log);
  };
  const std::vector<size_t> combinations = arguments.matching_combinations();
  std::fill_n(outputs, op.output_count, AscendcInferredTensor{ACL_DT_UNDEFINED, 0, 0, {}});
  run("shape", op.infer_shape);
  run("dtype", op.infer_dtype);
  for (size_t index = 0; index < op.output_count; ++index) {
    if (arguments.input_behind(index) < op.input_count) continue;
    const AscendcTensorDef& declared = op.outputs[index];
    AscendcInferredTensor& output = outputs[index];
    if (!output.has_shape && !declared.is_optional)
      refuse("shape", "it gave '", declared.name, "' no shape. Give the OpDef a SetInferShape function that does.");
    if (std::any_of(output.sizes, output.sizes + output.rank, [](int64_t size) { return size < 0; }))
      refuse("shape", "it left a size of '", declared.name, "' unknown or negative.");
    if (output.dtype != ACL_DT_UNDEFINED) continue;
    output.dtype = declared.dtypes[combinations.front()];
    const auto differs = [&](size_t combination) { return declared.dtypes[combination] != output.dtype; };
    if (output.has_shape && std::any_of(combinations.begin(), combinations.end(), differs))
      refuse("dtype", "'", declared.name,
             "' may have several dtypes. Give the OpDef a SetInferDataType function that picks one.");
  }
}

}  // namespace
}  // namespace ascendc::aclnn

AscendcStatus ascendc_aclnn_infer(AscendcOp* op, const AscendcValue* arguments, size_t count,
                                  AscendcInferredTensor* outputs) {
  using namespace ascendc::aclnn;
  return ascendc::runtime::guarded([&] {
    if (op->definition == nullptr) fail(ASCENDC_ERROR, op->name, " is a built-in op, which has no inference function.");
    infer(Arguments(*op->definition, arguments, count, /*has_outputs=*/false), outputs);
  });
}
