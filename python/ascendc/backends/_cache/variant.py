"""One trace of a function, with its program and the conditions under which it stands for a call."""

import dataclasses
import pickle
import types
from collections.abc import Callable
from typing import Any

from ascendc import _op_changes
from ascendc.backends import _dynamo, _pipeline
from ascendc.backends._cache import environment, ops, pickling
from ascendc.backends._cache.entry import Record
from ascendc.backends._cache.fingerprints import UnportableError
from ascendc.backends._cache.guards import DeepCheck, Guards, Mismatch, Scope
from ascendc.backends._cache.observing import names_of_dynamo
from ascendc.backends._cache.tracing import Frame
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._options import Options
from ascendc.backends._program import Program


@dataclasses.dataclass(frozen=True)
class Variant:
    frame: Frame
    program: Program | None  # None if the function computes nothing on tensors.
    steps: list[str]
    observations: list[tuple[Any, ...]]
    deep_checks: list[DeepCheck]
    op_names: list[str]
    op_calls: list[ops.Call]

    def describe_ops(self) -> dict[str, str]:
        return ops.describe(self.op_names, self.op_calls)

    def to_payload(self) -> bytes:
        """Plain data, so that it outlasts these classes."""
        return pickling.dumps({**vars(self), "frame": vars(self.frame), "program": self.program and vars(self.program)})

    @classmethod
    def from_record(cls, record: Record) -> "Variant":
        if change := environment.difference(record.environment, environment.versions()):
            raise ValueError(f"This entry cannot be loaded, because {change}. Compile it again.")
        fields = pickle.loads(record.payload)
        program = fields["program"] and Program(**fields["program"])
        return cls(**{**fields, "frame": Frame(**fields["frame"]), "program": program})


class BoundVariant:
    """A variant in this process, with the globals of its function."""

    def __init__(self, variant: Variant, function: types.FunctionType, options: Options, stored_in: Scope) -> None:
        self._variant, self._function, self._options, self._stored_in = variant, function, options, stored_in
        self._globals = variant.frame.globals_of(function)
        self._guards = Guards(variant.steps, variant.observations, variant.deep_checks, names_of_dynamo())
        self._ops_checked: tuple[int, str | None] = -1, None  # After how many changes to ops, and what differed.
        self.run: Callable[..., Any] | None = None  # Set by `start`.

    def serves(self, arguments: Scope, *, is_deeply_checked: bool = False) -> bool:
        return (
            self._guards.hold(arguments, self._globals, is_deeply_checked=is_deeply_checked)
            and not self._change_of_op()
        )

    def explain(self, arguments: Scope) -> Mismatch:
        if self._guards.hold(arguments, self._globals) and (change := self._change_of_op()):
            return Mismatch(change)
        return self._guards.explain(arguments, self._globals)

    def start(self) -> Callable[..., Any]:
        if self.run is None:
            program = self._variant.program
            kernel = None if program is None else _pipeline.start(program, self._options, DebugFolder())
            if program is not None and kernel is not None:
                kernel = _dynamo.as_aot_runs_it(kernel, program.mutated_inputs)
            self.run = self._variant.frame.bind(self._function, kernel)
        return self.run

    def _change_of_op(self) -> str | None:
        if self._ops_checked[0] != (count := _op_changes.count):
            try:
                change = environment.difference(self._stored_in, self._variant.describe_ops())
            except UnportableError as error:
                change = str(error)
            self._ops_checked = count, change
        return self._ops_checked[1]
