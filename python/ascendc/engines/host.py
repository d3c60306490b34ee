"""The host engine: npu tensors live in RAM, and a kernel has run on the CPU by the time its launch returns."""

import functools

from ascendc import _runtime
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.targets.loaded_source import Built
from ascendc.engines.collectives import Gloo
from ascendc.engines.engine import Engine, Kernel, TilingAdvice

# Small enough that a call's operands stay in the L1 cache, and large enough to outweigh the cost of the call.
_TILE_BYTES = 8192
# For the chip, whose UB holds ten buffers of this size.
CHIP_TILE_BYTES = 16384


class HostEngine(Engine):
    name, backing_device = "host", "cpu"
    owns_device = can_observe = defers_copies = True
    is_asynchronous = needs_torch_cuda = uses_triton = False
    new_graph = _runtime.Graph
    collective_backend = Gloo

    def check_requirements(self) -> None:
        """Every machine can run it."""

    def describe(self) -> str:
        return "host: npu tensors live in RAM, and kernels run on the CPU."

    def start(self) -> None:
        """The runtime serves the host by default."""

    def tiling_advice(self, chip: _runtime.Chip, threads: int | None) -> TilingAdvice:
        blocks, tile_bytes = (chip.vector_cores, CHIP_TILE_BYTES) if threads is None else (threads, _TILE_BYTES)
        return TilingAdvice(chip.name, chip.vector_cores, chip.cube_cores, blocks, tile_bytes)

    def load_kernel(self, instance: Instance, built: Built) -> Kernel:
        return _runtime.Kernel(instance.name, functools.partial(built.source.code_address, instance))
