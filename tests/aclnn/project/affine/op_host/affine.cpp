// Affine is y = x * scale + bias. AddInto is x += y, in place.
#include "register/tilingdata_base.h"
#include "shared/elements.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(TilingData)
TILING_DATA_FIELD_DEF(uint32_t, length);
TILING_DATA_FIELD_DEF(uint32_t, share);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(Affine, TilingData)
REGISTER_TILING_DATA_CLASS(AddInto, TilingData)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const uint32_t cores = platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv();
  const uint32_t length = ElementsOf(context), share = std::max(64u, (length + cores - 1) / cores);
  const float* scale = context->GetAttrs()->GetAttrPointer<float>(0);
  TilingData tiling;
  tiling.set_length(length);
  tiling.set_share(share);
  tiling.set_scale(scale ? *scale : 1);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim((length + share - 1) / share);
  context->SetTilingKey(context->GetOptionalInputShape(1) ? 2 : 1);
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class Affine : public OpDef {
 public:
  explicit Affine(const char* name) : OpDef(name) {
    const std::vector<ge::DataType> dtypes{ge::DT_FLOAT, ge::DT_FLOAT16};
    Input("x").ParamType(REQUIRED).DataType(dtypes).Format({ge::FORMAT_ND, ge::FORMAT_ND}).AutoContiguous();
    Input("bias").ParamType(OPTIONAL).DataType(dtypes).AutoContiguous();
    Attr("scale").AttrType(OPTIONAL).Float(2);
    Output("y").DataType(dtypes).AutoContiguous();
    SetInferShape(ShapeOfFirstInput);
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};
OP_ADD(Affine);

class AddInto : public OpDef {
 public:
  explicit AddInto(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT});
    Input("y").DataType({ge::DT_FLOAT});
    Output("x").DataType({ge::DT_FLOAT});
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};
OP_ADD(AddInto);

}  // namespace ops
