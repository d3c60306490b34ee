// The npu kernel of every ATen op that the backing device has a kernel for.
#include <torch/library.h>

#include "alias.h"
#include "aten_op.h"
#include "checking.h"
#include "cuda_backing.h"
#include "generator.h"
#include "memory.h"
#include "own_ops.h"
#include "recorder.h"
#include "threads.h"
#include "widening.h"

namespace ascendc::bridge {
namespace {

void run_now(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) {
  const size_t base = stack.size() - op.schema.arguments().size();
  const OnBackingStream on_stream(device);
  const OneThreadIf one_thread(!is_on_cuda() && op.is_tiny(Arguments(stack).slice(base)));
  Aliases aliases(Aliases::Kind::kResizable);
  for (size_t index = base; index < stack.size(); ++index) {
    if (stack[index].isDevice()) stack[index] = backing_of(device);
    replace_tensors(stack[index],
                    [&](at::Tensor tensor) { return is_npu(tensor) ? aliases.stand_in(std::move(tensor)) : tensor; });
  }
  if (op.generator_index) {
    c10::IValue& generator = stack[base + *op.generator_index];
    const auto given = generator.toOptional<at::Generator>();
    if (!is_on_cuda()) generator = Draw(given, device).cpu_generator();
    if (is_on_cuda() && given && given->defined()) generator = over_cuda::unwrapped(*given, device);
  }

  const BelowDispatch below_dispatch;
  {
    const AllocateOnDevice on_device(device);
    op.call_backing_kernel(stack);
  }
  if (op.writes_arguments) aliases.write_back();
  for (size_t index = base; index < stack.size(); ++index) {
    replace_tensors(stack[index], [&](at::Tensor result) { return aliases.adopt(std::move(result), device); });
  }
}

class AtenKernel final : public c10::OperatorKernel {
 public:
  explicit AtenKernel(c10::OperatorHandle handle) : op_(handle), dtypes_to_widen_(dtypes_to_widen(op_)) {}

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const Arguments arguments = torch::jit::last(*stack, op_.schema.arguments().size());
    const c10::Device device = op_.device_of(arguments);
    for (const c10::ScalarType dtype : dtypes_to_widen_) {
      if (arguments[0].toTensor().scalar_type() == dtype) return call_widened(op_, dtype, *stack);
    }
    AscendcStream* stream = current_stream(device);
    if (op_.makes_host_wait(arguments)) check(ascendc_synchronize_stream(stream, describe_wait().c_str()));
    if (is_capturing(stream) && is_on_cuda()) {
      over_cuda::check_can_be_captured(op_, arguments);
      std::vector<AscendcOperand> operands = operands_of(op_, arguments);
      try {
        run_now(op_, device, *stack);
      } catch (const c10::Error& error) {
        over_cuda::explain_failed_capture(op_, error);
      }
      over_cuda::note_in_capture(stream, op_, std::move(operands),
                                 torch::jit::last(*stack, op_.schema.returns().size()));
    } else if (is_capturing(stream)) {
      record(op_, device, *stack);
    } else {
      if (ascendc_wants_to_check_work()) check_call(stream, op_, arguments);
      run_now(op_, device, *stack);
    }
  }

 private:
  std::string describe_wait() const {
    if (op_.schema.name() == "aten::_local_scalar_dense") return "Reading a tensor's value, as .item() and `if` do,";
    if (op_.schema.name().find("index") != std::string::npos) return "Indexing with a boolean mask (see torch.where)";
    return op_.name + ", whose result or shape depends on values,";
  }

  const AtenOp op_;
  const c10::ArrayRef<c10::ScalarType> dtypes_to_widen_;
};

bool needs_aliasing(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  if (!name.starts_with("aten::") || !op.hasSchema()) return false;
  if (op.hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1)) return false;
  // These choose among several kernels by device, and for ours would end in convolution_overrideable.
  if (name == "aten::convolution" || name == "aten::_convolution" || name == "aten::convolution_backward") {
    return op.operator_name().overload_name.empty();
  }
  // A composite that goes straight to a kernel of the device's own.
  if (name == "aten::kaiser_window") return !op.operator_name().overload_name.ends_with("out");
  return op.hasKernelForDispatchKey(backing_key()) &&
         !op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

// Per op, and not as a backend fallback: a fallback loses to composite kernels, which round differently, and it would
// run a custom op's CPU kernel when the npu one is missing.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  register_storage_ops(library);
  register_composite_ops(library);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findOp(name);
    if (!op || !needs_aliasing(*op)) continue;
    library.impl(c10::toString(name).c_str(),
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<AtenKernel>(*op)));
  }
}

}  // namespace
}  // namespace ascendc::bridge
