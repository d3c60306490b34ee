"""Generates what a project's CMake expects from `op_build`: each op's aclnn functions, and the list of ops."""

import os
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.projects import api, chip_families, definitions
from ascendc.compiler.projects.definitions import Kind, OpDefinition
from ascendc.compiler.projects.kernels import KernelSource
from ascendc.compiler.projects.layout import snake_case
from ascendc.compiler.toolkit import opc, ops_info

# Where the project's CMake puts its host code and opc's results, in a vendor folder of any name.
_HOST_LIBRARY = "op_impl/ai_core/tbe/op_tiling/liboptiling.so"
_KERNELS = "op_impl/ai_core/tbe/kernel"
_NO_PROTOTYPES = f"{api.GENERATED}\n/* Only the vendor's graph engine reads op prototypes, so there are none. */\n"


def generate(library: Path, folder: Path) -> list[OpDefinition]:
    """Returns the ops of this library of host code, as it declares them for the chip that ASCENDC_SOC names."""
    if not (ops := definitions.read(library.resolve())):
        raise BuildError(f"{library} defines no op. Register each OpDef with OP_ADD.")
    files = dict.fromkeys(["op_proto.cc", "op_proto.h"], _NO_PROTOTYPES)
    for op in ops:
        files[f"aclnn_{snake_case(op.name)}.cpp"] = _source(op)
        if all(attribute.kind != Kind.ABSENT for attribute in op.attributes):
            files[api.header_name(op)] = api.header(op)

    folder.mkdir(parents=True, exist_ok=True)
    for file in folder.glob("aclnn_*"):  # CMake builds all that it finds, those of a deleted op too.
        if file.name not in files and file.is_file() and file.read_bytes().startswith(api.GENERATED.encode()):
            file.unlink()
    for name, text in files.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != text.encode():  # A new date is a rebuild.
            (folder / name).write_bytes(text.encode())

    runnable = [op for op in ops if not op.refusal]
    for family in chip_families.FAMILIES:
        info = folder / f"aic-{family}-ops-info.ini"
        if runnable and family == chip_families.current():  # The project's scripts refuse an empty list.
            info.write_bytes(os.fsencode(ops_info.text(runnable)))
        else:
            info.unlink(missing_ok=True)
    return ops


def _source(op: OpDefinition) -> str:
    if op.refusal:
        return api.failed_source(op.name, f"It cannot run, because {op.refusal}")
    description = f"{_KERNELS}/{chip_families.current()}/{snake_case(op.name)}/{opc.DESCRIPTION}"
    return api.source(op, _HOST_LIBRARY, KernelSource("", described_in=description))
