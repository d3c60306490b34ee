// ATen ops that torch expects every accelerator to have, written in terms of other ops.
#include "aten_kernel.h"

namespace ascendc::bridge {
namespace {

using at::Tensor;
using Bias = std::optional<Tensor>;

Tensor with_bias(const Tensor& gates, const Bias& bias) { return bias && bias->defined() ? gates + *bias : gates; }

// Each cell's last result is a workspace for its fused backward, which autograd through these ops does not need.
std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& cell,
                                             const Bias& input_bias, const Bias& hidden_bias) {
  const auto gates = (with_bias(input_gates, input_bias) + with_bias(hidden_gates, hidden_bias)).chunk(4, 1);
  Tensor next_cell = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next_cell.tanh(), next_cell, cell.new_empty({0})};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& hidden,
                                    const Bias& input_bias, const Bias& hidden_bias) {
  const auto from_input = with_bias(input_gates, input_bias).chunk(3, 1);
  const auto from_hidden = with_bias(hidden_gates, hidden_bias).chunk(3, 1);
  const Tensor reset = (from_input[0] + from_hidden[0]).sigmoid();
  const Tensor update = (from_input[1] + from_hidden[1]).sigmoid();
  const Tensor candidate = (from_input[2] + reset * from_hidden[2]).tanh();
  return {candidate + update * (hidden - candidate), hidden.new_empty({0})};
}

// Returning false would make module.npu() replace its parameters, which unties shared weights and orphans an optimizer.
bool can_swap_data(const Tensor& self, const Tensor& from) {
  const auto is_dense = [](const Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::CPU) || tensor.key_set().has(c10::DispatchKey::PrivateUse1);
  };
  return (is_dense(self) && is_dense(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

void register_above_autograd(torch::Library& library) {
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(can_swap_data));
  library.impl("_thnn_fused_lstm_cell", TORCH_FN(lstm_cell));
  library.impl("_thnn_fused_gru_cell", TORCH_FN(gru_cell));
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { register_above_autograd(library); }

}  // namespace

void register_composite_ops(torch::Library& library) {
  register_above_autograd(library);
  // Returning true would make nn.TransformerEncoder convert its input to a nested tensor.
  library.impl("_nested_tensor_from_mask_left_aligned", [](const Tensor&, const Tensor&) { return false; });
}

}  // namespace ascendc::bridge
