"""Writes a project with one op, which stores a number from its tiling function plus one from its kernel."""

from ascendc.compiler.projects.layout import snake_case

HOST = """#include "register/op_def_registry.h"
BEGIN_TILING_DATA_DEF(TilingData)
TILING_DATA_FIELD_DEF(int32_t, number);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(NAME, TilingData)
static ge::graphStatus Tile(gert::TilingContext* context) {
  TilingData tiling;
  tiling.set_number(10);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  return context->SetBlockDim(1);
}
struct NAME : ops::OpDef {
  explicit NAME(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_INT32});
    Output("x").DataType({ge::DT_INT32});
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};
OP_ADD(NAME);
"""
KERNEL = """#include "kernel_operator.h"
extern "C" __global__ __aicore__ void NAME(GM_ADDR x, GM_ADDR x_ref, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  AscendC::GlobalTensor<int32_t> target;
  target.SetGlobalBuffer((__gm__ int32_t*)x_ref);
  target.SetValue(0, data.number + 1);
}
"""


def write(folder, op="Store", host=(), kernel=()):
    """`host` and `kernel` are pairs of a text to replace and its replacement."""
    for half, text, name, edits in (("op_host", HOST, op, host), ("op_kernel", KERNEL, snake_case(op), kernel)):
        for old, new in edits:
            assert old in text
            text = text.replace(old, new, 1)
        (folder / half).mkdir(parents=True, exist_ok=True)
        (folder / half / f"{snake_case(op)}.cpp").write_text(text.replace("NAME", name))
    return folder
