// Autocast, with torch's own lists of ops. The kernels are boxed, as torch's typed ones take 30 s to compile.
#include <ATen/autocast_mode.h>
#include <torch/library.h>

#include "aten_op.h"

namespace ascendc::bridge {
namespace {

enum class Policy { kLowerPrecision, kFloat, kFloatResult, kWidest };

template <Policy policy>
void autocast(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastPrivateUse1);
  const auto first = stack->end() - op.schema().arguments().size();
  if constexpr (policy == Policy::kFloatResult) {
    c10::IValue& dtype = first[op.schema().argumentIndexWithName("dtype").value()];
    if (dtype.isNone() && at::autocast::is_eligible(first->toTensor(), kNpu)) dtype = at::kFloat;
  } else {
    at::ScalarType type = policy == Policy::kFloat ? at::kFloat : at::autocast::get_autocast_dtype(kNpu);
    if constexpr (policy == Policy::kWidest) {
      const auto widen = [&](const at::Tensor& tensor) { type = at::autocast::prioritize(type, tensor, kNpu); };
      for (auto argument = first; argument != stack->end(); ++argument) for_each_tensor(*argument, widen);
    }
    const auto cast = [&](const at::Tensor& tensor) { return at::autocast::cached_cast(type, tensor, kNpu); };
    for (auto argument = first; argument != stack->end(); ++argument) replace_tensors(*argument, cast);
  }
  op.callBoxed(stack);
}

template <Policy policy>
void apply(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) library.impl(name, torch::CppFunction::makeFromBoxedFunction<&autocast<policy>>());
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) { library.fallback(torch::CppFunction::makeFallthrough()); }

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, library) {
#define ASCENDC_OP_NAME(op, ...) #op __VA_OPT__("." #__VA_ARGS__),
  apply<Policy::kLowerPrecision>(library, {AT_FORALL_LOWER_PRECISION_FP(ASCENDC_OP_NAME)});
  apply<Policy::kFloat>(library, {AT_FORALL_FP32(ASCENDC_OP_NAME) "norm.Scalar", "norm.ScalarOpt_dim"});
  apply<Policy::kFloatResult>(library, {AT_FORALL_FP32_SET_OPT_DTYPE(ASCENDC_OP_NAME)});
  apply<Policy::kWidest>(library, {AT_FORALL_PROMOTE(ASCENDC_OP_NAME)});
#undef ASCENDC_OP_NAME
}

}  // namespace
}  // namespace ascendc::bridge
