"""The C++ that an op starts from: its tiling data, its host code and its kernel's entry."""

from collections.abc import Sequence

from ascendc.compiler.projects.layout import snake_case
from ascendc.compiler.toolkit.msopgen.description import Op, Tensor


def of(op: Op, families: Sequence[str]) -> dict[str, str]:
    """Returns each file's text, by its path in the project."""
    name = snake_case(op.name)
    return {
        f"op_host/{name}_tiling.h": _tiling_header(op),
        f"op_host/{name}.cpp": _host_code(op, families),
        f"op_kernel/{name}.cpp": _kernel(op),
    }


def _tiling_header(op: Op) -> str:
    return f"""// What the tiling function of {op.name} tells its kernel.
#pragma once

#include "register/tilingdata_base.h"

namespace optiling {{

BEGIN_TILING_DATA_DEF({op.name}TilingData)
TILING_DATA_FIELD_DEF(uint64_t, length);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS({op.name}, {op.name}TilingData)

}}  // namespace optiling
"""


def _host_code(op: Op, families: Sequence[str]) -> str:
    configs = "".join(f'.AddConfig("{family}")' for family in families)
    # An optional input may be absent, and then has neither a shape nor a dtype.
    required = {index: tensor for index, tensor in enumerate(op.inputs) if tensor.presence == "REQUIRED"}
    first = next(iter(required), None)
    sized, shape = ("GetOutputShape(0)", "{1}") if first is None else (f"GetInputShape({first})",) * 2
    shapes, dtypes = [], []
    for index, output in enumerate(op.outputs):
        shapes.append(f"*context->GetOutputShape({index}) = {shape if first is None else f'*context->{shape}'};")
        alike = (f"context->GetInputDataType({at})" for at, each in required.items() if each.dtypes == output.dtypes)
        dtypes.append(f"context->SetOutputDataType({index}, {next(alike, f'DT_{output.dtypes[0]}')});")
    declarations = [
        *(_declaration("Input", tensor) for tensor in op.inputs),
        *(_declaration("Output", tensor) for tensor in op.outputs),
        *(f'Attr("{each.name}").AttrType({each.presence}).{each.method}({each.default});' for each in op.attributes),
    ]
    return f"""// The host code of {op.name}: its tiling function, its shape and dtype inference, and its definition.
#include <cmath>

#include "{snake_case(op.name)}_tiling.h"
#include "register/op_def_registry.h"

namespace optiling {{

static ge::graphStatus Tile(gert::TilingContext* context) {{
  // TODO: Split the work among blocks, and add what the kernel needs to the tiling data.
  {op.name}TilingData tiling;
  tiling.set_length(context->{sized}->GetStorageShape().GetShapeSize());
  context->SetBlockDim(1);
  context->GetWorkspaceSizes(1)[0] = 0;

  gert::TilingData* raw = context->GetRawTilingData();
  tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
  raw->SetDataSize(tiling.GetDataSize());
  return ge::GRAPH_SUCCESS;
}}

}}  // namespace optiling

namespace ge {{

static graphStatus InferShapes(gert::InferShapeContext* context) {{
  // TODO: Check each output's shape.
{_indented(shapes, 2)}
  return GRAPH_SUCCESS;
}}

static graphStatus InferDataTypes(gert::InferDataTypeContext* context) {{
  // TODO: Check each output's dtype.
{_indented(dtypes, 2)}
  return GRAPH_SUCCESS;
}}

}}  // namespace ge

namespace ops {{

class {op.name} : public OpDef {{
 public:
  explicit {op.name}(const char* name) : OpDef(name) {{
{_indented(declarations, 4)}
    SetInferShape(ge::InferShapes).SetInferDataType(ge::InferDataTypes);
    AICore().SetTiling(optiling::Tile){configs};
  }}
}};

OP_ADD({op.name});

}}  // namespace ops
"""


def _declaration(role: str, tensor: Tensor) -> str:
    dtypes = ", ".join(f"ge::DT_{name}" for name in tensor.dtypes)
    formats = ", ".join(f"ge::FORMAT_{name}" for name in tensor.formats)
    calls = [f"ParamType({tensor.presence})", f"DataType({{{dtypes}}})"]
    calls += [f"Format({{{formats}}})", f"UnknownShapeFormat({{{formats}}})"]
    return "\n        .".join([f'{role}("{tensor.name}")', *calls]) + ";"


def _kernel(op: Op) -> str:
    inputs = [tensor.name for tensor in op.inputs]
    names = [*inputs, *(f"{each.name}_ref" if each.name in inputs else each.name for each in op.outputs)]
    # The suffix keeps a name from being a keyword.
    parameters = "".join(f"GM_ADDR {name}_gm, " for name in names)
    return f"""// The kernel of {op.name}. The element types are {", ".join(f"DTYPE_{name.upper()}" for name in names)}.
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void {snake_case(op.name)}(
    {parameters}GM_ADDR workspace, GM_ADDR tiling) {{
  GET_TILING_DATA(tiling_data, tiling);
  // TODO: Compute the outputs. Until then, the op leaves them as they are.
}}
"""


def _indented(lines: list[str], spaces: int) -> str:
    return "\n".join(" " * spaces + line for line in lines)
