// Tiles a call of a custom op and sends its kernel through the launch point, or hands a built-in op to the framework.
#include "executor.h"

#include <algorithm>
#include <deque>

#include "arguments.h"
#include "op_call.h"
#include "stream.h"
#include "temporary.h"

namespace ascendc::aclnn {
namespace {

class BuiltinExecutor final : public aclOpExecutor {
 public:
  BuiltinExecutor(const std::string& name, const AscendcValue* given, size_t count) : arguments_(given, given + count) {
    for (size_t index = 0; index < count; ++index) check_memory(name, index, arguments_[index]);
  }

  void launch(AscendcStream* stream) override {
    check(builtin_ops()->run(op->name.c_str(), plain(arguments_).data(), arguments_.size(), &runtime::resolve(stream)));
  }

 private:
  // The framework checks all else, but cannot tell whether an address is safe to use.
  static void check_memory(const std::string& name, size_t index, const Value& value) {
    for (size_t member = 0; value.kind == ASCENDC_VALUE_LIST && member < value.count; ++member)
      check_memory(name, index, Value(static_cast<const AscendcValue*>(value.data)[member]));
    if (!value.is_tensor()) return;
    if (const char* const fault = value.fault(/*needs_memory=*/true))
      throw Failure(ACLNN_ERR_PARAM_INVALID, "Argument ", index + 1, " of aclnn", name, fault);
  }

  const std::vector<Value> arguments_;
};

// Tells the checker which tensors the launches in its scope may write.
class OpCallScope {
 public:
  OpCallScope(const char* name, const std::vector<AscendcOperand>& tensors) {
    if (!is_open_) return;
    ascendc_op_begin(name, /*is_declared=*/0, tensors.data(), tensors.size());
    runtime::OpCall::current()->has_op_def = true;
  }
  ~OpCallScope() {
    if (is_open_) ascendc_op_end(/*has_succeeded=*/0);  // The caller allocated the outputs, so there is none to check.
  }

 private:
  const bool is_open_ = ascendc_wants_to_check_work();
};

class KernelExecutor final : public aclOpExecutor {
 public:
  KernelExecutor(Op& called, const AscendcValue* given, size_t count)
      : arguments_(*called.definition, given, count, true) {
    const size_t combination = arguments_.matching_combinations().front();
    list_parameters();
    AscendcHostCall call{};
    const HostResult result = arguments_.run(arguments_.op.tile, call);
    const auto refuse = [&](const auto&... reason) {
      const std::string attributes = arguments_.describe_attributes();
      throw Failure(ACLNN_ERR_INNER_TILING_ERROR, called.name, "'s tiling failed: ", reason..., result.log,
                    "\n  It was called with ", arguments_.describe_tensors(), attributes.empty() ? "" : ", ",
                    attributes, ".");
    };
    if (call.tiling_bytes > call.tiling_capacity) {
      refuse("its tiling data of ", call.tiling_bytes, " bytes overflows the buffer, which has ", call.tiling_capacity,
             ". Keep within GetCapacity().");
    }
    if (!result.fault.empty()) refuse(result.fault);
    if (has_only_empty_outputs()) return;
    if (call.blocks == 0 || call.blocks > kMaxBlocks) {
      refuse(call.blocks == 0 ? "it set no block count" : text("it set a block count of ", call.blocks),
             ". Call SetBlockDim with 1 to ", kMaxBlocks, ".");
    }
    if (static_cast<int64_t>(call.workspace_bytes) < 0)
      refuse("it asked for a workspace of negative size. Check how it adds that up.");
    blocks_ = call.blocks;
    workspace_bytes = call.workspace_bytes;
    tiling_.assign(static_cast<const char*>(call.tiling_data), call.tiling_bytes);
    std::string explanation;
    kernel_ = called.kernel_for(combination, call.tiling_key, explanation);
    if (kernel_ == nullptr) refuse(explanation);
  }

