"""The ascend engine: a kernel built by the vendor's `bisheng`, and launched on torch_npu's current stream.

The host build still supplies each signature and struct layout, so a source has to compile for the host too.
"""

import ctypes
import importlib.util
from collections.abc import Callable
from pathlib import Path

import torch

from ascendc import _runtime
from ascendc._errors import KernelError
from ascendc.compiler.build import toolchain
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.targets import ascend
from ascendc.compiler.targets.loaded_source import Built
from ascendc.engines.engine import Kernel, TilingAdvice
from ascendc.engines.host import CHIP_TILE_BYTES, HostEngine

_pinned_for_graphs: dict[bytes, torch.Tensor] = {}  # Never freed, since a graph may copy from them at any time.


class AscendEngine(HostEngine):
    """torch_npu supplies the device. The inherited methods are used only when `ascendc run` stands in for it."""

    name = "ascend"
    owns_device = can_observe = defers_copies = False

    def check_requirements(self) -> None:
        if importlib.util.find_spec("torch_npu") is None:
            raise RuntimeError(
                "ASCENDC_ENGINE=ascend needs torch_npu and the vendor's toolkit. Install them, or use `ascendc run` to "
                "stand in for them."
            )
        import torch_npu  # noqa: F401

    def describe(self) -> str:
        return f"ascend, with {toolchain.bisheng()}."

    def tiling_advice(self, chip: _runtime.Chip, threads: int | None) -> TilingAdvice:
        self.check_requirements()
        npu = torch.get_device_module("npu")
        card = npu.get_device_properties(npu.current_device())
        return TilingAdvice(card.name, card.vector_core_num, card.cube_core_num, card.vector_core_num, CHIP_TILE_BYTES)

    def load_kernel(self, instance: Instance, built: Built) -> Kernel:
        if instance.tiling_key is not None or instance.unit.tiling is not None:
            raise NotImplementedError(
                "On the ascend engine, a tiling key or header needs the vendor's operator-project build."
            )
        return _VendorKernel(built.source.files.get_or_build(lambda: ascend.recipe(instance, built.export)).library)


class _VendorKernel:
    def __init__(self, library: Path | None) -> None:
        self._stub = ctypes.CDLL(str(library)).ascendc_stub
        self._stub.argtypes = ctypes.c_uint32, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p

    def launcher(self, packer: _runtime.Packer, blocks: int, running_op: object) -> Callable[..., None]:
        return lambda *values: self._launch(blocks, *packer.pack(values))

    def _launch(self, blocks: int, arguments: bytes, device: int, tiling_data: dict[int, bytes]) -> None:
        npu = torch.get_device_module("npu")
        packed, error = bytearray(arguments), ctypes.create_string_buffer(ascend.ERROR_BYTES)
        with npu.device(npu.current_device() if device == -1 else device):
            # These are freed on return, which is safe because the allocator reuses memory in stream order.
            uploads = {offset: _upload(data) for offset, data in tiling_data.items()}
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
