// The arguments of one call of a custom op, checked against its definition.
#pragma once

#include "host_function.h"
#include "value.h"

namespace ascendc::aclnn {

class Arguments {
 public:
  // Without `has_outputs`, only the inputs and attributes are given, and no tensor needs memory.
  Arguments(const AscendcOpDef& op, const AscendcValue* given, size_t count, bool has_outputs);

  // The index of the input that an output is named after, or else the number of inputs.
  size_t input_behind(size_t output) const;
  // The op's combinations of dtypes that match every tensor given. Fails if there is none.
  std::vector<size_t> matching_combinations() const;
  // Runs a tiling or inference function on these arguments.
  HostResult run(AscendcHostFunction function, AscendcHostCall& call) const;

  // These list the arguments for a message.
  std::string describe_tensors() const;
  std::string describe_attributes() const;

  const AscendcOpDef& op;
  std::vector<Value> inputs, attributes, outputs;

 private:
  Value take_tensor(const AscendcTensorDef& declared, const AscendcValue& given, bool needs_memory) const;
  Value take_attribute(const AscendcAttributeDef& declared, const AscendcValue& given) const;

  // Calls `visit(declared, value)` for each input and output that is present. A message names a tensor that is both
  // only once.
  template <class Visit>
  void for_each_tensor(Visit visit, bool repeats_in_place = false) const {
    for (size_t index = 0; index < inputs.size() + outputs.size(); ++index) {
      const bool is_input = index < inputs.size();
      if (!is_input && !repeats_in_place && input_behind(index - inputs.size()) < inputs.size()) continue;
      const Value& value = is_input ? inputs[index] : outputs[index - inputs.size()];
      if (value.kind != ASCENDC_VALUE_ABSENT)
        visit(is_input ? op.inputs[index] : op.outputs[index - inputs.size()], value);
    }
  }
};

}  // namespace ascendc::aclnn
