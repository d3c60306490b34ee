#include "widening.h"

#include <algorithm>

#include "alias.h"

namespace ascendc::bridge {

c10::ArrayRef<c10::ScalarType> dtypes_to_widen(const AtenOp& op) {
  static constexpr c10::ScalarType kIntegers[] = {at::kByte, at::kChar, at::kShort, at::kInt, at::kLong};
  static constexpr c10::ScalarType kHalves[] = {at::kHalf, at::kBFloat16};
  // The start of a name, which covers the op's out= and backward forms.
  static constexpr std::string_view kWithoutHalves[] = {
      "aten::avg_pool3d",        "aten::_upsample_bilinear2d_aa", "aten::_upsample_bicubic2d_aa",
      "aten::multi_margin_loss", "aten::multilabel_margin_loss",  "aten::round.decimals",
      "aten::round_.decimals"};
  if (is_on_cuda()) return {};
  if (op.schema.name() == "aten::histc") return kIntegers;
  const auto matches = [&](std::string_view start) { return op.name.starts_with(start); };
  if (std::ranges::any_of(kWithoutHalves, matches)) return kHalves;
  return {};
}

void call_widened(const AtenOp& op, c10::ScalarType narrow, torch::jit::Stack& stack) {
  const BelowDispatch below_dispatch;
  const c10::ScalarType wide = c10::isFloatingType(narrow) ? at::kFloat : at::kDouble;
  const size_t base = stack.size() - op.schema.arguments().size();
  std::vector<std::pair<at::Tensor, at::Tensor>> written;  // Each original, then its wide copy.
  for (size_t index = base; index < stack.size(); ++index) {
    replace_tensors(stack[index], [&](at::Tensor tensor) {
      const bool is_mutated = is_written(op.schema.arguments()[index - base]);
      at::Tensor passed = tensor.scalar_type() == narrow ? tensor.to(wide) : tensor;
      if (is_mutated) written.emplace_back(tensor, passed);
      return passed;
    });
  }
  op.handle.callBoxed(stack);
  for (size_t index = base; index < stack.size(); ++index) {
    replace_tensors(stack[index], [&](at::Tensor result) {
      for (const auto& [original, passed] : written) {
        if (result.is_same(passed)) return original.resize_(passed.sizes()).copy_(passed);
      }
      return result.scalar_type() == wide ? result.to(narrow) : result;
    });
  }
}

}  // namespace ascendc::bridge