  void launch(AscendcStream* handle) override {
    if (kernel_ == nullptr) return;
    AscendcStream* const stream = &runtime::resolve(handle);
    std::deque<Temporary> memory;
    std::vector<Value> passed;  // What the kernel gets for each parameter.
    for (const Parameter& parameter : parameters_) {
      AscendcValue value = parameter.same_as < passed.size() ? passed[parameter.same_as] : *parameter.value;
      if (parameter.is_copied) {
        const uint64_t element_bytes = aclDataTypeSize(static_cast<aclDataType>(value.dtype));
        value.data = memory.emplace_back(stream, parameter.value->elements() * element_bytes).address();
        value.strides = nullptr;
      }
      passed.emplace_back(value);
      // An output is copied in as well, since a kernel may add to it or write only a part.
      if (parameter.is_copied)
        copy_tensor(stream, passed.back(), *parameter.value, passed.size() <= arguments_.inputs.size());
    }
    launch_kernel(stream, passed);
    for (size_t index = 0; index < parameters_.size(); ++index) {
      const Parameter& parameter = parameters_[index];
      if (parameter.is_copied && parameter.is_written) copy_tensor(stream, *parameter.value, passed[index], false);
    }
  }

 private:
  static constexpr uint32_t kMaxBlocks = 65535;

  // One of the kernel's tensors.
  struct Parameter {
    const char* name;
    const Value* value;
    AscendcStrides strides;
    bool is_written;
    size_t same_as = SIZE_MAX;  // For an output that is named as an input, the index of that input.
    bool is_copied = false;
  };

  void list_parameters() {
    const AscendcOpDef& declared = arguments_.op;
    for (size_t index = 0; index < declared.input_count; ++index)
      parameters_.push_back(
          {declared.inputs[index].name, &arguments_.inputs[index], declared.inputs[index].strides, false});
    for (size_t index = 0; index < declared.output_count; ++index) {
      Parameter output{declared.outputs[index].name, &arguments_.outputs[index], declared.outputs[index].strides, true};
      if (const size_t input = arguments_.input_behind(index); input < declared.input_count) {
        output.same_as = input;
        parameters_[input].is_written = true;
        if (parameters_[input].strides == ASCENDC_STRIDES_UNDECLARED) parameters_[input].strides = output.strides;
      }
      parameters_.push_back(output);
    }
    for (Parameter& parameter : parameters_) {
      if (!parameter.value->is_tensor() || parameter.same_as != SIZE_MAX || parameter.value->is_contiguous()) continue;
      parameter.is_copied = parameter.strides == ASCENDC_STRIDES_COPIED;
      if (parameter.is_copied && framework == nullptr) {
        throw Failure(ACLNN_ERR_PARAM_INVALID, "'", parameter.name, "' of ", declared.name,
                      " is not contiguous, and this SDK needs torch to make the copy for AutoContiguous. Pass a "
                      "contiguous tensor.");
      }
      if (parameter.strides == ASCENDC_STRIDES_UNDECLARED && !all_are_laid_out_as(*parameter.value)) {
        throw Failure(
            ACLNN_ERR_PARAM_INVALID, "'", parameter.name, "' of ", declared.name,
            " is not contiguous, and its kernel would use the memory as if it were. Call .contiguous() in the "
            "binding, or declare the tensor with AutoContiguous(). If the kernel handles strides, declare it with "
            "IgnoreContiguous().");
      }
    }
  }

  // An elementwise kernel is right on permuted tensors that have no gaps, if all are permuted alike.
  bool all_are_laid_out_as(const Value& model) const {
    const bool has_gaps = model.extent() != model.elements() * aclDataTypeSize(static_cast<aclDataType>(model.dtype));
    return !has_gaps && std::all_of(parameters_.begin(), parameters_.end(), [&](const Parameter& parameter) {
      const Value& other = *parameter.value;
      if (!other.is_tensor()) return true;
      return parameter.strides != ASCENDC_STRIDES_COPIED && other.count == model.count &&
             std::equal(model.sizes, model.sizes + model.count, other.sizes) &&
             std::equal(model.strides, model.strides + model.count, other.strides);
    });
  }

