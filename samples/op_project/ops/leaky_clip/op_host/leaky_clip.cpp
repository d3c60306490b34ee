// The host code of LeakyClip: its tiling function, its shape and dtype inference, and its definition.
#include <algorithm>
#include <cmath>

#include "leaky_clip_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace {

constexpr int64_t kBuffers = 4;        // The kernel has two for its input and two for its output.
constexpr int64_t kBlockBytes = 32;    // A buffer in UB, the core's local memory, is a multiple of this.
constexpr int64_t kTileBytes = 16384;  // A good size for one buffer.
constexpr uint64_t kWithoutCeiling = 1, kWithCeiling = 2;  // The tiling keys.

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Runs at each call. It divides the work among the cores, and picks the kernel's variant.
ge::graphStatus ComputeTiling(gert::TilingContext* context) {
  platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  uint64_t ub_bytes = 0;
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_bytes);
  const int64_t tile_bytes = std::min<int64_t>(kTileBytes, ub_bytes / kBuffers / kBlockBytes * kBlockBytes);
  const int64_t tile_length = tile_bytes / ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());

  // Each block gets the same number of whole tiles, and the last gets what is left. Even an empty x needs one block.
  const int64_t length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
  const int64_t tiles = std::max<int64_t>(1, CeilDiv(length, tile_length));
  const int64_t tiles_per_block = CeilDiv(tiles, platform.GetCoreNumAiv());
  const int64_t blocks = CeilDiv(tiles, tiles_per_block), block_length = tiles_per_block * tile_length;
  const float slope = *context->GetAttrs()->GetAttrPointer<float>(0);
  const float ceiling = *context->GetAttrs()->GetAttrPointer<float>(1);

  optiling::LeakyClipTilingData tiling;
  tiling.set_block_length(block_length);
  tiling.set_tail_length(length - (blocks - 1) * block_length);
  tiling.set_tile_length(static_cast<uint32_t>(tile_length));
  tiling.set_slope(slope);
  tiling.set_ceiling(ceiling);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());

  context->SetBlockDim(static_cast<uint32_t>(blocks));
  context->SetTilingKey(ceiling == INFINITY ? kWithoutCeiling : kWithCeiling);
  context->GetWorkspaceSizes(1)[0] = 0;  // For scratch memory, ask for GetLibApiWorkSpaceSize() plus your own bytes.
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferOutputShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferOutputDtype(gert::InferDataTypeContext* context) {
  return context->SetOutputDataType(0, context->GetInputDataType(0));
}

}  // namespace

namespace ops {

// The lists are parallel: each position is one combination of dtypes that the op takes.
class LeakyClip : public OpDef {
 public:
  explicit LeakyClip(const char* name) : OpDef(name) {
    this->Input("x")
        .ParamType(REQUIRED)
        .DataType({ge::DT_FLOAT, ge::DT_FLOAT16})
        .Format({ge::FORMAT_ND, ge::FORMAT_ND})
        .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND})
        .AutoContiguous();
    this->Output("y")
        .ParamType(REQUIRED)
        .DataType({ge::DT_FLOAT, ge::DT_FLOAT16})
        .Format({ge::FORMAT_ND, ge::FORMAT_ND})
        .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND});
    this->Attr("slope").Float();
    this->Attr("ceiling").Float();  // Infinity for none.
    this->SetInferShape(InferOutputShape).SetInferDataType(InferOutputDtype);
    this->AICore().SetTiling(ComputeTiling).AddConfig("ascend910b").AddConfig("ascend910_93");
  }
};

OP_ADD(LeakyClip);

}  // namespace ops
