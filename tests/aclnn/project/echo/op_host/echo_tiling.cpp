#include "tiling/tiling_api.h"

namespace optiling {

enum class Flag : int8_t { kOff = -1, kOn = 1 };
constexpr int kSizes = 2;

BEGIN_TILING_DATA_DEF(Lists)
TILING_DATA_FIELD_DEF(uint8_t, letter)
TILING_DATA_FIELD_DEF_ARR(int64_t, kSizes, sizes)
TILING_DATA_FIELD_DEF(float, weight)
END_TILING_DATA_DEF

// Another op of this project has a struct of this name.
BEGIN_TILING_DATA_DEF(TilingData)
TILING_DATA_FIELD_DEF(Flag, flag)
TILING_DATA_FIELD_DEF_STRUCT(Lists, lists)
TILING_DATA_FIELD_DEF_STRUCT(UnPadTiling, matrix)
TILING_DATA_FIELD_DEF(int16_t, count)
TILING_DATA_FIELD_DEF(size_t, cores)
TILING_DATA_FIELD_DEF(int64_t, first_length)
END_TILING_DATA_DEF

REGISTER_TILING_DATA_CLASS(ListsOp, Lists)
REGISTER_TILING_DATA_CLASS(Echo, TilingData)

struct Chip {
  size_t cores;
};

static ge::graphStatus Parse(gert::TilingParseContext* context) {
  context->GetCompiledInfo<Chip>()->cores =
      platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv();
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::RuntimeAttrs& attributes = *context->GetAttrs();
  const gert::Shape& shape = context->GetInputShape(1)->GetOriginShape();
  const gert::Tensor* lengths = context->GetOptionalInputTensor(2);
  TilingData tiling;
  tiling.set_count(*attributes.GetAttrPointer<int32_t>(0));
  tiling.set_flag(*attributes.GetBool(2) ? Flag::kOn : Flag::kOff);
  tiling.set_cores(context->GetCompileInfo<Chip>()->cores);
  tiling.set_first_length(lengths ? lengths->GetData<int64_t>()[0] * lengths->GetShapeSize() : -1);
  tiling.lists.set_letter(attributes.GetStr(3)[1]);
  tiling.lists.set_sizes(attributes.GetListInt(4)->GetData());
  const auto* weights = attributes.GetAttrPointer<gert::ContinuousVector>(5);
  tiling.lists.set_weight(*attributes.GetFloat(1) *
                          static_cast<const float*>(weights->GetData())[weights->GetSize() - 1]);
  AscendC::UnPadTilingFunc(ge::Shape({shape[0], shape.GetDim(1)}), 0, sizeof(float), tiling.matrix);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetTilingKey(shape[0]);  // The kernel tests no key.
  return context->SetBlockDim(1);
}

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = {10};
  context->GetOutputShape(1)->AppendDim(*context->GetAttrs()->GetInt(0) == 99 ? -1 : 1);
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferDtype(gert::InferDataTypeContext* context) {
  return context->SetOutputDataType(1, context->GetInputDataType(1));
}

IMPL_OP_OPTILING(Echo).Tiling(Tile).TilingParse<Chip>(Parse).TilingInputsDataDependency({2});
IMPL_OP_INFERSHAPE(Echo).InferShape(InferShape).InferDataType(InferDtype);

}  // namespace optiling
