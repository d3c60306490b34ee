// Records an ATen call with its addresses, and replays it by calling the CPU kernel directly.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/util/ScopeExit.h>

#include "alias.h"
#include "allocators.h"
#include "generator.h"
#include "infer_outputs.h"
#include "operands.h"
#include "threads.h"

namespace ascendc::bridge::cpu {

// A CPU kernel with everything that it needs, so that replaying it takes neither Python nor the npu's dispatch.
struct RecordedCall {
  void operator()() {
    const BelowDispatch below_dispatch;
    const AllocateOnDevice on_device(device);
    const OneThreadIf one_thread(is_tiny);
    const auto drop_results = c10::make_scope_exit([this] { stack.clear(); });
    stack.assign(arguments.begin(), arguments.end());
    if (random_step) stack[*op.generator_index] = random_step->cpu_generator();
    std::vector<at::Tensor> fresh;
    for (size_t index : staged) stack[index] = fresh.emplace_back(at::empty({0}, stack[index].toTensor().options()));

    op.handle.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);

    for (size_t index = 0; index < fresh.size(); ++index)
      copy_result(fresh[index], arguments[staged[index]].toTensor());
    if (targets.empty()) return;
    size_t next = 0;
    for (const c10::IValue& result : stack) {
      for_each_tensor(result, [&](const at::Tensor& tensor) { copy_result(tensor, targets.at(next++)); });
    }
    TORCH_CHECK(next == targets.size(), "it returned fewer tensors than at capture, so it cannot be part of a graph.");
  }

  static void copy_result(const at::Tensor& result, const at::Tensor& target) {
    if (!target.defined()) return;
    TORCH_CHECK(result.sizes() == target.sizes(), "it returned shape ", result.sizes(), " where the capture had ",
                target.sizes(), ". An op whose shapes depend on values cannot be part of a graph.");
    target.copy_(result);
  }

  const AtenOp& op;
  const c10::Device device;
  const bool is_tiny;
  torch::jit::Stack arguments;
  // The out= arguments that the kernel would move or restride. Each replay passes temporaries in their place.
  std::vector<size_t> staged;
  std::vector<at::Tensor> targets;  // Where each result tensor is copied. Undefined for one that is also an argument.
  std::optional<RandomStep> random_step;
  torch::jit::Stack stack;  // Kept between replays, to save an allocation.
};

// Builds a RecordedCall. The npu tensors stay behind here: if the node held them, a capture could not reuse memory.
class Recorder {
 public:
  // Fixes the arguments' addresses, so they must have their final shapes.
  Recorder(const AtenOp& op, c10::Device device, Arguments arguments, std::vector<size_t> staged = {})
      : call_{op, device, op.is_tiny(arguments), arguments.vec(), std::move(staged)} {
    for (size_t index = 0; index < arguments.size(); ++index) {
      c10::IValue& argument = call_.arguments[index];
      const c10::Argument& parameter = op.schema.arguments()[index];
      const char* name = parameter.name().c_str();
      describe_if_scalar(name, argument);
      if (argument.isDevice()) argument = c10::Device(c10::kCPU);
      if (argument.isList()) argument = argument.toList().copy();
      replace_tensors(argument, [&](const at::Tensor& tensor) { return capture(name, tensor, use_of(op, parameter)); });
    }
    if (c10::IValue* generator = op.generator_on(call_.arguments)) {
      call_.random_step.emplace(std::exchange(*generator, {}).toOptional<at::Generator>(), device);
    }
  }

  void add_target(const at::Tensor& tensor) {
    call_.targets.push_back(tensor.defined() ? capture("result", tensor, ASCENDC_USE_WRITE) : tensor);
  }

  void submit() { launch_task(call_.device, call_.op.name.c_str(), std::move(call_), operands_, scalars_.c_str()); }

 private:
  bool is_copy() const { return &call_.op == &copy_op(); }

  at::Tensor capture(const char* name, const at::Tensor& tensor, int use) {
    if (!is_npu(tensor) && !is_copy()) return freeze(name, tensor);
    at::Tensor alias = aliases_.alias_of(tensor);
    if (alias.numel() > 0) operands_.push_back(operand_of(name, alias, use));
    return alias;
  }