  bool has_only_empty_outputs() const {
    const auto& outputs = arguments_.outputs;
    return std::any_of(outputs.begin(), outputs.end(), [](const Value& output) { return output.is_tensor(); }) &&
           std::all_of(outputs.begin(), outputs.end(),
                       [](const Value& output) { return !output.is_tensor() || output.elements() == 0; });
  }

  void launch_kernel(AscendcStream* stream, const std::vector<Value>& passed) {
    // The tensors, the workspace, the tiling data and that data's length, as exports.h lays them out.
    std::vector<uint64_t> words(passed.size() + 3);
    const auto offset_of = [](size_t word) { return static_cast<int32_t>(word * sizeof(uint64_t)); };
    std::vector<AscendcOperand> tensors, operands;
    for (size_t index = 0; index < passed.size(); ++index) {
      const Parameter& parameter = parameters_[index];
      const Value& value = passed[index];
      if (value.array_bytes() != 0)
        operands.push_back({parameter.name, value.data, value.array_bytes(), 0, offset_of(index), 0});
      if (!value.is_tensor() || value.elements() == 0) continue;
      words[index] = reinterpret_cast<uintptr_t>(value.data);
      const int use = (parameter.is_written ? ASCENDC_USE_WRITE : ASCENDC_USE_READ) | float_type_of(value.dtype);
      if (parameter.same_as != SIZE_MAX) continue;
      tensors.push_back({parameter.name, value.data, value.extent(), 0, ASCENDC_NOT_COPIED, use});
      operands.push_back(tensors.back());
      operands.back().use &=
          ASCENDC_HOLDS_MASK;  // A kernel may break its declaration, which only the checker objects to.
    }
    const OpCallScope scope(arguments_.op.name, tensors);
    // Bindings free their workspace before the launch, and another thread could then get it, so the launch has its own.
    // Kernels rely on the pointer not being null, even if they asked for nothing.
    const uint64_t bytes = std::max<uint64_t>(workspace_bytes, 1);
    const Temporary workspace(stream, bytes);
    words[passed.size()] = reinterpret_cast<uintptr_t>(workspace.address());
    operands.push_back({"workspace", workspace.address(), bytes, 0, ASCENDC_NOT_COPIED, 0});
    operands.push_back({"tiling", tiling_.data(), tiling_.size(), 0, offset_of(passed.size() + 1), 0});
    words.back() = tiling_.size();

    const std::string scalars = ascendc_stream_capture_id(stream) != 0 ? arguments_.describe_attributes() : "";
    const AscendcLaunch launch{
        sizeof(launch),     kernel_,         blocks_,         words.data(),   words.size() * sizeof(uint64_t),
        arguments_.op.name, operands.data(), operands.size(), scalars.c_str()};
    check(ascendc_launch(stream, &launch));
  }

  static int float_type_of(int32_t dtype) {
    return dtype == ACL_FLOAT16  ? ASCENDC_HOLDS_FLOAT16
           : dtype == ACL_BF16   ? ASCENDC_HOLDS_BFLOAT16
           : dtype == ACL_FLOAT  ? ASCENDC_HOLDS_FLOAT32
           : dtype == ACL_DOUBLE ? int{ASCENDC_HOLDS_FLOAT64}
                                 : 0;
  }

  const Arguments arguments_;
  std::vector<Parameter> parameters_;
  AscendcKernel* kernel_ = nullptr;  // Null if there is nothing to compute.
  uint32_t blocks_ = 0;
  std::string tiling_;
};

}  // namespace

std::unique_ptr<aclOpExecutor> prepare(Op& op, const AscendcValue* arguments, size_t count) {
  std::unique_ptr<aclOpExecutor> executor;
  if (op.definition != nullptr) {
    executor = std::make_unique<KernelExecutor>(op, arguments, count);
  } else {
    executor = std::make_unique<BuiltinExecutor>(op.name, arguments, count);
  }
  executor->op = &op;
  return executor;
}

}  // namespace ascendc::aclnn

void ascendc_set_framework(const AscendcFramework* framework) { ascendc::aclnn::framework = framework; }
