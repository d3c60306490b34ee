"""A variant is one trace of a function, with its program and the conditions under which it can serve a call."""

import contextlib
import dataclasses
import functools
import io
import pickle
import types
from collections.abc import Callable
from typing import Any

from ascendc import _op_changes
from ascendc.backends import _aot, _pipeline
from ascendc.backends._cache import environment, ops
from ascendc.backends._cache.dependencies import walk
from ascendc.backends._cache.entry import Record
from ascendc.backends._cache.fingerprints import UnportableError, fingerprint
from ascendc.backends._cache.guards import DeepCheck, Mismatch, PortableGuard, Scope, describe_failure, helpers
from ascendc.backends._cache.pickling import VariantPickler
from ascendc.backends._cache.tracing import Frame
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._options import Options
from ascendc.backends._program import Program


@dataclasses.dataclass(frozen=True)
class Variant:
    frame: Frame
    program: Program | None  # None if the function computes nothing on tensors.
    steps: list[str]  # Assignments that fetch each guarded object once, into a variable.
    guards: list[PortableGuard]
    deep_checks: list[DeepCheck]
    op_names: list[str]
    op_calls: list[ops.Call]

    def dumps(self) -> bytes:
        file = io.BytesIO()
        VariantPickler(file, protocol=5).dump(self)
        return file.getvalue()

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
        self._globals = variant.frame.globals_of(function)
        self._accepted: tuple[Any, ...] | None = None  # The guards' values in the last call that passed.
        self._last_op_check: tuple[int, str | None] = -1, None  # `_op_changes.count` at that time, and the result.

    def matches(self, frame_locals: Scope, *, skip_deep_checks: bool = False) -> bool:
        """Fingerprints and deep checks are slow, so they run only if a value differs from the last accepted call's."""
        try:
            values = self._evaluate_guards(frame_locals, self._globals)
            is_accepted = values == self._accepted
            if not is_accepted:
                accepted = self._accepted or [object()] * len(values)
                for guard, value, previous in zip(self._variant.guards, values, accepted, strict=True):
                    if value is not previous and fingerprint(value) != guard.expected:
                        return False
        except Exception:  # An attribute or item may be gone, or may have become any other kind of object.
            return False
        if not is_accepted:
            if not skip_deep_checks and self._deep_change(self._run_steps(frame_locals)):
                return False
            self._accepted = values
        return not self._op_change()

    def explain(self, frame_locals: Scope) -> Mismatch:
        scope = self._run_steps(frame_locals)
        for guard in self._variant.guards:
            try:
                found = eval(guard.expression, scope)
            except Exception:
                return Mismatch(f"{guard.description} is gone, or is another kind of object")
            if fingerprint(found) != guard.expected:
                return describe_failure(guard, found, scope)
        change = self._deep_change(scope) or self._op_change()
        return Mismatch(change or "its arguments changed while they were being checked")

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        kernel = None
        if program := self._variant.program:
            kernel = _pipeline.instantiate(program, self._options, DebugFolder())
            kernel = _aot.run_standalone(kernel, program.mutated_inputs)
        return self._variant.frame.bind(self._function, kernel)

    @functools.cached_property
    def _evaluate_guards(self) -> Callable[[Scope, Scope], tuple[Any, ...]]:
        """All steps and guards, compiled into one function for speed."""
        body = [*self._variant.steps, "return (", *(f"{guard.expression}," for guard in self._variant.guards), ")"]
        scope = helpers()
        exec("def evaluate(L, G):\n" + "".join(f" {line}\n" for line in body), scope)
        return scope.pop("evaluate")

    def _run_steps(self, frame_locals: Scope) -> dict[str, Any]:
        scope = {**helpers(), "L": frame_locals, "G": self._globals}
        for step in self._variant.steps:
            with contextlib.suppress(Exception):  # The guard that needs this variable reports the failure.
                exec(step, scope)
        return scope

    def _deep_change(self, scope: dict[str, Any]) -> str | None:
        """Runs the deep checks, and says what has changed, if anything."""
        for description, expression, expected in self._variant.deep_checks:
            try:
                change = walk.difference(expected, eval(expression, scope))
            except Exception as error:
                return f"{description} cannot be checked ({error})"
            if change:
                return description + change if change.startswith(" ") else change
        return None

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
