"""An op to be tested, with its reference and its samples. It may come from `@ascendc.op` or from `torch.ops`."""

import contextlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from ascendc import _startup
from ascendc._accuracy.check import fork_rng
from ascendc.library import _dispatcher
from ascendc.library._arguments import as_tuple
from ascendc.library._declaration import Op
from ascendc.library._registry import declared_ops

Shape = tuple[int, ...]
Arguments = tuple[Any, ...]


class OpUnderTest:
    def __init__(
        self,
        op: Any,
        reference: Callable[..., Any] | None = None,
        samples: Callable[..., Iterable[Any]] | None = None,
        dtypes: Iterable[torch.dtype] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> None:
        _startup.bring_up()
        self.overload = op._overload if isinstance(op, Op) else _dispatcher.as_overload(op)
        self.name, self.schema = self.overload.name(), _dispatcher.schema(self.overload)
        if declared := declared_ops.get(self.name):
            reference, samples = reference or declared._reference, samples or declared._samples
            dtypes = declared.dtypes if dtypes is None else dtypes
            self.has_backward = any(declared._registration.formula)
        else:
            self.has_backward = _dispatcher.has_autograd_kernel(self.overload) and not self.schema.is_mutable
        if reference is None or samples is None or dtypes is None:
            given = {"reference": reference, "samples": samples, "dtypes": dtypes}
            missing = [name for name, value in given.items() if value is None]
            remedy = "Add " + " and ".join(f"@op.{name}" for name in missing) if declared else "Pass them as keywords"
            raise TypeError(f"{self.name} cannot be tested without its {' and '.join(missing)}. {remedy}.")
        self.reference, self._make_samples, self.dtypes = reference, samples, as_tuple(dtypes)
        self.rtol, self.atol = rtol, atol

    def bind(self, arguments: Sequence[Any]) -> list[tuple[torch.Argument, Any]]:
        """Pairs each argument with its parameter in the schema. A sample may omit those that have defaults."""
        return list(zip(self.schema.arguments, arguments, strict=False))

    def split(self, arguments: Sequence[Any]) -> tuple[Arguments, dict[str, Any]]:
        """Splits a sample, which is a flat tuple, into the positional and keyword-only arguments of the schema."""
        keywords = {parameter.name: value for parameter, value in self.bind(arguments) if parameter.kwarg_only}
        return tuple(arguments[: len(arguments) - len(keywords)]), keywords

    def apply(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        positional, keywords = self.split(arguments)
        return function(*positional, **keywords)

    def samples(self, dtype: torch.dtype, shape: Shape, seed: int = 0) -> list[Arguments]:
        """The values depend only on the arguments, so that a failing case can be run again alone."""

        def make(shape: int | Sequence[int], dtype: torch.dtype = dtype, low: Any = None, high: Any = None) -> Any:
            if dtype.is_floating_point and low is None:
                low = -2 if high is None else min(-2, high - 4)
            if dtype.is_floating_point and high is None:
                high = max(2, low + 4)
            sizes = (shape,) if isinstance(shape, int) else tuple(shape)
            return torch.testing.make_tensor(sizes, dtype=dtype, device="cpu", low=low, high=high).to("npu")

        with seeded(zlib.crc32(repr((shape, seed)).encode())):
            made = list(self._make_samples(make, shape) or ())
        return [tuple(sample) if isinstance(sample, tuple | list) else (sample,) for sample in made]


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the random generators for the block, and then restores them."""
    with fork_rng():
        torch.manual_seed(seed)
        yield
