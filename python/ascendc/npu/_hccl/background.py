"""Runs collectives with `async_op=True` on threads, in order within each group, for engines whose launches block.

If such a collective blocked, a rank could never reach a `send` that its peer waits for before joining the collective.
Only Python callers get this, because a Work that is written in Python stops working once C++ alone holds it.
"""

import functools
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ascendc.npu import devices

_COLLECTIVE_METHOD = re.compile(r"_?(all_?(reduce|gather|to_?all)|reduce|broadcast|gather|scatter|barrier)\w*")

_latest: dict[str, Future[None]] = {}  # Each group's last collective, by the group's name.


class _ThreadState(threading.local):
    started: list[dist.Work] | None = None  # None unless Python code is calling a collective.


_thread = _ThreadState()


class _BackgroundWork(dist.Work):
    def __init__(self, done: Future[None], results: list[torch.Tensor]) -> None:
        super().__init__()
        self._done, self._results = done, results

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        self._done.result(timeout.total_seconds() or None)
        return True

    def is_completed(self) -> bool:
        return self._done.done()

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._results

    def get_future(self) -> torch.futures.Future[list[torch.Tensor]]:
        ended = torch.futures.Future[None]()
        future = ended.then(lambda _: self.result())
        self._done.add_done_callback(lambda _: ended.set_result(None))
        return future


def register() -> None:
    for name in filter(_COLLECTIVE_METHOD.fullmatch, list(vars(dist.ProcessGroup))):
        setattr(dist.ProcessGroup, name, _wrap_method(getattr(dist.ProcessGroup, name)))
    devices.extra_waits.append(_wait_for_all)
    original_synchronize = torch.accelerator.synchronize

    @functools.wraps(original_synchronize)
    def synchronize(*args: Any) -> None:
        _wait_for_all()
        original_synchronize(*args)

    torch.accelerator.synchronize = synchronize


def is_called_from_python() -> bool:
    return _thread.started is not None


def start(group_name: str, run: Callable[[], object], results: list[torch.Tensor]) -> dist.Work:
    """Starts `run` after the group's previous collective. The ProcessGroup method in progress returns the Work too."""
    assert _thread.started is not None
    done, previous = Future[None](), _latest.get(group_name)

    def run_after_previous() -> None:
        try:
            if previous is not None:
                previous.result()
            run()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    _latest[group_name] = done
    threading.Thread(target=run_after_previous, name="hccl").start()
    _thread.started.append(work := _BackgroundWork(done, results))
    return work


def wait_for(group_name: str) -> None:
    if (done := _latest.get(group_name)) is not None:
        done.exception()  # Waits without raising, so that a failed collective is forgotten too.
        if _latest.get(group_name) is done:
            _latest.pop(group_name, None)
        done.result()


def _wait_for_all() -> None:
    for group_name in list(_latest):
        wait_for(group_name)


def _wrap_method(method: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a ProcessGroup method return the Work that its kernel got from `start`, if any."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        started: list[dist.Work] = []
        outer, _thread.started = _thread.started, started
        try:
            work = method(*args, **kwargs)
        finally:
            _thread.started = outer
        return started[0] if started else work

    return call
