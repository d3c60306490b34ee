"""The ascend engine: a kernel built by the vendor's `bisheng`, and launched on torch_npu's current stream.

The host build still supplies each signature and struct layout, so a source has to compile for the host too.
"""

import ctypes
import importlib.util

import torch

from ascendc import _runtime
from ascendc._errors import KernelError
from ascendc.compiler.build import toolchain
from ascendc.compiler.targets import ascend
from ascendc.engines.engine import BuiltKernel, TilingAdvice
from ascendc.engines.host import CHIP_TILE_BYTES, HostEngine

_pinned_for_graphs: dict[bytes, torch.Tensor] = {}  # Kept for good, since any graph may copy from them.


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
        return TilingAdvice(card.name, card.vector_core_num, card.vector_core_num, CHIP_TILE_BYTES)

    def load_kernel(self, built: BuiltKernel) -> "VendorKernel":
        if built.has_tiling_key or built.unit.tiling is not None:
            raise NotImplementedError(
                "On the ascend engine, a tiling key or header needs the vendor's operator-project build."
            )
        return VendorKernel(built)


class VendorKernel:
    """Launches as `_runtime.Kernel` does."""

    def __init__(self, kernel: BuiltKernel) -> None:
        built = kernel.files.get_or_build(lambda: ascend.recipe(kernel.unit, kernel.name, kernel.export))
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
        packed, error = bytearray(arguments), ctypes.create_string_buffer(ascend.ERROR_BYTES)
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
