// Checks a call's arguments, and picks the op's combination of dtypes.
#include "arguments.h"

namespace ascendc::aclnn {
namespace {

bool is_array(AscendcValueKind kind) {
  return kind == ASCENDC_VALUE_INT_ARRAY || kind == ASCENDC_VALUE_FLOAT_ARRAY || kind == ASCENDC_VALUE_BOOL_ARRAY;
}

// Adds the parts to a list whose items are separated by commas.
template <class... Parts>
void append(std::string& list, const Parts&... parts) {
  list += text(list.empty() ? "" : ", ", parts...);
}

template <class Element>
std::string listed(const void* elements, size_t count) {
  std::string list;
  for (size_t index = 0; index < count; ++index) append(list, static_cast<const Element*>(elements)[index]);
  return "[" + list + "]";
}

}  // namespace

Arguments::Arguments(const AscendcOpDef& op, const AscendcValue* given, size_t count, bool has_outputs) : op(op) {
  size_t expected = op.input_count + op.attribute_count;
  for (size_t output = 0; has_outputs && output < op.output_count; ++output)
    expected += input_behind(output) == op.input_count;
  if (count != expected) {
    std::string names;
    for (size_t index = 0; index < op.input_count; ++index) append(names, op.inputs[index].name);
    for (size_t index = 0; index < op.attribute_count; ++index) append(names, op.attributes[index].name);
    for (size_t index = 0; has_outputs && index < op.output_count; ++index) {
      if (input_behind(index) == op.input_count) append(names, op.outputs[index].name);
    }
    throw Failure(
        ACLNN_ERR_PARAM_INVALID, op.name, " takes ", expected, " arguments (", names, "), but got ", count,
        ". Pass its inputs, then its attributes, then its outputs. If its OpDef has changed, restart the program.");
  }
  for (size_t index = 0; index < op.input_count; ++index)
    inputs.push_back(take_tensor(op.inputs[index], *given++, has_outputs));
  for (size_t index = 0; index < op.attribute_count; ++index)
    attributes.push_back(take_attribute(op.attributes[index], *given++));
  for (size_t index = 0; has_outputs && index < op.output_count; ++index) {
    const size_t input = input_behind(index);
    outputs.push_back(take_tensor(op.outputs[index], input < op.input_count ? inputs[input] : *given++, true));
  }
}

size_t Arguments::input_behind(size_t output) const {
  size_t input = 0;
  while (input < op.input_count && std::strcmp(op.inputs[input].name, op.outputs[output].name) != 0) ++input;
  return input;
}

Value Arguments::take_tensor(const AscendcTensorDef& declared, const AscendcValue& given, bool needs_memory) const {
  const auto refuse = [&](aclnnStatus code, const auto&... parts) {
    throw Failure(code, "'", declared.name, "' of ", op.name, parts...);
  };
  const bool is_values = declared.is_value_dependent && is_array(given.kind);
  if (given.kind == ASCENDC_VALUE_ABSENT || (is_values && given.count == 0 && declared.is_optional)) {
    if (!declared.is_optional)
      refuse(ACLNN_ERR_PARAM_NULLPTR, " is required, but got nothing. Pass a tensor, or declare it OPTIONAL.");
    return Value({});
  }
  if (is_values) return Value(given);
  if (given.kind != ASCENDC_VALUE_TENSOR) {
    refuse(ACLNN_ERR_PARAM_INVALID, " takes a tensor, but got ", kind_name(given.kind),
           ". Pass the op's inputs, then its attributes, then its outputs.");
  }
  if (given.count > ASCENDC_MAX_RANK)
    refuse(ACLNN_ERR_PARAM_INVALID, " has ", given.count, " dimensions. Reshape it to ", ASCENDC_MAX_RANK,
           " or fewer.");
  Value tensor(given);
  if (const char* const fault = tensor.fault(needs_memory)) refuse(ACLNN_ERR_PARAM_INVALID, fault);
  return tensor;
}

Value Arguments::take_attribute(const AscendcAttributeDef& declared, const AscendcValue& given) const {
  if (given.kind == ASCENDC_VALUE_ABSENT && declared.default_value.kind != ASCENDC_VALUE_ABSENT)
    return Value(declared.default_value);
  const auto is_integer = [](AscendcValueKind kind) { return kind == ASCENDC_VALUE_INT || kind == ASCENDC_VALUE_BOOL; };
  if (given.kind != declared.kind && !(is_integer(given.kind) && is_integer(declared.kind))) {
    throw Failure(ACLNN_ERR_PARAM_INVALID, "The attribute '", declared.name, "' of ", op.name, " takes ",
                  kind_name(declared.kind), ", but got ", kind_name(given.kind),
                  ". Convert it: on a card the call reinterprets its bits.");
  }
  Value attribute(given);
  attribute.kind = declared.kind;
  if (declared.kind == ASCENDC_VALUE_BOOL) attribute.integer = given.integer != 0;
  return attribute;
}

std::vector<size_t> Arguments::matching_combinations() const {
  std::vector<size_t> found;
  for (size_t combination = 0; combination < op.combination_count; ++combination) {
    bool matches = true;
    for_each_tensor(
        [&](const auto& declared, const Value& value) { matches &= declared.dtypes[combination] == value.dtype; },
        /*repeats_in_place=*/true);
    if (matches) found.push_back(combination);
  }
  if (!found.empty()) return found;
  std::string given, declared_lists;
  for_each_tensor(
      [&](const auto& declared, const Value& value) { append(given, declared.name, ": ", dtype_name(value.dtype)); });
  for (size_t combination = 0; combination < op.combination_count; ++combination) {
    std::string list;
    for_each_tensor([&](const auto& declared, const Value&) {
      append(list, declared.name, ": ", dtype_name(declared.dtypes[combination]));
    });
    declared_lists += "\n  " + list;
  }
  throw Failure(ACLNN_ERR_PARAM_INVALID, op.name, " does not declare these dtypes (", given,
                "). Convert the tensors, or add the dtypes to its OpDef. It takes:", declared_lists);
}

HostResult Arguments::run(AscendcHostFunction function, AscendcHostCall& call) const {
  std::vector<AscendcValue> tensors[] = {plain(inputs), plain(outputs)};
  for (AscendcValue& output : tensors[1]) output.data = nullptr;
  for (size_t index = 0; index < inputs.size(); ++index) {
    AscendcValue& input = tensors[0][index];
    if (!is_array(input.kind)) input.data = nullptr;
    // Host code sees an array as a tensor of one dimension.
    if (is_array(input.kind)) input.sizes = reinterpret_cast<const int64_t*>(&inputs[index].count), input.count = 1;
  }
  const std::vector<AscendcValue> plain_attributes = plain(attributes);
  call.inputs = tensors[0].data();
  call.outputs = tensors[1].data();
  call.attributes = plain_attributes.data();
  return run_host_function(op, function, call);
}

std::string Arguments::describe_tensors() const {
  std::string list;
  for_each_tensor([&](const auto& declared, const Value& value) {
    append(list, declared.name, ": ", dtype_name(value.dtype),
           value.is_tensor() ? listed<int64_t>(value.sizes, value.count) : text("[", value.count, "]"));
  });
  return list;
}

std::string Arguments::describe_attributes() const {
  std::string list;
  for (size_t index = 0; index < attributes.size(); ++index) {
    const Value& value = attributes[index];
    append(list, op.attributes[index].name, "=",
           value.kind == ASCENDC_VALUE_FLOAT         ? text(value.real)
           : value.kind == ASCENDC_VALUE_STRING      ? text("'", static_cast<const char*>(value.data), "'")
           : value.kind == ASCENDC_VALUE_INT_ARRAY   ? listed<int64_t>(value.data, value.count)
           : value.kind == ASCENDC_VALUE_FLOAT_ARRAY ? listed<float>(value.data, value.count)
           : value.kind == ASCENDC_VALUE_BOOL_ARRAY  ? listed<bool>(value.data, value.count)
                                                     : text(value.integer));
  }
  return list;
}

}  // namespace ascendc::aclnn
