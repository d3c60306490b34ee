"""Gathers the files of an exported project, and adds its README and the JSON that `msopgen` reads."""

import json
import textwrap
from typing import Any

from ascendc.export.interface import Parameter
from ascendc.export.translation import Translation
from ascendc.export.writing import binding, cxx, host_code
from ascendc.export.writing.kernel_code import KernelCode
from ascendc.export.writing.tiling_data import TilingData

_ATTRIBUTE_TYPES = {"int": "int", "float": "float", "bool": "bool", "text": "string", "shape": "list_int"}

_README = """\
# {type_name}

An operator project for the Ascend A2 and A3 chips, generated from the PyTorch op `{name}`. **It has not been built
with the vendor's toolkit or run on a card.** The steps below are those that public operator projects take.

| Path | What it holds |
|---|---|
| `op_host/` | The op's definition, its checks, its shape and dtype inference, and its tiling function |
| `op_kernel/` | The kernel |
| `{entry}.json` | The op's description, from which `msopgen` makes the build files |
| `binding/` | The Python package `{package}`, which registers `torch.ops.{dotted}` |
{tests_row}{lists}
## Build

On a machine with the toolkit, torch and torch_npu, and with your card's name after `ai_core-`:

```sh
msopgen gen -i {entry}.json -c ai_core-Ascend910B2 -lan cpp -out build
cp op_host/* build/op_host/
cp op_kernel/* build/op_kernel/
(cd build && ./build.sh && ./build_out/custom_opp_*.run)
pip install --no-build-isolation ./binding
{test_command}```

If the toolkit already has an op named {type_name}, rename this one first.
"""


def files(translation: Translation) -> dict[str, str]:
    """By their paths in the project."""
    interface = translation.interface
    data = TilingData(interface.type_name, translation.variants)
    found = host_code.files(translation, data) | KernelCode(translation, data).files | binding.files(translation)
    has_test = any(path.startswith("tests/") for path in found)
    found[f"{interface.entry}.json"] = _description(translation)
    found["README.md"] = _README.format(
        type_name=interface.type_name,
        name=interface.op.name,
        dotted=interface.op.name.replace("::", "."),
        entry=interface.entry,
        package=binding.package_name(interface),
        tests_row="| `tests/` | A comparison with the op's reference in plain PyTorch |\n" * has_test,
        test_command="pytest tests\n" * has_test,
        lists="".join(f"\n## {title}\n\n{text}\n" for title, text in remarks(translation).items()),
    )
    return found


def remarks(translation: Translation) -> dict[str, str]:
    """What the user must know about the project, by title. It is complete once `files` has run."""
    found, host = {}, f"op_host/{translation.interface.entry}.cpp"
    if gaps := translation.gaps:
        items = (_item(f"{gap}." + f" The line is `{gap.code}`." * bool(gap.code)) for gap in gaps)
        found["Not translated"] = (
            f"A call that reaches one of these fails. Each is marked {cxx.MARK} in {host}.\n\n" + "\n".join(items)
        )
    if translation.notes:
        found["Differences from the op"] = "\n".join(map(_item, translation.notes))
    return found


def _item(text: str) -> str:
    return textwrap.fill(text, cxx.WIDTH, initial_indent="- ", subsequent_indent="  ", break_long_words=False)


def _description(translation: Translation) -> str:
    def tensor(each: Parameter) -> dict[str, Any]:
        dtypes = [str(column[each.name]).removeprefix("torch.") for column in translation.columns]
        return {
            "name": each.name,
            "param_type": "optional" if each.is_optional else "required",
            "format": ["ND"] * len(dtypes),
            "type": [{"float32": "float", "float64": "double"}.get(dtype, dtype) for dtype in dtypes],
        }

    def attribute(each: Parameter) -> dict[str, Any]:
        described = {"name": each.name, "param_type": "required", "type": _ATTRIBUTE_TYPES[each.kind]}
        return (
            described if each.default is None else described | {"param_type": "optional", "default_value": each.default}
        )

    interface = translation.interface
    described = {
        "op": interface.type_name,
        "language": "cpp",
        "input_desc": list(map(tensor, interface.inputs)),
        "output_desc": list(map(tensor, interface.outputs)),
        "attr": list(map(attribute, interface.attributes)),
    }
    return json.dumps([described], indent=2) + "\n"
