"""One call of the op under test: its arguments, and what the reference makes of them."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime
from ascendc._tensors import tensors_in
from ascendc.testing._compare import Mismatch, compare, summary
from ascendc.testing._op_under_test import Arguments, Shape, Subject


class NotApplicable(Exception):
    """This check says nothing about this case."""


@dataclass
class Case:
    subject: Subject
    dtype: torch.dtype
    shape: Shape
    position: int  # Among the samples for this shape.
    arguments: Arguments
    setting: str = ""  # What else a check has varied, for the report.
    note: str = ""  # What a check that passed had to leave out.

    def __str__(self) -> str:
        named = zip(self.subject.parameters, self.arguments, strict=False)
        return ", ".join([*(f"{it.name}={summary(value)}" for it, value in named), *filter(None, [self.setting])])

    def copies(self) -> Arguments:
        return map_tensors(lambda tensor: tensor.detach().clone(), self.arguments)

    def copies_with_their_strides(self) -> Arguments:
        return map_tensors(lambda tensor: copy.deepcopy(tensor.detach()), self.arguments)

    def with_fresh_data(self) -> "Case":
        """Other values in the tensors, and the same numbers."""
        fresh = self.subject.samples(self.dtype, self.shape, seed=1)[self.position]
        if [it.shape for it in tensors_in(fresh)] != [it.shape for it in tensors_in(self.arguments)]:
            raise Mismatch("The samples gave other sizes when asked again. Derive every size from `shape`.")
        mixed = pytree.tree_map(lambda old, new: new if isinstance(old, torch.Tensor) else old, self.arguments, fresh)
        return Case(self.subject, self.dtype, self.shape, self.position, mixed)

    def run(self, arguments: Sequence[Any]) -> Any:
        return self.subject.apply(self.subject.overload, arguments)

    def check_call(self, function: Callable[[Arguments], Any], arguments: Arguments) -> None:
        """Calls `function` on `arguments`, which hold this case's values, and checks everything that it writes."""
        expected, exact = self._expectations
        with unforgiving_memory():
            found = self.observe(function(arguments), arguments)
        for (name, _, _), before, after in zip(self.subject.parameters, self.arguments, arguments, strict=False):
            if f"argument '{name}'" not in found:
                for old, new in zip(tensors_in(before), tensors_in(after), strict=True):
                    compare(f"argument '{name}', which the schema says is not mutated,", new, old, rtol=0, atol=0)
        self.compare_all(found, expected, exact)

    def observe(self, result: Any, arguments: Sequence[Any]) -> dict[str, Any]:
        """A call's outputs and mutated arguments, by name."""
        outputs = [leaf for leaf in pytree.tree_leaves(result) if leaf is not None]
        named = {"the output" if len(outputs) == 1 else f"output {index}": it for index, it in enumerate(outputs)}
        mutated = zip(self.subject.parameters, arguments, strict=False)
        return named | {f"argument '{it.name}'": value for it, value in mutated if it.is_mutated}

    def compare_all(self, found: dict[str, Any], expected: dict[str, Any], exact: dict[str, Any]) -> None:
        if found.keys() - expected.keys():
            raise Mismatch(
                f"The op gives {', '.join(found)}, but the reference gives {', '.join(expected) or 'nothing'}."
            )
        for label, value in found.items():
            leaves = (pytree.tree_leaves(it) for it in (value, expected[label], exact.get(label, expected[label])))
            for actual, wanted, best in zip(*leaves, strict=True):
                compare(label, actual, wanted, best, rtol=self.subject.rtol, atol=self.subject.atol)

    def on_reference(self, evaluate: Callable[[Arguments], dict[str, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Evaluates on CPU copies, as they are and in float64."""
        try:
            expected = evaluate(map_tensors(lambda it: it.detach().to("cpu", copy=True), self.arguments))
        except Mismatch:
            raise
        except Exception as error:
            if 0 in self.shape:
                raise NotApplicable("the reference refuses empty inputs") from error
            raise Mismatch(f"The reference raised {type(error).__name__}: {error}") from error
        try:
            return expected, evaluate(map_tensors(_in_float64, self.arguments))
        except Exception:  # A reference may be tied to its dtypes.
            return expected, {}

    @functools.cached_property
    def _expectations(self) -> tuple[dict[str, Any], dict[str, Any]]:
        def evaluate(arguments: Arguments) -> dict[str, Any]:
            given = tensors_in(arguments)
            result = self.subject.apply(self.subject.reference, arguments)
            if not self.subject.returns_values and not all(
                any(it is own for own in given) for it in tensors_in(result)
            ):
                raise Mismatch(
                    "The op returns nothing, but its reference returns a new tensor. It must write in place."
                )
            for parameter, value in zip(self.subject.parameters, arguments, strict=False):
                if not parameter.is_mutated and any(tensor._version for tensor in tensors_in(value)):
                    raise Mismatch(
                        f"The reference writes to '{parameter.name}', which the op does not declare in mutates=."
                    )
            return self.observe(result if self.subject.returns_values else None, arguments)

        return self.on_reference(evaluate)

    @property
    def expects_nan(self) -> bool:
        return any(tensor.isnan().any() for tensor in tensors_in(self._expectations[0]))


@contextlib.contextmanager
def unforgiving_memory() -> Iterator[None]:
    """New tensors hold NaN, and not a previous run's right answer. The checker, where it is on, sees to that itself."""
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(not _runtime.is_checking(), warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)


def map_tensors(function: Callable[[torch.Tensor], Any], arguments: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, function, arguments)


def _in_float64(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)
