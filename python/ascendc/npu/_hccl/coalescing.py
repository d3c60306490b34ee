"""Coalescing on the npu: a block's operations start one by one, and the block's end waits for unfinished ones."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d

_original_manager = distributed_c10d._coalescing_manager
_original_start = dist.ProcessGroup._start_coalescing
_original_end = dist.ProcessGroup._end_coalescing


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.unfinished: dict[dist.ProcessGroup, list[dist.Work]] = {}  # For each group with an open block.


_thread = _ThreadState()


class _CombinedWork(dist.Work):
    def __init__(self, parts: list[dist.Work]) -> None:
        super().__init__()
        self._parts = parts

    def wait(self, *timeout: Any, **options: Any) -> bool:
        while self._parts:  # Wait only once: a second wait on a gloo Work would wait for another message.
            self._parts.pop().wait(*timeout, **options)
        return True

    def is_completed(self) -> bool:
        return all(part.is_completed() for part in self._parts)


def register() -> None:
    dist.ProcessGroup._start_coalescing = _start  # type: ignore[assignment, method-assign]
    dist.ProcessGroup._end_coalescing = _end  # type: ignore[assignment, method-assign]


def patch_manager() -> None:
    """Closes a block that raises. torch leaves it open, and then queues the group's collectives for ever."""
    dist._coalescing_manager = distributed_c10d._coalescing_manager = _manager


@contextlib.contextmanager
@functools.wraps(_original_manager)
def _manager(group: dist.ProcessGroup | None = None, *args: Any, **kwargs: Any) -> Iterator[Any]:
    group = group or distributed_c10d._get_default_group()
    try:
        with _original_manager(group, *args, **kwargs) as manager:
            yield manager
    except BaseException:
        distributed_c10d._world.pg_coalesce_state.pop(group, None)
        _thread.unfinished.pop(group, None)
        raise


def share_with_block(group: dist.ProcessGroup, work: dist.Work) -> dist.Work:
    """Returns a Work that both the caller and the end of the group's open block, if any, may wait for."""
    if group in _thread.unfinished:
        _thread.unfinished[group].append(work := _CombinedWork([work]))
    return work


def _start(group: dist.ProcessGroup, device: torch.device) -> None:
    if torch.device(device).type != "npu":
        return _original_start(group, device)
    _thread.unfinished[group] = []


def _end(group: dist.ProcessGroup, device: torch.device) -> dist.Work:
    if torch.device(device).type != "npu":
        return _original_end(group, device)
    return _CombinedWork(_thread.unfinished.pop(group))
