// The macros that register a project's ops and tiling structs, and the function through which the runtime finds them.
#pragma once

#include <cstring>

#include "exported_op.h"
#include "tiling_data.h"

namespace ascendc {
namespace op_host {

// Each library of host code has its own. A registration in a header is repeated by every source that includes it.
class __attribute__((visibility("hidden"))) Registry {
 public:
  static Registry& instance() {
    static Registry* const registry = new Registry();
    return *registry;
  }

  // An OpDef is constructed later, once every source of the library has initialised its own globals.
  bool add_op(const char* name, ops::OpDef (*declare)()) { return ops_.emplace_back(name, declare), true; }
  bool add_tiling(const char* op, const AscendcTilingStruct* tiling) { return tilings_.push_back({op, tiling}), true; }
  gert::OpImplRegisterV2& functions_of(const char* name) {
    for (auto& functions : functions_) {
      if (std::strcmp(functions.first, name) == 0) return functions.second;
    }
    functions_.emplace_back(name, gert::OpImplRegisterV2());
    return functions_.back().second;
  }

  AscendcHostCode export_all() {
    for (const auto& op : ops_) {
      ops::OpDef declared = op.second();
      const gert::OpImplRegisterV2 own = declared.core.functions;
      gert::OpImplRegisterV2& joined = declared.core.functions = functions_of(op.first);
      if (own.tile) joined.tile = own.tile;
      if (own.infer_shape) joined.infer_shape = own.infer_shape;
      if (own.infer_dtype) joined.infer_dtype = own.infer_dtype;
      definitions_.push_back((new ExportedOp(op.first, declared))->definition);
    }
    return {ASCENDC_OP_HOST_ABI_VERSION, definitions_.size(), tilings_.size(), definitions_.data(), tilings_.data()};
  }

 private:
  std::vector<std::pair<const char*, ops::OpDef (*)()>> ops_;
  std::deque<std::pair<const char*, gert::OpImplRegisterV2>> functions_;
  std::vector<AscendcTilingRegistration> tilings_;
  std::vector<AscendcOpDef> definitions_;
};

// The static must be hidden, or the dynamic loader would share it between libraries.
__attribute__((visibility("hidden"))) inline const AscendcHostCode* exported_code() {
  static const AscendcHostCode code = Registry::instance().export_all();
  return &code;
}

}  // namespace op_host
}  // namespace ascendc

// This is emitted only by a source that takes its address, as OP_ADD does. The others need not compile all of the
// above.
extern "C" ASCENDC_API inline const AscendcHostCode* ascendc_host_code() { return ::ascendc::op_host::exported_code(); }

#define ASCENDC_PASTE(first, second) first##second
#define ASCENDC_AT_LOAD(number) __attribute__((used)) static const auto ASCENDC_PASTE(ascendc_registered_, number)
#define ASCENDC_REGISTRY ::ascendc::op_host::Registry::instance()

#define OP_ADD(Op, ...)                              \
  ASCENDC_AT_LOAD(__COUNTER__) = &ascendc_host_code; \
  ASCENDC_AT_LOAD(__COUNTER__) = ASCENDC_REGISTRY.add_op(#Op, []() -> ::ops::OpDef { return Op(#Op); });

#define IMPL_OP(Op) ASCENDC_AT_LOAD(__COUNTER__) = ASCENDC_REGISTRY.functions_of(#Op)
#define IMPL_OP_OPTILING(Op) IMPL_OP(Op)
#define IMPL_OP_INFERSHAPE(Op) IMPL_OP(Op)

#define REGISTER_TILING_DATA_CLASS(Op, Struct) \
  ASCENDC_AT_LOAD(__COUNTER__) = ASCENDC_REGISTRY.add_tiling(#Op, ::ascendc::op_host::Describer<Struct>::describe());
