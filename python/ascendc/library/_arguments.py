"""Validates an op's arguments, fills in their defaults, and makes the tensors contiguous."""

import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import torch

from ascendc import engines
from ascendc._tensors import describe, plain_tensors, span, spans_overlap

_Mutated = list[tuple[torch.Tensor, torch.Tensor]]  # Each mutated tensor, and the tensor that the kernel gets for it.
_Seen = list[tuple[str, torch.Tensor, torch.Tensor]]  # An argument's name and the same pair, for every tensor so far.

# From this size on, a call tells the host engine which arguments are read-only, so that it can defer their copies.
_LARGE_BYTES = 8 << 20


class Arguments:
    """The rules that `@ascendc.op` was given for the arguments of `function`. The device must be up."""

    def __init__(self, op_name: str, function: Callable[..., Any], dtypes: Any, mutates: Any, strided: Any) -> None:
        self._op_name, self.dtypes = op_name, as_tuple(dtypes)
        self.mutates, self._strided = as_tuple(mutates), as_tuple(strided)
        self._parameters = list(inspect.signature(function).parameters.values())
        self.names = [parameter.name for parameter in self._parameters]
        if not self.dtypes or not all(isinstance(dtype, torch.dtype) for dtype in self.dtypes):
            raise TypeError(f"{op_name}: dtypes must list at least one torch.dtype, but got {self.dtypes!r}.")
        if unknown := [name for name in (*self.mutates, *self._strided) if name not in self.names]:
            raise ValueError(f"{op_name} has no argument {unknown[0]!r}. It has: {', '.join(self.names)}.")
        self._defaults = tuple(parameter.default for parameter in self._parameters)
        self._keywords = [each.name for each in self._parameters if each.kind is inspect.Parameter.KEYWORD_ONLY]
        self._large_bytes = _LARGE_BYTES if engines.current().defers_copies else sys.maxsize
        self._are_plain = plain_tensors().are_plain if engines.current().owns_device else lambda *_: False

    def prepare_fast(self, args: tuple[Any, ...]) -> Sequence[Any] | None:
        """The fast path of `prepare`. Returns None if the call is large, or needs a copy, an error or a new device."""
        if not self.mutates and self._are_plain(args, self.dtypes, self._large_bytes):
            return args + self._defaults[len(args) :]
        return None

    def is_large(self, tensors: Sequence[torch.Tensor]) -> bool:
        return any(tensor.nbytes >= self._large_bytes for tensor in tensors)

    def prepare(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], device_type: str
    ) -> tuple[Sequence[Any], _Mutated]:
        """Returns every argument in order, including the defaults that the dispatcher omits, and the mutated ones."""
        values = list(args)
        for parameter in self._parameters[len(args) :]:
            values.append(kwargs.get(parameter.name, parameter.default))
        seen: _Seen = []
        for index, value in enumerate(values):
            if isinstance(value, torch.Tensor):
                values[index] = self._dense(self.names[index], value, seen, device_type)
            elif isinstance(value, list):
                dense_item = functools.partial(self._dense, self.names[index], seen=seen, device_type=device_type)
                values[index] = [dense_item(item) if isinstance(item, torch.Tensor) else item for item in value]
        if not self.mutates:
            return values, []
        if device_type != "meta":
            self._refuse_overlaps([(name, dense) for name, _, dense in seen if dense.is_contiguous()])
        return values, [(given, dense) for name, given, dense in seen if name in self.mutates]

    def positional(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps `function` so that it takes the op's keyword-only arguments by position."""
        split = -len(self._keywords)

        def call(*values: Any) -> Any:
            return function(*values[:split], **dict(zip(self._keywords, values[split:], strict=True)))

        return call if self._keywords else function

    def _dense(self, name: str, tensor: torch.Tensor, seen: _Seen, device_type: str) -> torch.Tensor:
        if not seen:
            if tensor.device.type != device_type:
                self._refuse(name, "be on the npu (use .npu())", tensor)
            if tensor.dtype not in self.dtypes:
                self._refuse(name, f"have one of the dtypes {', '.join(map(str, self.dtypes))}", tensor)
        elif tensor.device != (wanted := seen[0][1].device):
            self._refuse(name, f"be on {wanted}, like the first tensor", tensor)
        dense = tensor if name in self._strided else tensor.contiguous()
        seen.append((name, tensor, dense))
        return dense

    def _refuse_overlaps(self, tensors: Sequence[tuple[str, torch.Tensor]]) -> None:
        """A kernel may overwrite an input exactly, but not in part. As in ATen, only contiguous tensors are checked."""
        for (name, a), (other, b) in itertools.combinations(tensors, 2):
            writers = (name in self.mutates) + (other in self.mutates)
            if writers and spans_overlap(a, b) and (writers == 2 or span(a) != span(b)):
                raise RuntimeError(
                    f"{self._op_name}: arguments '{name}' and '{other}' overlap in memory, and the op writes there. "
                    "Pass a clone of one."
                )

    def _refuse(self, name: str, rule: str, tensor: torch.Tensor) -> NoReturn:
        raise RuntimeError(f"{self._op_name}: argument '{name}' must {rule}, but got {describe(tensor)}.")


def as_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str | torch.dtype) else tuple(values)
