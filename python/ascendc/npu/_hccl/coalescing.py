"""Coalescing on the npu: the operations start one by one, and its end waits for those that are still under way."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d

_torchs_manager = distributed_c10d._coalescing_manager
_torchs_start = dist.ProcessGroup._start_coalescing
_torchs_end = dist.ProcessGroup._end_coalescing


class _OfThisThread(threading.local):
    def __init__(self) -> None:
        self.unfinished: dict[dist.ProcessGroup, list[dist.Work]] = {}


_open = _OfThisThread()


class _AllOf(dist.Work):
    def __init__(self, parts: list[dist.Work]) -> None:
        super().__init__()
        self._parts = parts

    def wait(self, *timeout: Any, **options: Any) -> bool:
        while self._parts:  # A second wait on one of gloo's would wait for another message.
            self._parts.pop().wait(*timeout, **options)
        return True

    def is_completed(self) -> bool:
        return all(it.is_completed() for it in self._parts)


def register() -> None:
    dist.ProcessGroup._start_coalescing = _start  # type: ignore[assignment, method-assign]
    dist.ProcessGroup._end_coalescing = _end  # type: ignore[assignment, method-assign]


def close_blocks_that_raise() -> None:
    """torch leaves such a block open, and from then on queues the group's collectives and never runs them."""
    dist._coalescing_manager = distributed_c10d._coalescing_manager = _manager


@contextlib.contextmanager
@functools.wraps(_torchs_manager)
def _manager(group: dist.ProcessGroup | None = None, *args: Any, **kwargs: Any) -> Iterator[Any]:
    group = group or distributed_c10d._get_default_group()
    try:
        with _torchs_manager(group, *args, **kwargs) as manager:
            yield manager
    except BaseException:
        distributed_c10d._world.pg_coalesce_state.pop(group, None)
        _open.unfinished.pop(group, None)
        raise


def add_to_the_block(group: dist.ProcessGroup, work: dist.Work) -> None:
    if group in _open.unfinished:
        _open.unfinished[group].append(work)


def shared_with_the_block(group: dist.ProcessGroup, work: dist.Work) -> dist.Work:
    """Both the caller and the end of the group's block, if one is open, may wait for the result."""
    if group in _open.unfinished:
        _open.unfinished[group].append(work := _AllOf([work]))
    return work


def _start(group: dist.ProcessGroup, device: torch.device) -> None:
    if torch.device(device).type != "npu":
        return _torchs_start(group, device)
    _open.unfinished[group] = []


def _end(group: dist.ProcessGroup, device: torch.device) -> dist.Work:
    if torch.device(device).type != "npu":
        return _torchs_end(group, device)
    return _AllOf(_open.unfinished.pop(group))
