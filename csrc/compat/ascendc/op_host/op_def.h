// OpDef and IMPL_OP, with which a project declares an op. The lower-case members are for registry.h.
#pragma once

#include <deque>

#include "contexts.h"

namespace gert {

// An op's host functions. They may be given in its OpDef, or apart from it with IMPL_OP.
class OpImplRegisterV2 {
 public:
  using TilingFunction = ge::graphStatus (*)(TilingContext*);
  using ParseFunction = ge::graphStatus (*)(TilingParseContext*);
  using ShapeFunction = ge::graphStatus (*)(InferShapeContext*);
  using DtypeFunction = ge::graphStatus (*)(InferDataTypeContext*);

  OpImplRegisterV2& Tiling(TilingFunction function, size_t /*capacity*/ = 0) { return tile = function, *this; }
  OpImplRegisterV2& InferShape(ShapeFunction function) { return infer_shape = function, *this; }
  OpImplRegisterV2& InferDataType(DtypeFunction function) { return infer_dtype = function, *this; }

  template <class Info>
  OpImplRegisterV2& TilingParse(ParseFunction function) {
    parse = function;
    tile_with_info = [](const OpImplRegisterV2& functions, const AscendcOpDef& op, AscendcHostCall& call) {
      Info info{};
      TilingParseContext parsing(op, call, &info);
      TilingContext tiling(op, call, &info);
      const ge::graphStatus status = functions.parse(&parsing);
      return status == ge::GRAPH_SUCCESS ? functions.tile(&tiling) : status;
    };
    return *this;
  }

  // ValueDepend, in the OpDef, is what changes the op's C function.
  OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }
  OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }

  TilingFunction tile = nullptr;
  ParseFunction parse = nullptr;
  ge::graphStatus (*tile_with_info)(const OpImplRegisterV2&, const AscendcOpDef&, AscendcHostCall&) = nullptr;
  ShapeFunction infer_shape = nullptr;
  DtypeFunction infer_dtype = nullptr;
};

}  // namespace gert

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };

class OpParamDef {
 public:
  explicit OpParamDef(const char* name) : name(name) {}

  OpParamDef& ParamType(Option option) { return presence = option, *this; }
  OpParamDef& DataType(const std::vector<ge::DataType>& given) {
    return dtypes.assign(given.begin(), given.end()), *this;
  }
  OpParamDef& DataTypeList(const std::vector<ge::DataType>& given) { return is_any_of = true, DataType(given); }
  OpParamDef& Format(const std::vector<ge::Format>& given) { return formats = given, *this; }
  OpParamDef& FormatList(const std::vector<ge::Format>&) { return *this; }
  OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
  OpParamDef& AutoContiguous() { return strides = ASCENDC_STRIDES_COPIED, *this; }
  OpParamDef& IgnoreContiguous() { return strides = ASCENDC_STRIDES_IGNORED, *this; }
  OpParamDef& ValueDepend(Option) { return is_value_dependent = true, *this; }
  template <class... Value>
  OpParamDef& InitValue(Value...) {
    return has_initial_value = true, *this;
  }

  std::string name;
  Option presence = REQUIRED;
  std::vector<int32_t> dtypes;
  bool is_any_of = false;  // Each dtype goes with every combination of the other tensors' dtypes.
  std::vector<ge::Format> formats;
  AscendcStrides strides = ASCENDC_STRIDES_UNDECLARED;
  bool is_value_dependent = false, has_initial_value = false;
};

class OpAttrDef {
 public:
  explicit OpAttrDef(const char* name) : name(name) {}

