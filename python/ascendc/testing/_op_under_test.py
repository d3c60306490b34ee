"""The op under test, whoever declared it."""

import contextlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ascendc import _startup
from ascendc.library import _dispatcher
from ascendc.library._declaration import Op
from ascendc.library._registry import declared_ops

Shape = tuple[int, ...]
Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Subject:
    overload: _dispatcher.Overload
    reference: Callable[..., Any]
    make_samples: Callable[..., Iterable[Any]]
    dtypes: tuple[torch.dtype, ...]
    rtol: float | None = None
    atol: float | None = None

    @classmethod
    def of(
        cls,
        op: Any,
        reference: Callable[..., Any] | None = None,
        samples: Callable[..., Iterable[Any]] | None = None,
        dtypes: Iterable[torch.dtype] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> "Subject":
        _startup.bring_up()
        overload = op._overload if isinstance(op, Op) else _dispatcher.as_overload(op)
        if declared := declared_ops.get(overload.name()):
            reference, samples = reference or declared._reference, samples or declared._samples
            dtypes = declared.dtypes if dtypes is None else dtypes
        if reference is None or samples is None or dtypes is None:
            given = {"reference": reference, "samples": samples, "dtypes": dtypes}
            missing = [name for name, value in given.items() if value is None]
            remedy = "Add " + " and ".join(f"@op.{name}" for name in missing) if declared else "Pass them as keywords"
            raise TypeError(f"{overload.name()} cannot be tested without its {' and '.join(missing)}. {remedy}.")
        return cls(
            overload, reference, samples, (dtypes,) if isinstance(dtypes, torch.dtype) else tuple(dtypes), rtol, atol
        )

    @property
    def name(self) -> str:
        return self.overload.name()

    @property
    def parameters(self) -> list[_dispatcher.Parameter]:
        return _dispatcher.parameters(self.overload)

    @property
    def returns_values(self) -> bool:
        return _dispatcher.return_count(self.overload) > 0

    @property
    def has_backward(self) -> bool:
        if declared := declared_ops.get(self.name):
            return declared._autograd.is_set
        return _dispatcher.has_autograd_kernel(self.overload) and not any(it.is_mutated for it in self.parameters)

    def split(self, arguments: Sequence[Any]) -> tuple[Arguments, dict[str, Any]]:
        """A sample is a flat tuple, even where the schema wants keywords."""
        keywords = {it.name: value for it, value in zip(self.parameters, arguments, strict=False) if it.is_keyword_only}
        return tuple(arguments[: len(arguments) - len(keywords)]), keywords

    def apply(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        positional, keywords = self.split(arguments)
        return function(*positional, **keywords)

    def samples(self, dtype: torch.dtype, shape: Shape, seed: int = 0) -> list[Arguments]:
        """The same values whenever it is asked, so that a failure can be run again alone."""

        def make(shape: int | Sequence[int], dtype: torch.dtype = dtype, low: Any = None, high: Any = None) -> Any:
            if dtype.is_floating_point and (low is None or high is None):
                low = min(-2, high - 4) if low is None and high is not None else -2 if low is None else low
                high = max(2, low + 4) if high is None else high
            sizes = (shape,) if isinstance(shape, int) else tuple(shape)
            return torch.testing.make_tensor(sizes, dtype=dtype, device="cpu", low=low, high=high).to("npu")

        with seeded(zlib.crc32(repr((shape, seed)).encode())):
            made = list(self.make_samples(make, shape) or ())
        return [tuple(sample) if isinstance(sample, tuple | list) else (sample,) for sample in made]


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Leaves the caller's random sequences where they were."""
    with torch.random.fork_rng(devices=range(torch.get_device_module("npu").device_count()), device_type="npu"):
        torch.manual_seed(seed)
        yield
