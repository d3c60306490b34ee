"""Writes op_host/: the op's checks, its shape and dtype inference, its tiling function and its OpDef."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ascendc.compiler.projects import chip_families
from ascendc.engines.host import CHIP_TILE_BYTES
from ascendc.export.interface import Parameter
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing import launches
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.functions import attribute_symbol, dtype_symbol, presence_symbol, shape_symbol
from ascendc.export.tracing.paths import Gap, NoLaunch, Program
from ascendc.export.translation import NO_LAUNCH_KEY, Translation
from ascendc.export.writing import cxx, tiling_data
from ascendc.export.writing.cxx import Body, block
from ascendc.export.writing.tiling_data import TilingData

# Each kind's name in an OpDef, and the C++ that reads it.
_ATTRIBUTES = {
    "int": ("Int", "*Attribute<int64_t>(context, {})"),
    "float": ("Float", "*Attribute<float>(context, {})"),
    "bool": ("Bool", "*Attribute<bool>(context, {})"),
    "text": ("String", "Attribute<char>(context, {})"),
    "shape": ("ListInt", "ItemsOf(Attribute<gert::ContinuousVector>(context, {}))"),
}


def files(translation: Translation, data: TilingData) -> dict[str, str]:
    entry, code = translation.interface.entry, _HostCode(translation, data)
    functions = [*code.checks(), "", *code.infer_shape(), "", *code.infer_dtype(), "", *code.tiling()]
    if any("kTileBytes" in line for line in functions):
        functions[:0] = [
            "// A good size for one buffer in UB.",
            f"constexpr int64_t kTileBytes = {CHIP_TILE_BYTES};",
            "",
        ]
    text = cxx.source(
        [
            f"// The host code of {translation.interface.type_name}: its checks, inference, tiling and definition.",
            f'#include "{entry}_helpers.h"',
            f'#include "{entry}_tiling.h"',
            '#include "register/op_def_registry.h"',
            '#include "tiling/platform/platform_ascendc.h"',
            *("", "namespace {", "", *functions, "", "}  // namespace", ""),
            *("namespace ops {", "", *code.definition(), "", "}  // namespace ops"),
        ]
    )
    return {
        f"op_host/{entry}.cpp": text,
        f"op_host/{entry}_tiling.h": data.header(),
        f"op_host/{entry}_helpers.h": _helpers_for(text),
    }


def _helpers_for(code: str) -> str:
    """Leaves out the helpers that the code does not use."""
    kept: list[str] = []
    for paragraph in reversed(Path(__file__).with_name("host_helpers.h").read_text(encoding="utf-8").split("\n\n")):
        defined = re.search(r"^inline \S+ (\w+)\(", paragraph, re.MULTILINE)
        if not defined or any(f"{defined[1]}(" in text for text in (code, *kept)):
            kept.insert(0, paragraph)
    return "\n\n".join(kept)


def _python_beside(function: Callable[..., Any], program: Program) -> list[str]:
    if not program.gaps:
        return []
    return cxx.comment(
        f"The Python that this stands for:\n\n{textwrap.indent(textwrap.dedent(inspect.getsource(function)), '    ')}"
    )


class _HostCode:
    def __init__(self, translation: Translation, data: TilingData) -> None:
        self._translation, self._interface, self._data = translation, translation.interface, data
        self._readers = {
            launches.VECTOR_CORES: "platform.GetCoreNumAiv()",
            launches.CUBE_CORES: "platform.GetCoreNumAic()",
            **{
                symbol: f"BytesOf(platform, platform_ascendc::CoreMemType::{memory})"
                for memory, symbol in launches.MEMORY_BYTES.items()
            },
        }
        for index, tensor in enumerate(self._interface.inputs):
            get = "context->GetOptionalInput" if tensor.is_optional else "context->GetInput"
            self._readers[shape_symbol(tensor)] = f"SizesOf({get}Shape({index}))"
            self._readers[dtype_symbol(tensor)] = f"DtypeOf({get}Desc({index}))"
            self._readers[presence_symbol(tensor)] = f"{get}Desc({index}) != nullptr"
        for index, tensor in enumerate(self._interface.results):
            self._readers[shape_symbol(tensor)] = f"SizesOf(context->GetOutputShape({index}))"
            self._readers[dtype_symbol(tensor)] = f"DtypeOf(context->GetOutputDesc({index}))"
        for index, attribute in enumerate(self._interface.attributes):
            self._readers[attribute_symbol(attribute)] = _ATTRIBUTES[attribute.kind][1].format(index)
        self._result_shapes = [f"{result.name}_shape" for result in self._interface.results]

    def _body(self, roots: Iterable[Expression], taken: Iterable[str] = ()) -> Body:
        body = Body(self._readers, self._translation.names, roots, [name.lower() for name in taken])
        body.known[launches.TILE_BYTES] = "kTileBytes"
        return body

    def _body_for(self, program: Program, taken: Iterable[str]) -> Body:
        return self._body([*(test for test, _ in program.exits), *(program.values or {}).values()], taken)

    def _call_checks(self, shapes: list[str]) -> list[str]:
        call = f"CheckArguments({', '.join(['context', *shapes])})"
        return [
            *[f"Sizes {', '.join(shapes)};"] * bool(shapes),
            f"if ({call} != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;",
        ]

    def checks(self) -> list[str]:
        program = self._translation.allocation
        body = self._body_for(program, self._result_shapes)
        body.add_exits(program.exits)
        if program.values is not None:
            for result, name in zip(self._interface.results, self._result_shapes, strict=True):
                body.assign(name, program.values[shape_symbol(result)])
            body.lines.append("return ge::GRAPH_SUCCESS;")
        parameters = ", ".join(["Context* context", *(f"Sizes& {name}" for name in self._result_shapes)])
        purpose = "Checks the arguments" + ", and gives the shape of each output" * bool(self._result_shapes)
        return [
            f"// {purpose}. Inference and tiling both call it.",
            *_python_beside(self._interface.op._allocate, program),
            "template <class Context>",
            *block(f"ge::graphStatus CheckArguments({parameters})", body.lines),
        ]

    def infer_shape(self) -> list[str]:
        lines = self._call_checks(self._result_shapes)
        for index, output in enumerate(self._interface.outputs):
            sizes = self._readers[shape_symbol(output)] if output.is_mutated else self._result_shapes[index]
            line = f"SetSizes(context->GetOutputShape({index}), {sizes});"
            lines.append(f"if ({self._readers[presence_symbol(output)]}) {line}" if output.is_optional else line)
        return block(
            "ge::graphStatus InferOutputShapes(gert::InferShapeContext* context)", [*lines, "return ge::GRAPH_SUCCESS;"]
        )

    def _dtype_of(self, output: Parameter) -> Expression | None:
        if model := output if output.is_mutated else self._translation.input_with_dtype_of(output):
            return dtype_symbol(model)
        if len(choices := {column[output.name] for column in self._translation.columns}) == 1:
            return ex.constant(choices.pop())
        dtype = (self._translation.allocation.values or {}).get(dtype_symbol(output))
        return (
            dtype if dtype and all(each.op != "symbol" or each.bounds != ex.SIZES for each in ex.walk(dtype)) else None
        )

    def infer_dtype(self) -> list[str]:
        dtypes = list(map(self._dtype_of, self._interface.outputs))
        body = self._body(filter(None, dtypes))
        for index, tensor in enumerate(self._interface.inputs):
            body.known[dtype_symbol(tensor)] = f"context->Get{'Optional' * tensor.is_optional}InputDataType({index})"
        for index, (output, dtype) in enumerate(zip(self._interface.outputs, dtypes, strict=True)):
            if dtype is None:
                gap = Gap(f"the dtype of '{output.name}' does not follow from the dtypes and attributes alone")
                self._translation.notes.append(f"Dtype inference fails, because {gap}. Pass the outputs yourself.")
                body.add_exits([(ex.TRUE, gap)])
                break
            value = body.text(dtype)
            body.lines.append(f"context->SetOutputDataType({index}, {value});")
        else:
            body.lines.append("return ge::GRAPH_SUCCESS;")
        return block("ge::graphStatus InferOutputDtypes(gert::InferDataTypeContext* context)", body.lines)

    def tiling(self) -> list[str]:
        program, values = self._translation.tiling, self._translation.tiling.values
        body = self._body_for(program, self._result_shapes)
        body.lines += self._call_checks(self._result_shapes)
        for result, name in zip(self._interface.results, self._result_shapes, strict=True):
            given, body.known[shape_symbol(result)] = self._readers[shape_symbol(result)], name
            body.lines += block(
                f"if ({given} != {name})",
                [f'return FAIL("The output \'{result.name}\' must have the shape ", {name}, ".");'],
            )
        body.lines += ["", f"optiling::{self._data.name} data;"]
        body.add_exits(program.exits, no_launch="SetLaunch(context, data, kNoWorkKey, 1, 0)")
        if values is not None:
            setters = [
                f"data.set_{name}({self._converted(body, values[field], tiling_data.type_of(field))});"
                for field, names in self._data.fields.items()
                for name in names
                if field in values
            ]
            texts = {name: body.text(values[name]) for name in ("key", "blocks", "workspace")}
            launch = ", ".join(text if text == name else f"/*{name}=*/{text}" for name, text in texts.items())
            body.lines += [*setters, f"return SetLaunch(context, data, {launch});"]
        else:
            setters = [f"data.set_{name}(...);" for names in self._data.fields.values() for name in names]
            body.lines += cxx.comment("\n".join([*setters, "return SetLaunch(context, data, key, blocks, workspace);"]))
        lines = _with_platform(body.lines)
        return [
            *(["// The kernel does nothing under this key.", f"constexpr uint64_t kNoWorkKey = {NO_LAUNCH_KEY};", ""])
            * any(isinstance(ending, NoLaunch) for _, ending in program.exits),
            *self._set_launch(),
            "",
            *_python_beside(self._interface.launch, program),
            *block("ge::graphStatus ComputeTiling(gert::TilingContext* context)", lines),
        ]

    @staticmethod
    def _converted(body: Body, value: Expression, cxx_type: str) -> str:
        if cxx_type == "bool" and value.op == "static_cast<int64_t>" and value.operands[0].kind == "bool":
            return body.text(value.operands[0])
        text = body.text(value)
        return text if cxx_type == cxx.TYPES[value.kind] or value.is_constant else f"static_cast<{cxx_type}>({text})"

    def _set_launch(self) -> list[str]:
        parameters = f"gert::TilingContext* context, optiling::{self._data.name}& data, "
        parameters += "uint64_t key, int64_t blocks, int64_t workspace"
        return [
            "// `workspace` is the number of bytes that the kernel needs, without the system's part.",
            *block(
                f"ge::graphStatus SetLaunch({parameters})",
                [
                    "gert::TilingData* const raw = context->GetRawTilingData();",
                    "data.SaveToBuffer(raw->GetData(), raw->GetCapacity());",
                    "raw->SetDataSize(data.GetDataSize());",
                    "context->SetTilingKey(key);",
                    "context->SetBlockDim(static_cast<uint32_t>(blocks));",
                    *self._workspace(),
                    "return ge::GRAPH_SUCCESS;",
                ],
            ),
        ]

    def _workspace(self) -> list[str]:
        sources = {each.source for variant in self._translation.variants for each in variant.arguments}
        total = "platform.GetLibApiWorkSpaceSize() + static_cast<size_t>(workspace)"
        if sources.isdisjoint(("workspace", "scratch")):
            total = f"workspace == 0 ? 0 : {total}"  # The system's part is large.
        return _with_platform([f"context->GetWorkspaceSizes(1)[0] = {total};"])

    def definition(self) -> list[str]:
        interface, columns, lines = self._interface, self._translation.columns, []
        formats = f"{{{', '.join(['ge::FORMAT_ND'] * len(columns))}}}"
        for role, tensors in (("Input", interface.inputs), ("Output", interface.outputs)):
            for tensor in tensors:
                lines += [
                    f'this->{role}("{tensor.name}")',
                    f"    .ParamType({'OPTIONAL' if tensor.is_optional else 'REQUIRED'})",
                    f"    .DataType({cxx.literal([column[tensor.name] for column in columns])})",
                    f"    .Format({formats})",
                    f"    .UnknownShapeFormat({formats})",
                    "    .AutoContiguous();",
                ]
        for attribute in interface.attributes:
            presence, default = (
                ("REQUIRED", "") if attribute.default is None else ("OPTIONAL", cxx.literal(attribute.default))
            )
            lines.append(
                f'this->Attr("{attribute.name}").AttrType({presence}).{_ATTRIBUTES[attribute.kind][0]}({default});'
            )
        lines += [
            "this->SetInferShape(InferOutputShapes).SetInferDataType(InferOutputDtypes);",
            "this->AICore().SetTiling(ComputeTiling);",
            *(f'this->AICore().AddConfig("{family}");' for family in chip_families.FAMILIES),
        ]
        constructor = block(f"explicit {interface.type_name}(const char* name) : OpDef(name)", lines)
        head, *members = block(f"class {interface.type_name} : public OpDef", constructor, "};")
        return [
            "// The lists are parallel: each position is one combination of dtypes that the op takes.",
            *(head, " public:", *members, ""),
            f"OP_ADD({interface.type_name});",
        ]


def _with_platform(lines: list[str]) -> list[str]:
    first = next(
        (at for at, line in enumerate(lines) if re.search(r"= (.*\bplatform\.Get|BytesOf\(platform)", line)), None
    )
    declaration = "platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());"
    return lines if first is None else [*lines[:first], declaration, *lines[first:]]
