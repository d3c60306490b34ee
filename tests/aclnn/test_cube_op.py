"""An operator project whose tiling function tiles a Matmul, and whose kernel declares no task type."""

import os
from unittest import mock

import pytest
import torch

import ascendc
from support import ENGINE, capture

HOST = """
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"
using namespace matmul_tiling;
BEGIN_TILING_DATA_DEF(ProductTiling)
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(AddProduct, ProductTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const auto a = context->GetInputShape(1)->GetStorageShape(), b = context->GetInputShape(2)->GetStorageShape();
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  MultiCoreMatmulTiling tiler(platform);
  tiler.SetDim(6);
  tiler.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetCType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  tiler.SetShape(a.GetDim(0), b.GetDim(1), a.GetDim(1));
  tiler.SetOrgShape(a.GetDim(0), b.GetDim(1), a.GetDim(1));
  ProductTiling tiling;
  if (tiler.GetTiling(tiling.cube) == -1) return ge::GRAPH_FAILED;
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
  return context->SetBlockDim(3);
}

struct AddProduct : ops::OpDef {
  explicit AddProduct(const char* name) : OpDef(name) {
    Input("c").DataType({ge::DT_FLOAT});
    Input("a").DataType({ge::DT_FLOAT16});
    Input("b").DataType({ge::DT_FLOAT16});
    Output("c").DataType({ge::DT_FLOAT});
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};
OP_ADD(AddProduct);
"""
KERNEL = """
#include "lib/matmul_intf.h"
using namespace matmul;
template <class T> GlobalTensor<T> At(GM_ADDR start, int offset) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((__gm__ T*)start + offset);
  return tensor;
}

extern "C" __global__ __aicore__ void add_product(GM_ADDR, GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  const TCubeTiling& t = data.cube;
  using Input = MatmulType<TPosition::GM, CubeFormat::ND, half>;
  TPipe pipe;
  Matmul<Input, Input, MatmulType<TPosition::GM, CubeFormat::ND, float>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
  const int across = t.N / t.singleCoreN;
  const int row = GetBlockIdx() / across * t.singleCoreM, column = GetBlockIdx() % across * t.singleCoreN;
  mm.SetTensorA(At<half>(a, row * t.Ka)), mm.SetTensorB(At<half>(b, column));
  mm.IterateAll(At<float>(c, row * t.N + column), 1);
  mm.End();
}
"""


@pytest.mark.slow
def test_it_runs_eagerly_and_in_a_graph(write, tmp_path):
    write("op_host/add_product.cpp", HOST)
    write("op_kernel/add_product.cpp", KERNEL)
    with mock.patch.dict(os.environ):
        project = ascendc.load_project(tmp_path)
    a, b = torch.randint(-8, 8, (96, 50)).half().npu(), torch.randint(-8, 8, (50, 192)).half().npu()
    c = torch.ones(96, 192).npu()
    with ascendc.check(ENGINE == "host"):
        project.AddProduct(c, a, b)
    graph, _ = capture(lambda: project.AddProduct(c, a, b))
    graph.replay()
    assert torch.equal(c.cpu(), 1 + 2 * a.cpu().float() @ b.cpu().float())
