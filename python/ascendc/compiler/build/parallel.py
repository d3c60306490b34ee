"""Runs independent builds on all of this process's cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from typing import TypeVar

from ascendc._errors import BuildError
from ascendc._progress import progress

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def run(
    build: Callable[[_Job], _Result],
    jobs: Sequence[_Job],
    announcement: str | None,
    executor: Callable[[int], Executor] = ThreadPoolExecutor,
) -> list[_Result | BuildError]:
    """Returns each job's result or its BuildError, in order."""
    if not jobs:
        return []
    pool = executor(min(len(jobs), len(os.sched_getaffinity(0))))
    try:
        # Worker processes are forked here, before the progress bar has a thread.
        futures = [pool.submit(build, job) for job in jobs]
        with progress(announcement, len(jobs)) as advance:
            for _ in as_completed(futures):
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return [error if isinstance(error := future.exception(), BuildError) else future.result() for future in futures]
