"""The recipe for a kernel that the vendor's `bisheng` builds, with a C function that launches it."""

from dataclasses import replace
from pathlib import Path

from ascendc.compiler.build import toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend.exports import Export
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.unit import Unit

_FLAGS = ("-x", "asc", "--npu-arch=dav-2201", "-shared", "-fPIC", "-std=c++17")
_STUB = """
#include <cstdio>
#include <cstring>
#include <exception>

extern "C" __attribute__((visibility("default")))
int ascendc_stub(uint32_t ascendc_blocks, void* ascendc_stream, const char* ascendc_bytes, char* ascendc_error) {{
{declarations}
  try {{
    {instance}<<<ascendc_blocks, nullptr, ascendc_stream>>>({arguments});
  }} catch (const std::exception& ascendc_failure) {{
    return std::snprintf(ascendc_error, {error_bytes}, "%s", ascendc_failure.what());
  }}
  return 0;
}}
"""
ERROR_BYTES = 2048


def recipe(instance: Instance, export: Export) -> Recipe:
    unit, bisheng = instance.configured_unit, toolchain.bisheng()

    def build(scratch: Path) -> BuildOutput:
        stub, library = scratch / "stub.asc", scratch / "kernel.so"
        stub.write_bytes(_stub_source(unit, instance.name, export).encode(errors="surrogateescape"))
        searching = replace(unit, include_dirs=(unit.source.parent, *unit.include_dirs))
        includes = [f"-I{folder}" for folder in searching.include_dirs]
        toolchain.run_compiler([*_FLAGS, *includes, stub, "-o", library], unit.source, scratch, program=[bisheng])
        return BuildOutput(library, searching.dependencies(searching.preprocess(["-std=c++17"], scratch), scratch))

    sdk = toolchain.sdk_identity(__file__)
    identity = ["ascend", sdk, toolchain.compiler_identity([bisheng]), instance.identity]
    return Recipe(identity, unit.source.parent, build, f"building {instance.name} with bisheng")


def _stub_source(unit: Unit, instance: str, export: Export) -> str:
    names = [f"ascendc_{index}" for index in range(len(export.members))]
    declarations = "\n".join(
        f"  {ctype.spelling} {name};\n  std::memcpy(&{name}, ascendc_bytes + {offset}, sizeof({name}));"
        for name, (offset, ctype) in zip(names, export.members, strict=True)
    )
    # The vendor's compiler knows these types by their public names.
    declared = declarations.replace("ascendc::lang::Half", "half").replace("ascendc::lang::Bfloat", "bfloat16_t")
    macros = "".join(f"#define {name} {value}\n" for name, value in unit.defines.items())
    body = _STUB.format(declarations=declared, instance=instance, arguments=", ".join(names), error_bytes=ERROR_BYTES)
    undefine = "".join(f"#undef {name.partition('(')[0]}\n" for name in unit.defines)
    return f'#include "kernel_operator.h"\n{macros}#include <{unit.source.name}>\n{undefine}{body}'
