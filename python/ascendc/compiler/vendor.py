"""The ascend engine: a kernel built by the vendor's `bisheng`, and launched on torch_npu's current stream.

The host build still supplies each signature and struct layout, so a source has to compile for the host too.
"""

import ctypes
from dataclasses import replace
from pathlib import Path

import torch

from ascendc._errors import KernelError
from ascendc.compiler import defines, toolchain
from ascendc.compiler.artifact import Product, Recipe
from ascendc.compiler.exports import Export
from ascendc.compiler.loaded_files import LoadedFiles
from ascendc.compiler.unit import Unit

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
_ERROR_BYTES = 2048

_pinned_for_graphs: dict[bytes, torch.Tensor] = {}  # Kept for good, since any graph may copy from them.


class VendorKernel:
    """Launches as `_runtime.Kernel` does."""

    def __init__(self, unit: Unit, instance: str, export: Export, files: LoadedFiles) -> None:
        built = files.obtain(lambda: _recipe(unit, instance, export))
        self._stub = ctypes.CDLL(str(built.library)).ascendc_stub
        self._stub.argtypes = ctypes.c_uint32, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p

    def launch(
        self,
        device: int,
        blocks: int,
        arguments: bytes,
        operands: list[tuple[str, int | bytes, int, int, torch.dtype | None]],
        op_name: str | None,
        scalars: str | None,
    ) -> None:
        npu = torch.get_device_module("npu")
        packed, error = bytearray(arguments), ctypes.create_string_buffer(_ERROR_BYTES)
        with npu.device(npu.current_device() if device == -1 else device):
            # Freed on return, which is safe because the allocator reuses memory in stream order.
            uploads = {offset: _upload(data) for _, data, _, offset, _ in operands if isinstance(data, bytes)}
            for offset, tensor in uploads.items():
                packed[offset : offset + 8] = tensor.data_ptr().to_bytes(8, "little")
            if self._stub(blocks, npu.current_stream().npu_stream, bytes(packed), error):
                raise KernelError(error.value.decode(errors="replace"))


def _upload(data: bytes) -> torch.Tensor:
    """Tiling data has to be in device memory, and a capture allows only a copy from pinned memory."""
    on_host = torch.frombuffer(bytearray(data + bytes(32 - len(data) % 32)), dtype=torch.uint8)
    if not torch.get_device_module("npu").is_current_stream_capturing():
        return on_host.to("npu")
    if data not in _pinned_for_graphs:
        _pinned_for_graphs[data] = on_host.pin_memory()
    return _pinned_for_graphs[data].to("npu", non_blocking=True)


def _recipe(unit: Unit, instance: str, export: Export) -> Recipe:
    bisheng = toolchain.bisheng()

    def build(scratch: Path) -> Product:
        stub, library = scratch / "stub.asc", scratch / "kernel.so"
        stub.write_bytes(_stub_source(unit, instance, export).encode(errors="surrogateescape"))
        searching = replace(unit, include_dirs=(unit.source.parent, *unit.include_dirs))
        includes = [f"-I{folder}" for folder in searching.include_dirs]
        toolchain.run_compiler([*_FLAGS, *includes, stub, "-o", library], unit.source, scratch, program=[bisheng])
        return Product(library, searching.dependencies(searching.preprocess(["-std=c++17"], scratch), scratch))

    sdk = toolchain.sdk_identity(__file__)
    identity = ["ascend", sdk, toolchain.compiler_identity([bisheng]), unit.identity, instance]
    return Recipe(identity, unit.source.parent, build, f"building {instance} with bisheng")


def _stub_source(unit: Unit, instance: str, export: Export) -> str:
    names = [f"ascendc_{index}" for index in range(len(export.members))]
    declarations = [
        f"  {ctype.spelling} {name};\n  std::memcpy(&{name}, ascendc_bytes + {offset}, sizeof({name}));"
        for name, (offset, ctype) in zip(names, export.members, strict=True)
    ]
    # The vendor's compiler knows these types by their public names.
    declared = (
        "\n".join(declarations).replace("ascendc::lang::Half", "half").replace("ascendc::lang::Bfloat", "bfloat16_t")
    )
    macros = defines.directives(unit.defines)
    body = _STUB.format(declarations=declared, instance=instance, arguments=", ".join(names), error_bytes=_ERROR_BYTES)
    undefine = "".join(f"#undef {name.partition('(')[0]}\n" for name in unit.defines)
    return f'#include "kernel_operator.h"\n{macros}#include <{unit.source.name}>\n{undefine}{body}'
