"""Writes binding/: a Python package that registers the op with torch around its aclnn call, and a test of it."""

import math

from ascendc.export.interface import Interface, Parameter
from ascendc.export.translation import Translation
from ascendc.export.writing import cxx
from ascendc.export.writing.python_code import Definitions

_CXX_TYPES = {
    "tensor": "const at::Tensor&",
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "text": "std::string",
    "shape": "const std::vector<int64_t>&",
}
_FOR_NONE = {"int": "0", "float": "0.0", "bool": "False", "text": '""', "shape": "[]"}

_SETUP = '''\
"""Builds the torch binding. It needs torch_npu, so install it with `pip install --no-build-isolation .`."""

from pathlib import Path

import torch_npu
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension
from torch_npu.utils.cpp_extension import NpuExtension

third_party = Path(torch_npu.__file__).parent / "include" / "third_party"
headers = [str(third_party / name) for name in ("acl/inc", "op-plugin", "op-plugin/op_plugin/include")]

setup(
    name="{package}",
    version="0.1.0",
    packages=["{package}"],
    ext_modules=[NpuExtension("{package}._C", ["launch.cpp"], include_dirs=headers)],
    cmdclass={{"build_ext": BuildExtension}},
)
'''

_TEST = '''\
"""Compares the op with its reference in plain PyTorch."""

import pytest
import torch

import {package}
from {package} import definition

TOLERANCES = {{torch.float64: 1e-7, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 2e-2}}
KEYWORDS = {keywords}


def call(function, sample, device):
    """Returns the results, and then the tensor arguments, which the op may have changed."""
    values = [value.to(device, copy=True) if torch.is_tensor(value) else value for value in sample]
    result = function(*values[:{positional}], **dict(zip(KEYWORDS, values[{positional}:])))
    results = {results}
    return [tensor.cpu() for tensor in (*results, *values) if torch.is_tensor(tensor)]


@pytest.mark.parametrize("shape", [(1,), (3, 33), (2, 5, 4099)], ids=str)
@pytest.mark.parametrize("dtype", [{dtypes}], ids=str)
def test_{name}(dtype, shape):
    def make(shape, dtype=dtype, low=None, high=None):
        if dtype.is_floating_point and low is None:
            low = -2 if high is None else min(-2, high - 4)
        if dtype.is_floating_point and high is None:
            high = max(2, low + 4)
        sizes = (shape,) if isinstance(shape, int) else tuple(shape)
        return torch.testing.make_tensor(sizes, dtype=dtype, device="cpu", low=low, high=high)

    torch.manual_seed(0)
    samples = [each if isinstance(each, (tuple, list)) else (each,) for each in definition.{samples}(make, shape) or ()]
    if not samples:
        pytest.skip("The op has no sample of this shape.")
    for sample in samples:
        for actual, expected in zip(call({package}.op, sample, "npu"), call(definition.{reference}, sample, "cpu")):
            rtol = TOLERANCES.get(expected.dtype, 0)
            atol = rtol * expected.double().abs().nan_to_num(0, 0, 0).mean().item() if expected.numel() else 0
            torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
'''


def package_name(interface: Interface) -> str:
    return f"{interface.namespace}_{interface.entry}".strip("_")


def files(translation: Translation) -> dict[str, str]:
    interface, op, package = translation.interface, translation.interface.op, package_name(translation.interface)
    backward, setup_context = op._registration.formula
    wanted = {"allocate": op._allocate, "backward": backward, "setup_context": setup_context}
    wanted |= {"reference": op._reference, "samples": op._samples}
    definitions = Definitions(op, wanted)
    roles, missing = (
        definitions.roles,
        {role for role, function in wanted.items() if function} - definitions.roles.keys(),
    )
    for lacking, result in (
        ({"allocate"}, f"The binding raises an error until you write the {cxx.MARK} in its __init__.py"),
        ({"backward", "setup_context"}, "The binding has no backward pass"),
        ({"reference", "samples"}, "There is no test"),
    ):
        if lacking & missing:
            translation.notes.append(
                f"{result}, because the op's {min(lacking & missing)} function does not stand alone."
            )
    found = {
        "binding/setup.py": _SETUP.format(package=package),
        "binding/launch.cpp": _launch(interface),
        f"binding/{package}/__init__.py": _registration(interface, roles, not missing & {"backward", "setup_context"}),
        **{f"binding/{package}/{name}": text for name, text in definitions.files().items()},
    }
    if {"reference", "samples"} <= roles.keys():
        keywords = [argument.name for argument in interface.schema.arguments if argument.kwarg_only]
        found[f"tests/test_{interface.entry}.py"] = _TEST.format(
            package=package,
            name=interface.entry,
            keywords=repr(keywords).replace("'", '"'),
            positional=len(interface.parameters) - len(keywords),
            results={0: "()", 1: "(result,)"}.get(len(interface.results), "result"),
            dtypes=", ".join(map(str, op.dtypes)),
            **{role: roles[role] for role in ("reference", "samples")},
        )
    return found


