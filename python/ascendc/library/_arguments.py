"""Checks an op's arguments, and puts them in the form that its functions are promised."""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ascendc._tensors import describe, span, spans_overlap

_Written = list[tuple[torch.Tensor, torch.Tensor]]  # Each mutated tensor, and what the kernel gets in its place.


class Arguments:
    def __init__(
        self,
        op_name: str,
        signature: inspect.Signature,
        dtypes: Sequence[torch.dtype],
        mutates: Sequence[str],
        strided: Sequence[str],
    ) -> None:
        if not dtypes or not all(isinstance(dtype, torch.dtype) for dtype in dtypes):
            raise TypeError(f"{op_name}: dtypes must list at least one torch.dtype, but got {dtypes!r}.")
        if unknown := [name for name in (*mutates, *strided) if name not in signature.parameters]:
            raise ValueError(f"{op_name} has no argument {unknown[0]!r}. It has: {', '.join(signature.parameters)}.")
        self._op_name, self._dtypes, self._mutates, self._strided = op_name, dtypes, mutates, strided
        self._parameters = list(signature.parameters.values())
        self._keywords = [it.name for it in self._parameters if it.kind is inspect.Parameter.KEYWORD_ONLY]

    def prepare(self, args: Sequence[Any], kwargs: Mapping[str, Any], device_type: str) -> tuple[list[Any], _Written]:
        """Every argument in order, with the defaults that the dispatcher leaves out, and with tensors made dense."""
        values = [*args, *(kwargs.get(it.name, it.default) for it in self._parameters[len(args) :])]
        written: _Written = []
        seen: list[tuple[str, torch.Tensor]] = []
        first: torch.Tensor | None = None

        def prepare_tensor(name: str, tensor: torch.Tensor) -> torch.Tensor:
            nonlocal first
            if first is None:
                first = tensor
                self._require(tensor.device.type == device_type, name, "be on the npu (use .npu())", tensor)
                if tensor.dtype not in self._dtypes:
                    self._require(False, name, f"have one of the dtypes {', '.join(map(str, self._dtypes))}", tensor)
            elif tensor.device != first.device:
                self._require(False, name, f"be on {first.device}, like the first tensor", tensor)
            dense = tensor if name in self._strided else tensor.contiguous()
            if name in self._mutates:
                written.append((tensor, dense))
            seen.append((name, dense))
            return dense

        for index, value in enumerate(values):
            name = self._parameters[index].name
            if isinstance(value, torch.Tensor):
                values[index] = prepare_tensor(name, value)
            elif isinstance(value, list):
                values[index] = [prepare_tensor(name, it) if isinstance(it, torch.Tensor) else it for it in value]
        if written and device_type != "meta":
            self._refuse_overlaps(seen)
        return values, written

    def call(self, function: Callable[..., Any], leading: Sequence[Any], values: Sequence[Any]) -> Any:
        if not self._keywords:
            return function(*leading, *values)
        split = len(values) - len(self._keywords)
        return function(*leading, *values[:split], **dict(zip(self._keywords, values[split:], strict=True)))

    def _refuse_overlaps(self, tensors: Sequence[tuple[str, torch.Tensor]]) -> None:
        """A kernel may write exactly over an input. As in ATen, views with gaps get the benefit of the doubt."""
        for (name, a), (other, b) in itertools.combinations([it for it in tensors if it[1].is_contiguous()], 2):
            writers = (name in self._mutates) + (other in self._mutates)
            if writers and spans_overlap(a, b) and (writers == 2 or span(a) != span(b)):
                raise RuntimeError(
                    f"{self._op_name}: arguments '{name}' and '{other}' overlap in memory, and the op writes there. "
                    "Pass a clone of one."
                )

    def _require(self, holds: bool, name: str, rule: str, tensor: torch.Tensor) -> None:
        if not holds:
            raise RuntimeError(f"{self._op_name}: argument '{name}' must {rule}, but got {describe(tensor)}.")
