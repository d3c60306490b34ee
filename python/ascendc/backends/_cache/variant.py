"""A variant is one trace of a function, with its program and the conditions under which it can serve a call."""

import dataclasses
import functools
import pickle
import types
from collections.abc import Callable
from typing import Any

from ascendc import _op_changes
from ascendc.backends import _aot, _pipeline
from ascendc.backends._cache import environment, ops
from ascendc.backends._cache.entry import Record
from ascendc.backends._cache.fingerprints import UnportableError
from ascendc.backends._cache.guards import DeepCheck, GuardChecker, Mismatch, PortableGuard, Scope
from ascendc.backends._cache.tracing import Frame
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._options import Options
from ascendc.backends._program import Program


@dataclasses.dataclass(frozen=True)
class Variant:
    frame: Frame
    program: Program | None  # None if the function computes nothing on tensors.
    steps: list[str]
    guards: list[PortableGuard]
    deep_checks: list[DeepCheck]
    op_names: list[str]
    op_calls: list[ops.Call]

    @staticmethod
    def from_record(record: Record) -> "Variant":
        """Only the code that wrote a pickle may load it, so the classes in it are free to change and move."""
        if change := environment.difference(record.environment, environment.versions()):
            raise ValueError(f"This entry cannot be loaded, because {change}. Compile it again.")
        return pickle.loads(record.payload)


class BoundVariant:
    """A variant that is bound to its function's globals in this process."""

    def __init__(
        self, variant: Variant, function: types.FunctionType, options: Options, stored_environment: Scope
    ) -> None:
        self._variant, self._function, self._options = variant, function, options
        self._stored_environment = stored_environment
        self._guards = GuardChecker(
            variant.steps, variant.guards, variant.deep_checks, variant.frame.globals_of(function)
        )
        self._last_op_check: tuple[int, str | None] = -1, None  # `_op_changes.count` at that time, and the result.

    def matches(self, frame_locals: Scope, *, skip_deep_checks: bool = False) -> bool:
        return self._guards.check(frame_locals, skip_deep_checks) and not self._op_change()

    def explain(self, frame_locals: Scope) -> Mismatch:
        if self._guards.check(frame_locals) and (change := self._op_change()):
            return Mismatch(change)
        return self._guards.explain(frame_locals)

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        kernel = None
        if program := self._variant.program:
            kernel = _pipeline.instantiate(program, self._options, DebugFolder())
            kernel = _aot.run_standalone(kernel, program.mutated_inputs)
        return self._variant.frame.bind(self._function, kernel)

    def _op_change(self) -> str | None:
        """Says how an op of the trace has changed. That is slow to find, so look only after an op is declared again."""
        if self._last_op_check[0] != (count := _op_changes.count):
            try:
                present = ops.describe(self._variant.op_names, self._variant.op_calls)
                change = environment.difference(self._stored_environment, present)
            except UnportableError as error:
                change = str(error)
            self._last_op_check = count, change
        return self._last_op_check[1]
