// ATen ops that torch expects every accelerator to have, written in terms of other ops.
#pragma once

#include <ATen/TensorOperators.h>
#include <torch/library.h>

namespace ascendc::bridge {

using at::Tensor;
using Bias = std::optional<Tensor>;

inline Tensor with_bias(const Tensor& gates, const Bias& bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

// Each cell's last result is a workspace for its fused backward, which autograd through these ops does not need.
inline std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                                    const Tensor& cell, const Bias& input_bias,
                                                    const Bias& hidden_bias) {
  const auto gates = (with_bias(input_gates, input_bias) + with_bias(hidden_gates, hidden_bias)).chunk(4, 1);
  Tensor next_cell = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next_cell.tanh(), next_cell, cell.new_empty({0})};
}

inline std::tuple<Tensor, Tensor> gru_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& hidden,
                                           const Bias& input_bias, const Bias& hidden_bias) {
  const auto from_input = with_bias(input_gates, input_bias).chunk(3, 1);
  const auto from_hidden = with_bias(hidden_gates, hidden_bias).chunk(3, 1);
  const Tensor reset = (from_input[0] + from_hidden[0]).sigmoid();
  const Tensor update = (from_input[1] + from_hidden[1]).sigmoid();
  const Tensor candidate = (from_input[2] + reset * from_hidden[2]).tanh();
  return {candidate + update * (hidden - candidate), hidden.new_empty({0})};
}

// Returning false would make module.npu() replace its parameters, which unties shared weights and orphans an optimizer.
inline bool can_swap_data(const Tensor& self, const Tensor& from) {
  const auto is_dense = [](const Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::CPU) || tensor.key_set().has(c10::DispatchKey::PrivateUse1);
  };
  return (is_dense(self) && is_dense(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

// Registered for the npu's autograd key too, so that autograd differentiates the ops that these call.
inline void register_composite_ops(torch::Library& library) {
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(can_swap_data));
  library.impl("_thnn_fused_lstm_cell", TORCH_FN(lstm_cell));
  library.impl("_thnn_fused_gru_cell", TORCH_FN(gru_cell));
}

}  // namespace ascendc::bridge
