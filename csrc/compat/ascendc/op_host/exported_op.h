// Turns an OpDef into the AscendcOpDef that the runtime reads.
#pragma once

#include <ascendc/runtime.h>

#include <cctype>
#include <exception>

#include "op_def.h"

namespace ascendc {
namespace op_host {

class ExportedOp {
 public:
  ExportedOp(const char* name, const ops::OpDef& declared) : declared_(declared) {
    apply_config_of(ascendc_current_chip()->family, name);
    std::vector<ops::OpParamDef*> tensors;
    for (ops::OpParamDef& input : declared_.inputs) tensors.push_back(&input);
    for (ops::OpParamDef& output : declared_.outputs) tensors.push_back(&output);
    const size_t combinations = list_combinations(tensors);
    for (const ops::OpParamDef* tensor : tensors) add(*tensor);
    for (const ops::OpAttrDef& attribute : declared_.attributes) add(attribute);

    const gert::OpImplRegisterV2& functions = declared_.core.functions;
    if (functions.tile == nullptr) refuse("it has no tiling function. Give one to AICore().SetTiling.");
    const size_t inputs = declared_.inputs.size();
    definition = {name,
                  refusal_.empty() ? nullptr : refusal_.c_str(),
                  inputs,
                  attributes_.size(),
                  tensors_.size() - inputs,
                  combinations,
                  tensors_.data(),
                  attributes_.data(),
                  tensors_.data() + inputs,
                  &catching<tile>,
                  functions.infer_shape ? &catching<infer_shape> : nullptr,
                  functions.infer_dtype ? &catching<infer_dtype> : nullptr,
                  &functions};
  }

  ExportedOp(const ExportedOp&) = delete;

  AscendcOpDef definition;

 private:
  void refuse(const std::string& reason) {
    if (refusal_.empty()) refusal_ = reason;
  }

  // An op's name and its kernel's differ only in case and underscores.
  static std::string letters_of(const std::string& name) {
    std::string letters;
    for (const unsigned char letter : name) {
      if (letter != '_') letters += static_cast<char>(std::tolower(letter));
    }
    return letters;
  }

  void apply_config_of(const std::string& chip, const char* op) {
    for (const auto& config : declared_.core.configs) {
      if (config.first != chip) continue;
      for (const ops::OpParamDef& input : config.second.inputs) declared_.Input(input.name.c_str()) = input;
      for (const ops::OpParamDef& output : config.second.outputs) declared_.Output(output.name.c_str()) = output;
      for (const std::string& kernel : config.second.kernel_names) {
        if (letters_of(kernel) != letters_of(op))
          refuse("its config for " + chip + " names the kernel " + kernel +
                 ", which is not supported. Name the kernel's file and entry after the op.");
      }
      return;
    }
    refuse("it is not declared for this chip. Add AICore().AddConfig(\"" + chip +
           "\") to its OpDef, or build and run it with an ASCENDC_SOC that it is declared for.");
  }

