"""What an engine supplies to the Python layers. For kernels, see csrc/engines/common/ascendc/contract.h."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

from ascendc import _runtime
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.targets.loaded_source import Built
from ascendc.engines.collectives import CollectiveBackend


class TilingAdvice(NamedTuple):
    """The fields of `ascendc.platform()` that depend on the engine."""

    name: str
    vector_cores: int
    cube_cores: int
    blocks: int
    tile_bytes: int


class Kernel(Protocol):
    def launcher(self, packer: _runtime.Packer, blocks: int, running_op: object) -> Callable[..., None]:
        """Returns a function that packs the kernel's arguments, and launches it on the current stream."""


class Engine(Protocol):
    name: str  # The value of ASCENDC_ENGINE.
    backing_device: str  # The torch device type whose memory holds npu tensors.
    owns_device: bool  # The SDK registers the npu device. Otherwise torch_npu does, and the bridge is not loaded.
    can_observe: bool  # Kernels report their instructions, which the checker needs.
    is_asynchronous: bool  # A launch returns before its work is done, and streams run concurrently.
    defers_copies: bool  # A large launch is faster if it is told which of its arguments are only read.
    needs_torch_cuda: bool  # The engine calls torch.cuda, which must therefore not be redirected to the npu.
    uses_triton: bool  # Inductor generates Triton kernels for it, and not C++.
    new_graph: Callable[[], Any]  # Makes an object with the methods of `_runtime.Graph`.
    collective_backend: Callable[[], CollectiveBackend]  # Makes what carries out the collectives of an "hccl" group.

    def check_requirements(self) -> None:
        """Raises, with the remedy, if this machine lacks something that the engine needs."""

    def describe(self) -> str:
        """Returns the engine's line for `ascendc doctor`."""

    def start(self) -> None:
        """Prepares the initialised runtime to serve this engine. Called once, before the device is registered."""

    def tiling_advice(self, chip: _runtime.Chip, threads: int | None) -> TilingAdvice:
        """`threads` is torch's thread count, or None under the checker, which wants the chip's own tiling."""

    def load_kernel(self, instance: Instance, built: Built) -> Kernel:
        """Makes an instance launchable. `built` is its host build, which every engine needs for the signature."""

    # The defaults below suit an engine whose work is finished when its launch returns.

    def excluding_other_captures(self) -> AbstractContextManager[None]:
        """Surrounds work that would break a capture on another thread."""
        return nullcontext()

    def on_current_stream(self) -> AbstractContextManager[None]:
        """Makes torch's kernels for the backing device run in the order of the current npu stream."""
        return nullcontext()

    def is_in_bad_fork(self) -> bool:
        """Whether this process was forked from one that had started the engine, and so cannot use it."""
        return False
