"""One call of the op under test: its arguments, and the results that the reference gives for them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime
from ascendc._accuracy.comparison import check_op_tolerance, find_difference, summary
from ascendc._accuracy.copies import map_tensors, on_cpu, to_float64
from ascendc._tensors import tensors_in
from ascendc.library._op_accuracy import label_results
from ascendc.testing._op_under_test import Arguments, OpUnderTest, Shape

Results = dict[str, Any]  # By the label that a report gives each.


class Mismatch(Exception):
    """The case fails. The message explains why, so no traceback is shown."""


class NotApplicable(Exception):
    """The check does not apply to this case. The message goes into the table."""


@dataclass
class Case:
    op: OpUnderTest
    dtype: torch.dtype
    shape: Shape
    position: int  # Among the samples for this shape.
    arguments: Arguments
    compiled: dict[str, Callable[..., Any]]  # What the check has compiled for its earlier cases in this dtype.
    setting: str = ""  # What else the check has varied, for the report.
    note: str = ""  # What a check that passed had to leave out.

    def __str__(self) -> str:
        arguments = [f"{parameter.name}={summary(value)}" for parameter, value in self.op.bind(self.arguments)]
        return ", ".join(filter(None, [*arguments, self.setting]))

    def copies(self) -> Arguments:
        return map_tensors(lambda tensor: tensor.detach().clone(), self.arguments)

    def with_fresh_data(self) -> "Case":
        """The same case with other values in its tensors. Its other arguments stay the same."""
        fresh = self.op.samples(self.dtype, self.shape, seed=1)[self.position]
        if [tensor.shape for tensor in tensors_in(fresh)] != [tensor.shape for tensor in tensors_in(self.arguments)]:
            raise Mismatch("The samples gave other sizes when asked again. Derive every size from `shape`.")
        mixed = pytree.tree_map(lambda old, new: new if isinstance(old, torch.Tensor) else old, self.arguments, fresh)
        return replace(self, arguments=mixed)

    def run(self, arguments: Sequence[Any]) -> Any:
        return self.op.apply(self.op.overload, arguments)

    def check_call(self, function: Callable[[Arguments], Any], arguments: Arguments) -> None:
        """Calls `function` on `arguments`, which hold this case's values, and checks everything that it writes."""
        expected, exact = self.reference_results
        with nan_filled_memory():
            actual = label_results(self.op.overload, function(arguments), arguments)
        for (parameter, before), after in zip(self.op.bind(self.arguments), arguments, strict=True):
            label = f"argument '{parameter.name}', which the schema says is not mutated,"
            for old, new in zip(tensors_in(before), tensors_in(after), strict=True):
                if not parameter.is_write and (difference := find_difference(label, new, old.cpu())):
                    raise Mismatch(difference)
        self.compare(actual, expected, exact)

    def compare(self, actual: Results, expected: Results, exact: Results) -> None:
        if actual.keys() - expected.keys():
            theirs = ", ".join(expected) or "nothing"
            raise Mismatch(f"The op gives {', '.join(actual)}, but the reference gives {theirs}.")
        tolerance = functools.partial(check_op_tolerance, self.op.rtol, self.op.atol)
        for label, value in actual.items():
            if difference := find_difference(label, value, expected[label], tolerance, exact.get):
                raise Mismatch(difference)

    def evaluate_on_cpu(self, evaluate: Callable[[Arguments], Results]) -> tuple[Results, Results]:
        """Calls `evaluate`, which runs the reference, on CPU copies of the arguments: in their dtypes, then float64."""
        try:
            expected = evaluate(on_cpu(self.arguments))
        except Mismatch:
            raise
        except Exception as error:
            if 0 in self.shape:
                raise NotApplicable("the reference refuses empty inputs") from error
            raise Mismatch(f"The reference raised {type(error).__name__}: {error}") from error
        try:
            return expected, evaluate(map_tensors(to_float64, on_cpu(self.arguments)))
        except Exception:  # A reference may accept only the original dtypes.
            return expected, {}

    @functools.cached_property
    def reference_results(self) -> tuple[Results, Results]:
        return self.evaluate_on_cpu(self._run_reference)

    def _run_reference(self, arguments: Arguments) -> Results:
        result = self.op.apply(self.op.reference, arguments)
        if not self.op.schema.returns and set(map(id, tensors_in(result))) - set(map(id, tensors_in(arguments))):
            raise Mismatch("The op returns nothing, but its reference returns a new tensor. It must write in place.")
        for parameter, value in self.op.bind(arguments):
            if not parameter.is_write and any(tensor._version for tensor in tensors_in(value)):
                name = parameter.name
                raise Mismatch(f"The reference writes to '{name}', which the op does not declare in mutates=.")
        return label_results(self.op.overload, result, arguments)


@contextlib.contextmanager
def nan_filled_memory() -> Iterator[None]:
    """Fills new tensors with NaN, so that an unwritten output cannot pass by holding an earlier run's right answer.

    Torch does that in its deterministic mode. When the checker is on, it does the filling itself.
    """
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(not _runtime.is_checking(), warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
