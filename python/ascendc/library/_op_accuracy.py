"""The accuracy check of a declared op, which compares each call with the op's reference."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime, _user_code
from ascendc._accuracy import check, copies, sources
from ascendc._tensors import tensors_in
from ascendc.library import _dispatcher
from ascendc.library._redeclare import locations_source, redeclare

if TYPE_CHECKING:
    from ascendc.library._declaration import Op


class OpCheck(check.AccuracyCheck):
    def __init__(self, op: "Op", execute: Callable[[Sequence[Any]], Any]) -> None:
        """`execute` runs the op. It takes all of the op's arguments as one list."""
        self.title = f"op {op.name}"
        self._op, self._execute = op, execute

    @classmethod
    def from_script(cls, script: Mapping[str, Any]) -> "OpCheck":
        (op,) = redeclare(script["OPS"])
        return cls(op, lambda args: op._arguments.positional(op)(*args))

    def call(self, args: Sequence[Any]) -> Any:
        """Runs the op and returns its result. The result is checked if that is possible."""
        if check.is_paused.get():
            return self._execute(args)
        if self._op._reference is None:
            remedy = f"Decorate one with @{self._op._allocate.__name__}.reference"
            check.warn_skipped(self.title, f"it has no reference. {remedy}")
        elif _runtime.is_capturing():
            check.warn_skipped(self.title, "a capture has no values. Run it outside the graph")
        else:
            self.run_and_warn(args)
            return self._result
        return self._execute(args)

    def run(self, args: Sequence[Any]) -> dict[str, Any]:
        self._result = self._execute(args)
        return label_results(self._op._overload, self._result, args)

    def run_reference(self, args: Sequence[Any], in_float64: bool) -> dict[str, Any]:
        assert self._op._reference is not None
        on_cpu = copies.on_cpu(list(args))
        result = copies.call(self._op._arguments.positional(self._op._reference), on_cpu, in_float64)
        return label_results(self._op._overload, result, on_cpu)

    def mutated(self, args: Sequence[Any]) -> list[torch.Tensor]:
        return list(label_results(self._op._overload, None, args).values())

    def script_body(self) -> str:
        return f'KIND = "op"\n\n{locations_source([self._op])}'

    def source_lines(self, label: str) -> list[str]:
        file, _, line = _user_code.script_site().decode(errors="replace").rpartition(":")
        return [sources.cite(file, int(line))] if file else []


def label_results(overload: _dispatcher.Overload, result: Any, args: Sequence[Any]) -> dict[str, Any]:
    """A call's outputs and mutated tensors, by their names in a report.

    If the op returns nothing, `result` is ignored, because an in-place reference may return its argument.
    """
    schema = _dispatcher.schema(overload)
    outputs = [leaf for leaf in pytree.tree_leaves(result) if leaf is not None and schema.returns]
    labelled = {"the output" if len(outputs) == 1 else f"output {index}": leaf for index, leaf in enumerate(outputs)}
    for parameter, value in zip(schema.arguments, args, strict=False):
        for index, tensor in enumerate(tensors_in(value) if parameter.is_write else ()):
            labelled[f"argument '{parameter.name}'" + ("" if tensor is value else f"[{index}]")] = tensor
    return labelled