  // Leaves each tensor with one dtype for each combination that the op supports, and returns their number.
  size_t list_combinations(const std::vector<ops::OpParamDef*>& tensors) {
    size_t columns = 0, choices = 1;
    for (const ops::OpParamDef* tensor : tensors) {
      if (columns == 0 && !tensor->is_any_of) columns = tensor->dtypes.size();
      if (tensor->is_any_of) choices *= tensor->dtypes.size();
      if (tensor->dtypes.empty() || (!tensor->is_any_of && tensor->dtypes.size() != columns)) {
        refuse("the DataType list of '" + tensor->name + "' has " + std::to_string(tensor->dtypes.size()) +
               " entries. Give every input and output one entry for each combination of dtypes that the op takes.");
        return 0;
      }
    }
    if (columns == 0) columns = 1;
    // Every tensor has the format ND here, and the labels by rank mean the same layout.
    std::vector<size_t> usable;
    for (size_t column = 0; column < columns; ++column) {
      bool is_plain = true;
      for (const ops::OpParamDef* tensor : tensors) {
        const ge::Format format = column < tensor->formats.size() ? tensor->formats[column] : ge::FORMAT_ND;
        is_plain &= format != ge::FORMAT_FRACTAL_NZ && format != ge::FORMAT_FRACTAL_Z && format != ge::FORMAT_NC1HWC0;
      }
      if (is_plain) usable.push_back(column);
    }
    if (usable.empty()) refuse("it takes only the chip's blocked formats, and this SDK supports only FORMAT_ND.");
    size_t period = 1;
    for (ops::OpParamDef* tensor : tensors) {
      const std::vector<int32_t> given = tensor->dtypes;
      tensor->dtypes.clear();
      for (size_t choice = 0; choice < choices; ++choice) {
        for (const size_t column : usable)
          tensor->dtypes.push_back(given[tensor->is_any_of ? choice / period % given.size() : column]);
      }
      if (tensor->is_any_of) period *= given.size();
    }
    return choices * usable.size();
  }

  void add(const ops::OpParamDef& tensor) {
    if (tensor.presence == ops::DYNAMIC)
      refuse("'" + tensor.name + "' is DYNAMIC, and lists of tensors are not supported. Declare each tensor.");
    if (tensor.has_initial_value)
      refuse("'" + tensor.name + "' has an InitValue, which is not supported. Fill the tensor before the call.");
    tensors_.push_back({tensor.name.c_str(), tensor.dtypes.data(), tensor.presence == ops::OPTIONAL,
                        tensor.is_value_dependent, tensor.strides});
  }

  void add(const ops::OpAttrDef& attribute) {
    if (attribute.kind == ASCENDC_VALUE_ABSENT)
      refuse("the attribute '" + attribute.name + "' has no type. Give it one, such as .Int().");
    const AscendcValue fallback{attribute.has_default ? attribute.kind : ASCENDC_VALUE_ABSENT,
                                ACL_DT_UNDEFINED,
                                attribute.count,
                                attribute.bytes.c_str(),
                                nullptr,
                                nullptr,
                                attribute.integer,
                                attribute.real};
    attributes_.push_back({attribute.name.c_str(), attribute.kind, fallback});
  }

  using Functions = gert::OpImplRegisterV2;

  static ge::graphStatus tile(const Functions& functions, const AscendcOpDef& op, AscendcHostCall& call) {
    if (functions.parse != nullptr) return functions.tile_with_info(functions, op, call);
    gert::TilingContext context(op, call, nullptr);
    return functions.tile(&context);
  }

  static ge::graphStatus infer_shape(const Functions& functions, const AscendcOpDef& op, AscendcHostCall& call) {
    gert::InferShapeContext context(op, call);
    return functions.infer_shape(&context);
  }

  static ge::graphStatus infer_dtype(const Functions& functions, const AscendcOpDef& op, AscendcHostCall& call) {
    gert::InferDataTypeContext context(op, call);
    return functions.infer_dtype(&context);
  }

  // An exception must not leave this library, whose C++ ABI may differ from the runtime's.
  template <ge::graphStatus (*function)(const Functions&, const AscendcOpDef&, AscendcHostCall&)>
  static uint32_t catching(const AscendcOpDef* op, AscendcHostCall* call) {
    char reason[512] = "it threw an exception.";
    try {
      return function(*static_cast<const Functions*>(op->context), *op, *call);
    } catch (const std::exception& error) {
      snprintf(reason, sizeof(reason), "it threw an exception: %s", error.what());
    } catch (...) {
    }
    ascendc_host_abort(reason);
  }

  ops::OpDef declared_;
  std::string refusal_;
  std::vector<AscendcTensorDef> tensors_;
  std::vector<AscendcAttributeDef> attributes_;
};

}  // namespace op_host
}  // namespace ascendc
