"""What an engine supplies to the Python layers. The C++ counterparts are in csrc/engines/contract.h."""

import abc
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from ascendc import _runtime
from ascendc.compiler.build.loaded_files import LoadedFiles
from ascendc.compiler.frontend.exports import Export
from ascendc.compiler.frontend.unit import Unit
from ascendc.engines.collectives import CollectiveBackend


class TilingAdvice(NamedTuple):
    """The fields of `ascendc.platform()` that depend on the engine."""

    name: str
    vector_cores: int
    blocks: int
    tile_bytes: int


class BuiltKernel(NamedTuple):
    name: str
    unit: Unit
    files: LoadedFiles
    export: Export
    device_code: str
    entry_address: Callable[[int], int]
    has_tiling_key: bool


class Engine(abc.ABC):
    name: str  # The value of ASCENDC_ENGINE.
    backing_device: str  # The torch device type whose memory holds npu tensors.
    owns_device: bool  # The SDK registers the npu device. Otherwise torch_npu does, and the bridge is not loaded.
    can_observe: bool  # Kernels report their instructions, which the checker needs.
    is_asynchronous: bool  # A launch returns before its work is done, and streams run concurrently.
    defers_copies: bool  # A large launch is faster if it is told which of its arguments are only read.
    autotunes_kernels: bool  # Inductor tunes a kernel at its first launch, which must be outside a capture.

    @abc.abstractmethod
    def check_requirements(self) -> None:
        """Raises, with the remedy, if this machine lacks something that the engine needs."""

    @abc.abstractmethod
    def describe(self) -> str:
        """A line for `ascendc doctor`."""

    @abc.abstractmethod
    def start(self) -> None:
        """Prepares the initialised runtime to serve this engine. Called once, before the device is registered."""

    @abc.abstractmethod
    def tiling_advice(self, chip: _runtime.Chip, threads: int | None) -> TilingAdvice:
        """`threads` is torch's thread count, or None under the checker, which wants the chip's own tiling."""

    @abc.abstractmethod
    def load_kernel(self, built: BuiltKernel) -> Any:
        """Returns an object with the `launch` method of `_runtime.Kernel`."""

    @abc.abstractmethod
    def new_graph(self) -> Any:
        """Returns an object with the methods of `_runtime.Graph`."""

    @abc.abstractmethod
    def excluding_other_captures(self) -> AbstractContextManager[None]:
        """Surrounds work that would break a capture on another thread."""

    @abc.abstractmethod
    def on_current_stream(self) -> AbstractContextManager[None]:
        """Makes torch's kernels for the backing device run in the order of the current npu stream."""

    @abc.abstractmethod
    def is_in_bad_fork(self) -> bool:
        """Whether this process was forked from one that had started the engine, and so cannot use it."""

    @abc.abstractmethod
    def collective_backend(self) -> CollectiveBackend:
        """What carries out the collectives of an "hccl" process group."""
