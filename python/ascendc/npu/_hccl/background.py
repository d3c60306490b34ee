"""Collectives with `async_op=True` on the host engine, which run on threads, each group's in order.

If they blocked, a rank could never reach the `send` that its peer awaits before joining. Only callers in Python get
them: a Work written in Python stops working once C++ alone holds it.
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

_latest: dict[str, Future[None]] = {}  # By the group's name.


class _OfThisThread(threading.local):
    started: list[dist.Work] | None = None  # A list while Python is calling a collective.


_call = _OfThisThread()


class _Running(dist.Work):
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
        setattr(dist.ProcessGroup, name, _returning_what_it_started(getattr(dist.ProcessGroup, name)))
    devices.extra_waits.append(_finish_all)
    torchs_synchronize = torch.accelerator.synchronize

    @functools.wraps(torchs_synchronize)
    def synchronize(*args: Any) -> None:
        _finish_all()
        torchs_synchronize(*args)

    torch.accelerator.synchronize = synchronize


def is_possible() -> bool:
    return _call.started is not None


def start(group_name: str, run: Callable[[], object], results: list[torch.Tensor]) -> dist.Work:
    done, previous = Future[None](), _latest.get(group_name)

    def run_in_turn() -> None:
        try:
            if previous is not None:
                previous.result()
            run()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    _latest[group_name] = done
    threading.Thread(target=run_in_turn, name="hccl").start()
    return _Running(done, results)


def hand_to_caller(work: dist.Work) -> None:
    assert _call.started is not None
    _call.started.append(work)


def finish(group_name: str) -> None:
    if (done := _latest.get(group_name)) is not None:
        done.exception()  # It waits.
        if _latest.get(group_name) is done:
            _latest.pop(group_name, None)
        done.result()


def _finish_all() -> None:
    for group_name in list(_latest):
        finish(group_name)


def _returning_what_it_started(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        started: list[dist.Work] = []
        outer, _call.started = _call.started, started
        try:
            work = method(*args, **kwargs)
        finally:
            _call.started = outer
        return started[0] if started else work

    return call
