// An op that goes wrong in the way that its attribute names.
#include <cassert>
#include <stdexcept>

#include "../op_kernel/faulty_tiling.h"
#include "shared/elements.h"
#include "tiling/tiling_api.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  const std::string fault = context->GetAttrs()->GetStr(0);
  const uint32_t length = ElementsOf(context);
  gert::TilingData* raw = context->GetRawTilingData();
  aclAppLog(ACL_ERROR, __FILE__, __FUNCTION__, __LINE__, "tiling %u elements", length);
  *context->GetTilingData<FaultyTiling>() = {fault == "input", fault == "workspace" ? 16u : 15u,
                                             length - (fault == "tail")};
  *context->GetWorkspaceSizes(1) =
      platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetLibApiWorkSpaceSize() + 64;
  context->SetTilingKey(fault == "key" ? 7 : 1);
  if (fault != "no blocks") context->SetBlockDim(fault == "many blocks" ? 1 << 20 : 1);

  if (fault == "status") return ge::GRAPH_FAILED;
  if (fault == "division") context->SetBlockDim(8 / (length - 4));
  if (fault == "null") context->SetBlockDim(context->GetInputShape(5)->GetStorageShape().GetDim(0));
  if (fault == "size") raw->SetDataSize(raw->GetCapacity() + 1);
  if (fault == "overflow") memset(raw->GetData(), 1, raw->GetCapacity() + length);
  if (fault == "exception") throw std::out_of_range("no such axis");
  if (fault == "second workspace") context->GetWorkspaceSizes(1)[1] = 5;
  if (fault == "short") raw->SetDataSize(4);
  if (fault == "cube") {
    TCubeTiling cube;
    matmul_tiling::MatmulApiTiling tiler;
    tiler.SetShape(512, 512, 64);
    tiler.SetFixSplit(512, 512);
    if (tiler.GetTiling(cube) == -1) return ge::GRAPH_FAILED;
  }
  assert(fault != "assert");
  for (volatile bool is_endless = fault == "endless"; is_endless;) {
  }
  return ge::GRAPH_SUCCESS;
}

namespace ops {

struct Faulty : OpDef {
  explicit Faulty(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT});
    Attr("fault").String("");
    Output("y").DataType({ge::DT_FLOAT});
    SetInferShape(ShapeOfFirstInput).AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};
OP_ADD(Faulty);

}  // namespace ops
