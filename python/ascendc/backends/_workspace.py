"""The memory that the graphs of one program share, since only one of them runs at a time."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import torch

from ascendc import npu
from ascendc.backends._options import Options

_ALIGNMENT = 512  # The same as the allocator's.
_SLACK = 32 << 20  # Saving fewer bytes than this is not worth capturing again.


class Workspace:
    """A pool for temporaries and results, and one buffer for the copies of the inputs.

    A graph keeps the memory that it was captured with, so a larger shape adds memory and frees none. Once too much has
    built up, `is_wasteful` becomes true, and the runner drops its graphs and calls `renew`.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._is_shared = options.use_graph_pool is None and options.reuse_graph_pool_in_same_fx
        self._largest_graph_bytes = 0
        self.renew()

    def renew(self) -> None:
        self.pool = npu.graph_pool_handle() if self._is_shared else self._options.use_graph_pool
        self._buffer: torch.UntypedStorage | None = None
        self._total_bytes = 0

    def is_wasteful(self) -> bool:
        return self._is_shared and self._total_bytes > 2 * self._largest_graph_bytes + _SLACK

    def input_storages(self, sizes: Sequence[int], device: torch.device) -> list[torch.UntypedStorage]:
        """Cuts a separate storage for each input, because some ops index from a storage's start or copy all of it."""
        *starts, total = itertools.accumulate((-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes), initial=0)
        if self._buffer is None or self._buffer.nbytes() < total:
            self._buffer = torch.empty(total, dtype=torch.uint8, device=device).untyped_storage()
            self._total_bytes += total
        return [self._buffer[start : start + size] for start, size in zip(starts, sizes, strict=True)]

    @contextlib.contextmanager
    def measure_capture(self, device: torch.device) -> Iterator[None]:
        """Records how much the pool grows during the capture in the block."""
        before = _bytes_ever_reserved(device)
        yield
        growth = max(_bytes_ever_reserved(device) - before, 0)
        self._total_bytes += growth
        inputs = 0 if self._buffer is None else self._buffer.nbytes()
        self._largest_graph_bytes = max(self._largest_graph_bytes, inputs + growth)


def _bytes_ever_reserved(device: torch.device) -> int:
    return npu.memory_stats(device)["reserved_bytes.all.allocated"]
