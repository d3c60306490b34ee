#include "infer_outputs.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty_strided.h>

#include "alias.h"

namespace ascendc::bridge {
namespace {

struct Placement {
  explicit Placement(const at::Tensor& tensor)
      : sizes(tensor.sizes().vec()), strides(tensor.strides().vec()), address(tensor.storage().data()) {}
  bool operator==(const Placement&) const = default;

  std::vector<int64_t> sizes, strides;
  const void* address;
};

template <class StandIn>
Forecast rehearse(const AtenOp& op, Arguments arguments, c10::DeviceType type, StandIn stand_in) {
  Forecast forecast{arguments.vec(), {}, {}};
  std::vector<std::pair<size_t, Placement>> before;
  for (size_t index = 0; index < arguments.size(); ++index) {
    c10::IValue& argument = forecast.arguments[index];
    replace_tensors(argument, [&](at::Tensor tensor) { return is_npu(tensor) ? stand_in(tensor) : tensor; });
    if (argument.isDevice()) argument = c10::Device(type);
    if (index == op.generator_index) argument = type == c10::kCPU ? at::detail::createCPUGenerator() : c10::IValue();
    if (argument.isTensor() && is_written(op.schema.arguments()[index]))
      before.emplace_back(index, argument.toTensor());
  }
  forecast.results = forecast.arguments;
  op.handle.redispatchBoxed(c10::DispatchKeySet(c10::computeDispatchKey({}, {}, type)), &forecast.results);
  for (const auto& [index, placement] : before) {
    if (Placement(forecast.arguments[index].toTensor()) != placement) forecast.reshaped.push_back(index);
  }
  return forecast;
}

at::Tensor on_meta(const at::Tensor& tensor) {
  return at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(c10::kMeta));
}

}  // namespace

Forecast probe(const AtenOp& op, Arguments arguments) {
  const BelowDispatch below_dispatch;
  try {
    Aliases scratch(Aliases::Kind::kScratch);
    return rehearse(op, arguments, c10::kCPU, [&](const at::Tensor& tensor) { return scratch.stand_in(tensor); });
  } catch (const std::exception&) {
    try {
      return rehearse(op, arguments, c10::kMeta, on_meta);
    } catch (const std::exception&) {
      // The call is wrong whatever its values, and the CPU kernel says why as it would outside a capture.
    }
    throw;
  }
}

}  // namespace ascendc::bridge