def _launch(interface: Interface) -> str:
    """The aclnn function takes the inputs, the attributes and the new outputs, in that order."""
    parameters, lines, arguments = [], [], []
    for each in (*interface.inputs, *interface.attributes, *interface.results):
        is_optional_tensor = each.is_optional and each.kind == "tensor"
        parameters.append(
            f"{'const std::optional<at::Tensor>&' if is_optional_tensor else _CXX_TYPES[each.kind]} {each.name}"
        )
        arguments.append(f"{each.name}_view" if each.kind in ("text", "shape") else each.name)
        if each.kind == "text":
            lines.append(f"char* {arguments[-1]} = {each.name}.data();")
        elif each.kind == "shape":
            lines.append(f"at::IntArrayRef {arguments[-1]}({each.name});")
    lines += [
        f"const c10::OptionalDeviceGuard guard(at::device_of({interface.inputs[0].name}));",
        f"EXEC_NPU_CMD_EXT({', '.join([f'aclnn{interface.type_name}', *arguments])});",
    ]
    return cxx.source(
        [
            f"// Calls aclnn{interface.type_name}. The Python package checks the arguments and allocates the outputs.",
            *("#include <torch/extension.h>", "", '#include "npu_cpp_extension.h"', ""),
            *cxx.block(f"static void Launch({', '.join(parameters)})", lines),
            "",
            'PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &Launch); }',
        ]
    )


def _registration(interface: Interface, roles: dict[str, str], has_backward: bool) -> str:
    # The arguments may have any name, so the module's own names in these functions start with an underscore.
    def dense(each: Parameter) -> str:
        return f"dense_{each.python_name}" if each.is_mutated else each.python_name

    signature, passed = [], []
    for argument, each in zip(interface.schema.arguments, interface.parameters, strict=True):
        signature += ["*"] * (argument.kwarg_only and "*" not in signature)
        signature.append(each.python_name + f"={_python(argument.default_value)}" * argument.has_default_value())
        value = f"_contiguous({each.python_name})" if each.kind == "tensor" else each.python_name
        passed.append(f"{each.python_name}=" * argument.kwarg_only + value)
    if "allocate" in roles:
        allocate = [f"return _definition.{roles['allocate']}({', '.join(passed)})"]
    else:
        allocate = [
            f"# {cxx.MARK}: check the arguments, and return new outputs.",
            'raise NotImplementedError("The allocating function was not exported.")',
        ]

    results = [f"new_{each.name}" for each in interface.results]
    forwarded = ", ".join(
        f"{each.python_name}=" * argument.kwarg_only + each.python_name
        for argument, each in zip(interface.schema.arguments, interface.parameters, strict=True)
    )
    arguments = list(map(dense, interface.inputs))
    for each in (each for each in interface.parameters if each.kind != "tensor"):
        name = each.python_name
        arguments += (
            [f"{_FOR_NONE[each.kind]} if {name} is None else {name}", f"{name} is not None"]
            if each.is_optional
            else [name]
        )
    written = [*results, *map(dense, interface.mutated)]
    body = [
        *(f"{dense(each)} = _contiguous({each.python_name})" for each in interface.inputs),
        f"{', '.join(results)}{' = ' * bool(results)}_allocate({forwarded})",
        f"if _has_elements({', '.join(written)}):",
        f"    _C.launch({', '.join([*arguments, *results])})",
    ]
    for each in interface.mutated:
        body += [f"if {dense(each)} is not {each.python_name}:", f"    {each.python_name}.copy_({dense(each)})"]
    body += [f"return {', '.join(results)}"] * bool(results)

    schema = str(interface.schema)[len(interface.op.name) :]
    mutated = _python([each.python_name for each in interface.mutated])
    lines = [
        f'"""Importing this package registers torch.ops.{interface.namespace}.{interface.python_name}."""',
        *(
            "",
            "import torch",
            "import torch_npu  # noqa: F401",
            "",
            "from . import _C",
            "from . import definition as _definition",
            "",
        ),
        f"_SCHEMA = {_python(schema)}",
        *("", "", "def _contiguous(tensor):", "    return None if tensor is None else tensor.contiguous()"),
        *(
            "",
            "",
            "def _has_elements(*tensors):",
            "    return any(tensor is not None and tensor.numel() for tensor in tensors)",
        ),
        *("", "", f"def _allocate({', '.join(signature)}):", *(f"    {line}" for line in allocate), "", ""),
        f'@torch.library.custom_op("{interface.op.name}", mutates_args={mutated}, device_types="npu", schema=_SCHEMA)',
        *(f"def op({', '.join(signature)}):", *(f"    {line}" for line in body), "", ""),
        "op.register_fake(_allocate)",
    ]
    if "backward" in roles and has_backward:
        setup = f", setup_context=_definition.{roles['setup_context']}" if "setup_context" in roles else ""
        lines.append(f"op.register_autograd(_definition.{roles['backward']}{setup})")
    return "\n".join([*lines, ""])


def _python(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value) if '"' in repr(value) or "\\" in repr(value) else repr(value).replace("'", '"')
