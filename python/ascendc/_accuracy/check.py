"""Running something beside its plain PyTorch twin, and reporting where they part."""

import abc
import collections
import contextlib
import contextvars
import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ascendc import config
from ascendc._accuracy import copies
from ascendc._accuracy import comparison
from ascendc._accuracy.folders import Folder
from ascendc._errors import AccuracyWarning
from ascendc._tensors import tensors_in
from ascendc._user_code import warn

log = logging.getLogger("ascendc.accuracy")

_FAILURES_SAVED = 3  # Of each script, in a process. A fault in a loop would otherwise fill the disk.
_LINES_SHOWN = 8

_is_paused = contextvars.ContextVar("is_paused", default=False)
_numbers = itertools.count(1)
_saved = collections.defaultdict[Path, list[Path]](list)


class Divergence(NamedTuple):
    label: str
    words: str


class NoReference(Exception):
    """The twin cannot be run."""


class Trial(abc.ABC):
    """A generated kernel, a declared op or a fusion. Results have labels, such as "output 1"."""

    title: str

    @abc.abstractmethod
    def expect(self, args: Sequence[Any], is_exact: bool) -> Mapping[str, Any]:
        """The twin's results, from `args` or from their float64 copies. It leaves `args` as they are."""

    @abc.abstractmethod
    def run(self, args: Sequence[Any]) -> Mapping[str, Any]:
        """The results that are in doubt."""

    @abc.abstractmethod
    def written(self, args: Sequence[Any]) -> list[torch.Tensor]:
        """The arguments that `run` changes."""

    @abc.abstractmethod
    def script_body(self) -> str:
        """Python that defines all that `ascendc.testing.reproduce` needs to make this trial again."""

    @abc.abstractmethod
    def source_lines(self, label: str) -> Sequence[str]:
        """The user's lines behind that result."""

    def folder(self) -> Folder:
        return Folder(self.title, self.script_body())

    def check(self, args: Sequence[Any]) -> None:
        """Runs it, and warns if it is wrong."""
        with unobserved():
            before = copies.kept_from(self.written(args), args)
        found = self.run(args)
        try:
            divergence = self.compare(before, found, config.acc_comp_tol)
        except NoReference as error:
            say_unchecked(self.title, str(error))
            return
        if divergence:
            warn(self._report(divergence, before), AccuracyWarning)

    def compare(
        self, args: Sequence[Any], found: Mapping[str, Any], tolerances: comparison.Tolerances
    ) -> Divergence | None:
        @functools.cache
        def exact() -> Mapping[str, Any]:
            try:
                return self.expect(args, is_exact=True)
            except Exception:  # A twin may be tied to its dtypes.
                return {}

        with unobserved():
            try:
                expected = self.expect(args, is_exact=False)
            except Exception as error:
                raise NoReference(f"its reference raised {type(error).__name__}: {error}") from error
            tensors = tensors_in((args, dict(found)))
            has_low_precision = any(it.is_floating_point() and it.element_size() < 4 for it in tensors)
            for label, value in found.items():
                best = functools.partial(lambda label: exact().get(label), label)
                if words := comparison.difference(value, expected.get(label), best, tolerances, has_low_precision):
                    return Divergence(label, words)
        return None

    def _report(self, divergence: Divergence, args: Sequence[Any]) -> str:
        lines = self.source_lines(divergence.label)
        hidden = [f"and {len(lines) - _LINES_SHOWN} more, which the script lists"] * (len(lines) > _LINES_SHOWN)
        return "\n  ".join(
            [
                f"CHECK ACCURACY FAILED! In {self.title}, failure {next(_numbers)} of this process:",
                f"{divergence.label} {divergence.words}",
                *(f"at {line}" for line in lines[:_LINES_SHOWN]),
                *hidden,
                self._save_failure(args),
            ]
        )

    def _save_failure(self, args: Sequence[Any]) -> str:
        folder = self.folder()
        saved = _saved[folder.script]
        if len(saved) >= _FAILURES_SAVED and saved[-1].exists():
            return f"To repeat an earlier failure of it: python {folder.script} {saved[-1]}"
        try:
            with unobserved():
                saved.append(folder.save(args))
        except (OSError, RuntimeError) as error:
            return f"It could not be saved in {folder.path} ({error}). Set ASCENDC_FX_GRAPH_CACHE to another folder."
        return f"To repeat it: python {folder.script} {saved[-1]}"


@functools.cache
def say_unchecked(title: str, reason: str) -> None:
    log.warning("The accuracy check passes over %s, because %s.", title, reason.rstrip("."))


is_paused = _is_paused.get


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """What the check computes must leave no trace in the program, and is not itself checked."""
    devices = range(torch.get_device_module("npu").device_count())
    token = _is_paused.set(True)
    try:
        with (
            torch.no_grad(),
            torch.autocast("npu", enabled=False),
            torch.autocast("cpu", enabled=False),
            torch.random.fork_rng(devices, device_type="npu"),
        ):
            yield
    finally:
        _is_paused.reset(token)
