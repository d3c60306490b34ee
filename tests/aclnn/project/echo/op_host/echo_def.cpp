// Echo writes what its tiling function saw into its outputs. Its functions are in another source.
#include "register/op_def_registry.h"

namespace ops {

struct Echo : OpDef {
  explicit Echo(const char* name) : OpDef(name) {
    Input("unused").ParamType(OPTIONAL).DataTypeList({ge::DT_INT8, ge::DT_BF16});
    Input("x").DataTypeList({ge::DT_FLOAT, ge::DT_INT32});
    Input("lengths").ParamType(OPTIONAL).DataTypeList({ge::DT_INT64}).ValueDepend(OPTIONAL);
    Attr("count").Int();
    Attr("lambda").Float(0.5);
    Attr("flag").Bool(true);
    Attr("mode").String("ab");
    Attr("sizes").ListInt({7, 8});
    Attr("weights").ListFloat({1.5});
    Output("seen").DataTypeList({ge::DT_INT64});
    Output("scaled").DataTypeList({ge::DT_FLOAT, ge::DT_INT32});
    AICore().AddConfig("ascend310p").AddConfig("ascend910b");
  }
};
OP_ADD(Echo);

}  // namespace ops
