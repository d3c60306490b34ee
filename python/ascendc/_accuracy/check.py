"""Compares a kernel, op or fusion with its PyTorch reference, and reports the first output that differs."""

import abc
import collections
import contextlib
import contextvars
import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascendc import config
from ascendc._accuracy import comparison, copies
from ascendc._accuracy.folders import Folder
from ascendc._errors import AccuracyWarning
from ascendc._tensors import tensors_in
from ascendc._user_code import warn

log = logging.getLogger("ascendc.accuracy")
warn_once = functools.cache(log.warning)

_FAILURES_SAVED = 3  # Per script and process. A fault in a loop would otherwise fill the disk.
_LINES_SHOWN = 8

is_paused = contextvars.ContextVar("is_paused", default=False)
_failure_numbers = itertools.count(1)
_saved_failures = collections.defaultdict[Path, list[Path]](list)


class ReferenceFailed(Exception):
    """The reference raised an exception, so there is nothing to compare with."""


class AccuracyCheck(abc.ABC):
    """The check of one generated kernel, declared op or fusion. Results are keyed by labels such as "output 1"."""

    title: str

    @abc.abstractmethod
    def run(self, args: Sequence[Any]) -> Mapping[str, Any]:
        """Runs the kernel, op or fusion, and returns its results."""

    @abc.abstractmethod
    def run_reference(self, args: Sequence[Any], in_float64: bool) -> Mapping[str, Any]:
        """Returns the reference's results. It must not change `args`."""

    def mutated(self, args: Sequence[Any]) -> list[torch.Tensor]:
        """The arguments that `run` writes to."""
        return []

    @abc.abstractmethod
    def script_body(self) -> str:
        """Python source that defines everything that `ascendc.testing.reproduce` needs to rebuild this check."""

    @abc.abstractmethod
    def source_lines(self, label: str) -> Sequence[str]:
        """The user's source lines that produce the result with this label."""

    def folder(self) -> Folder:
        return Folder(self.title, self.script_body())

    def run_and_warn(self, args: Sequence[Any]) -> None:
        """Calls `run`, and issues an `AccuracyWarning` if a result differs from the reference's."""
        with isolated():
            before = copies.snapshot(args, self.mutated(args))
        results = self.run(args)
        try:
            difference = self.compare(before, results, config.acc_comp_tol)
        except ReferenceFailed as error:
            warn_skipped(self.title, str(error))
            return
        if difference:
            warn(self._report(*difference, before), AccuracyWarning)

    def compare(
        self, args: Sequence[Any], results: Mapping[str, Any], table: comparison.ToleranceTable
    ) -> tuple[str, str] | None:
        """Returns the label of the first result that differs from the reference's, and a description."""

        @functools.cache
        def exact() -> Mapping[str, Any]:
            try:
                return self.run_reference(args, in_float64=True)
            except Exception:  # A reference may accept only the original dtypes.
                return {}

        with isolated():
            try:
                expected = self.run_reference(args, in_float64=False)
            except Exception as error:
                raise ReferenceFailed(f"its reference raised {type(error).__name__}: {error}") from error
            tensors = tensors_in((args, dict(results)))
            has_low_precision = any(tensor.is_floating_point() and tensor.itemsize < 4 for tensor in tensors)
            tolerance = functools.partial(comparison.accuracy_check_tolerance, table, has_low_precision)
            for label, actual in results.items():
                wanted = expected.get(label)
                if text := comparison.find_difference(label, actual, wanted, tolerance, lambda key: exact().get(key)):
                    return label, text.replace("\n", "\n  ")
        return None

    def _report(self, label: str, description: str, args: Sequence[Any]) -> str:
        heading = f"CHECK ACCURACY FAILED! In {self.title}, failure {next(_failure_numbers)} of this process:"
        lines = [f"at {line}" for line in self.source_lines(label)]
        if len(lines) > _LINES_SHOWN:
            lines[_LINES_SHOWN:] = [f"and {len(lines) - _LINES_SHOWN} more, which the script lists"]
        return "\n  ".join([heading, description, *lines, self._save_failure(args)])

    def _save_failure(self, args: Sequence[Any]) -> str:
        folder = self.folder()
        saved = _saved_failures[folder.script]
        if len(saved) >= _FAILURES_SAVED and saved[-1].exists():
            return f"To repeat an earlier failure of it: python {folder.script} {saved[-1]}"
        try:
            with isolated():
                saved.append(folder.save(args))
        except (OSError, RuntimeError) as error:
            return f"It could not be saved in {folder.path} ({error}). Set ASCENDC_FX_GRAPH_CACHE to another folder."
        return f"To repeat it: python {folder.script} {saved[-1]}"


def warn_skipped(title: str, reason: str) -> None:
    warn_once("The accuracy check skips %s, because %s.", title, reason.rstrip("."))


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """For the check's own computations. They must not affect the program's state, and are not themselves checked."""
    token = is_paused.set(True)
    try:
        with torch.no_grad(), torch.autocast("npu", enabled=False), torch.autocast("cpu", enabled=False), fork_rng():
            yield
    finally:
        is_paused.reset(token)


def fork_rng() -> contextlib.AbstractContextManager[None]:
    """On exit, restores the random generators of the CPU and of every npu."""
    return torch.random.fork_rng(range(torch.get_device_module("npu").device_count()), device_type="npu")