  OpAttrDef& AttrType(Option option) { return has_default |= option == OPTIONAL, *this; }
  OpAttrDef& Int() { return of_kind(ASCENDC_VALUE_INT); }
  OpAttrDef& Float() { return of_kind(ASCENDC_VALUE_FLOAT); }
  OpAttrDef& Bool() { return of_kind(ASCENDC_VALUE_BOOL); }
  OpAttrDef& String() { return of_kind(ASCENDC_VALUE_STRING); }
  OpAttrDef& ListInt() { return of_kind(ASCENDC_VALUE_INT_ARRAY); }
  OpAttrDef& ListFloat() { return of_kind(ASCENDC_VALUE_FLOAT_ARRAY); }
  OpAttrDef& ListBool() { return of_kind(ASCENDC_VALUE_BOOL_ARRAY); }
  OpAttrDef& Int(int64_t value) { return integer = value, Int().AttrType(OPTIONAL); }
  OpAttrDef& Float(float value) { return real = value, Float().AttrType(OPTIONAL); }
  OpAttrDef& Bool(bool value) { return integer = value, Bool().AttrType(OPTIONAL); }
  OpAttrDef& String(const char* value) { return bytes = value, String().AttrType(OPTIONAL); }
  OpAttrDef& ListInt(const std::vector<int64_t>& values) { return ListInt().with_default<int64_t>(values); }
  OpAttrDef& ListFloat(const std::vector<float>& values) { return ListFloat().with_default<float>(values); }
  OpAttrDef& ListBool(const std::vector<bool>& values) { return ListBool().with_default<bool>(values); }

  std::string name;
  AscendcValueKind kind = ASCENDC_VALUE_ABSENT;
  bool has_default = false;
  int64_t integer = 0;
  double real = 0;
  std::string bytes;  // Of a string, or of a list's elements.
  uint64_t count = 0;

 private:
  OpAttrDef& of_kind(AscendcValueKind chosen) { return kind = chosen, *this; }

  template <class T>
  OpAttrDef& with_default(const std::vector<T>& values) {
    bytes.clear();
    for (const T value : values) bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    return count = values.size(), AttrType(OPTIONAL);
  }
};

// The inputs and outputs of an op, or those of them that differ on one chip.
class OpParams {
 public:
  OpParamDef& Input(const char* name) { return named(inputs, name); }
  OpParamDef& Output(const char* name) { return named(outputs, name); }

  std::deque<OpParamDef> inputs, outputs;

 protected:
  template <class Definition>
  static Definition& named(std::deque<Definition>& definitions, const char* name) {
    for (Definition& definition : definitions) {
      if (definition.name == name) return definition;
    }
    definitions.emplace_back(name);
    return definitions.back();
  }
};

// The flags steer the vendor's graph compiler, which an aclnn call does not use.
class OpAICoreConfig : public OpParams {
 public:
  OpAICoreConfig() = default;
  explicit OpAICoreConfig(const char* /*chip*/) {}

  OpAICoreConfig& DynamicCompileStaticFlag(bool) { return *this; }
  OpAICoreConfig& DynamicFormatFlag(bool) { return *this; }
  OpAICoreConfig& DynamicRankSupportFlag(bool) { return *this; }
  OpAICoreConfig& DynamicShapeSupportFlag(bool) { return *this; }
  OpAICoreConfig& NeedCheckSupportFlag(bool) { return *this; }
  OpAICoreConfig& PrecisionReduceFlag(bool) { return *this; }
  OpAICoreConfig& ExtendCfgInfo(const std::string& key, const std::string& value) {
    if (key == "opFile.value" || key == "opInterface.value") kernel_names.push_back(value);
    return *this;
  }

  std::vector<std::string> kernel_names;
};

class OpAICoreDef {
 public:
  OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingFunction function) { return functions.Tiling(function), *this; }
  OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = OpAICoreConfig()) {
    return configs.emplace_back(chip, config), *this;
  }

  gert::OpImplRegisterV2 functions;
  std::vector<std::pair<std::string, OpAICoreConfig>> configs;
};

class OpDef : public OpParams {
 public:
  explicit OpDef(const char* /*name*/) {}

  OpAttrDef& Attr(const char* name) { return named(attributes, name); }
  OpAICoreDef& AICore() { return core; }
  OpDef& SetInferShape(gert::OpImplRegisterV2::ShapeFunction function) {
    return core.functions.InferShape(function), *this;
  }
  OpDef& SetInferDataType(gert::OpImplRegisterV2::DtypeFunction function) {
    return core.functions.InferDataType(function), *this;
  }

  std::deque<OpAttrDef> attributes;
  OpAICoreDef core;
};

}  // namespace ops
