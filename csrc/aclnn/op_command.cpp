// Runs an OpCommand, whose attributes are by name and whose optional tensors may be left off the end.
#include <ascendc/op_command.h>

#include "executor.h"

namespace ascendc::aclnn {
namespace {

const char* attribute_name(const AscendcOpCommand& command, size_t index) {
  return static_cast<const char*>(command.attribute_names[index].data);
}

void add_attributes(const AscendcOpDef& op, const AscendcOpCommand& command, std::vector<AscendcValue>& arguments) {
  const size_t first = arguments.size();
  arguments.resize(first + op.attribute_count);
  for (size_t given = 0; given < command.attribute_count; ++given) {
    const std::string name = attribute_name(command, given);
    size_t index = 0;
    while (index < op.attribute_count && name != op.attributes[index].name) ++index;
    if (index == op.attribute_count) {
      std::string names;
      for (index = 0; index < op.attribute_count; ++index) names += text(index ? ", " : "", op.attributes[index].name);
      fail(ASCENDC_ERROR, op.name, " has no attribute '", name, "'. It has: ", names.empty() ? "none" : names, ".");
    }
    arguments[first + index] = command.attributes[given];
  }
  for (size_t index = 0; index < op.attribute_count; ++index) {
    const AscendcAttributeDef& declared = op.attributes[index];
    if (arguments[first + index].kind == ASCENDC_VALUE_ABSENT && declared.default_value.kind == ASCENDC_VALUE_ABSENT)
      fail(ASCENDC_ERROR, "The attribute '", declared.name, "' of ", op.name, " has no default. Give it with Attr.");
  }
}

// Returns them in the order of the op's C function.
std::vector<AscendcValue> arguments_of(const AscendcOpDef& op, const AscendcOpCommand& command) {
  if (command.input_count > op.input_count || command.output_count > op.output_count) {
    fail(ASCENDC_ERROR, op.name, " has ", op.input_count, " inputs and ", op.output_count, " outputs, but got ",
         command.input_count, " and ", command.output_count, ". Give them in the order of its OpDef.");
  }
  std::vector<AscendcValue> arguments(command.inputs, command.inputs + command.input_count);
  arguments.resize(op.input_count);
  add_attributes(op, command, arguments);
  for (size_t index = 0; index < op.output_count; ++index) {
    const AscendcValue output = index < command.output_count ? command.outputs[index] : AscendcValue{};
    const std::string name = op.outputs[index].name;
    size_t input = 0;
    while (input < op.input_count && name != op.inputs[input].name) ++input;
    if (input == op.input_count) {
      arguments.push_back(output);
    } else if (output.data != arguments[input].data) {
      fail(ASCENDC_ERROR, op.name, " writes '", name,
           "' in place. Give one contiguous tensor as its Input and Output.");
    }
  }
  return arguments;
}

void run_builtin(const AscendcOpCommand& command, AscendcStream* stream) {
  const std::string name = text("OpCommand ", command.name);
  const AscendcBuiltinOps* const builtins = builtin_ops();
  if (builtins == nullptr || !builtins->has(name.c_str())) refuse_unknown_op(name);
  const auto list = [](const AscendcValue* values, uint64_t count) {
    return AscendcValue{ASCENDC_VALUE_LIST, ACL_DT_UNDEFINED, count, values, nullptr, nullptr, 0, 0};
  };
  const AscendcValue lists[] = {
      list(command.inputs, command.input_count), list(command.attribute_names, command.attribute_count),
      list(command.attributes, command.attribute_count), list(command.outputs, command.output_count)};
  check(builtins->run(name.c_str(), lists, std::size(lists), stream));
}

}  // namespace
}  // namespace ascendc::aclnn

AscendcStatus ascendc_run_op_command(const AscendcOpCommand* given, AscendcStream* stream) {
  using namespace ascendc::aclnn;
  return ascendc::runtime::guarded([&] {
    const AscendcOpCommand command = ascendc::runtime::read_sized(given, sizeof(AscendcOpCommand));
    if (*command.name == '\0') fail(ASCENDC_ERROR, "This OpCommand has no name. Call Name before Run.");
    Op* const op = find_custom_op(command.name);
    if (op == nullptr) return run_builtin(command, stream);
    const std::vector<AscendcValue> arguments = arguments_of(*op->definition, command);
    prepare(*op, arguments.data(), arguments.size())->launch(stream);
  });
}