  void describe_if_scalar(const char* name, const c10::IValue& value) {
    const bool is_host_number = value.isTensor() && value.toTensor().defined() && value.toTensor().is_cpu() &&
                                value.toTensor().dim() == 0 && !is_copy();
    if (!is_host_number && !value.isScalar() && !value.isString() && !value.isIntList() && !value.isDoubleList())
      return;
    const BelowDispatch below_dispatch;
    scalars_ += c10::str(scalars_.empty() ? "" : ", ", name, "=", is_host_number ? value.toTensor().item() : value);
  }

  // A CPU scalar is copied, so a replay uses the value that it had at capture.
  at::Tensor freeze(const char* name, const at::Tensor& scalar) const {
    if (scalar.dim() != 0) refuse_blocking_copy("Argument '", name, "' of ", call_.op.name);
    const BelowDispatch below_dispatch;
    at::Tensor frozen = scalar.clone();
    if (scalar.unsafeGetTensorImpl()->is_wrapped_number()) frozen.unsafeGetTensorImpl()->set_wrapped_number(true);
    return frozen;
  }

  RecordedCall call_;
  Aliases aliases_{Aliases::Kind::kFixed};
  std::vector<AscendcOperand> operands_;
  std::string scalars_;
};

// A structured op comes with a generic kernel that checks the arguments, allocates the results and calls the out=
// form. Going through it gives exact shapes at no cost, and a node that writes its results in place.
inline bool is_structured(const AtenOp& op) {
  const bool reallocates_out = op.schema.name().ends_with("_loss");
  return op.handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional) &&
         !reallocates_out;
}

inline thread_local const AtenOp* structured_caller = nullptr;  // The op whose generic kernel this thread is in.

inline bool is_out_form_of(const AtenOp& op, const AtenOp* caller) {
  if (caller == nullptr || !op.schema.arguments().back().is_out()) return false;
  return caller->schema.name() == op.schema.name() || caller->schema.name() == op.schema.name() + "_";
}

inline torch::jit::Stack record_out_form(const AtenOp& op, c10::Device device, Arguments arguments) {
  Recorder(op, device, arguments).submit();
  return arguments.slice(arguments.size() - op.schema.returns().size()).vec();
}

inline torch::jit::Stack record_with_inferred_outputs(const AtenOp& op, c10::Device device, Arguments arguments) {
  InferredOutputs inferred = infer_outputs(op, arguments);
  for (size_t index : inferred.reshaped) {
    const c10::Argument& argument = op.schema.arguments()[index];
    TORCH_CHECK(argument.is_out(), op.name, " changes the shape of its argument '", argument.name(),
                "', which a graph cannot repeat. Run it once before the capture.");
    arguments[index].toTensor().resize_(inferred.arguments[index].toTensor().sizes());
  }
  Recorder recorder(op, device, arguments, inferred.reshaped);

  const auto place = [&](const at::Tensor& result) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      const c10::IValue& seen = inferred.arguments[index];
      if (seen.isTensor() && seen.toTensor().is_same(result) && is_written(op.schema.arguments()[index])) {
        recorder.add_target({});
        return arguments[index].toTensor();
      }
    }
    check_layout_is_supported(result);
    at::Tensor target = at::empty_like(result, result.options().device(device));
    recorder.add_target(target);
    return target;
  };
  for (c10::IValue& result : inferred.results) replace_tensors(result, place);
  recorder.submit();
  return std::move(inferred.results);
}

// Replaces the arguments on the stack with results, which hold no values until a replay.
inline void record(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) {
  const BelowDispatch below_dispatch;
  const AtenOp* const caller = std::exchange(structured_caller, is_structured(op) ? &op : nullptr);
  const auto restore = c10::make_scope_exit([&] { structured_caller = caller; });
  if (structured_caller != nullptr) {
    op.handle.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional, stack);
    return;
  }
  const Arguments arguments = op.arguments_on(stack);
  const auto results =
      (is_out_form_of(op, caller) ? record_out_form : record_with_inferred_outputs)(op, device, arguments);
  torch::jit::drop(stack, arguments.size());
  stack.insert(stack.end(), results.begin(), results.end());
}

}  // namespace ascendc::bridge::cpu
