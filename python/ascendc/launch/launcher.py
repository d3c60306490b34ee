"""Launching one instance of a kernel from Python. csrc/python/packer.h packs the arguments."""

import contextvars
import functools
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import torch

from ascendc import _runtime, engines
from ascendc._tensors import describe, extent_in_bytes, plain_tensors
from ascendc.compiler.frontend.exports import CType, Export
from ascendc.compiler.frontend.instance import Instance
from ascendc.engines.engine import Kernel
from ascendc.launch.values import CXX_TYPES, TORCH_DTYPES, Struct, encode

MAX_BLOCKS = 65535
_CACHED_BLOCK_COUNTS = 256

running_op: contextvars.ContextVar[str | None] = contextvars.ContextVar("running_op", default=None)


class _Parameter(NamedTuple):
    name: str
    ctype: CType
    label: str  # Names the parameter in errors.
    dtype: torch.dtype | None  # What a tensor must hold, if the pointer's type or a macro says.
    macro: str | None  # The DTYPE_<NAME> that gave a GM_ADDR its dtype.


class Signature:
    """A kernel's parameters. The packer calls these methods for whatever it does not handle itself."""

    def __init__(
        self, kernel_name: str, names: Sequence[str], export: Export, macros: Mapping[str, tuple[str, torch.dtype]]
    ) -> None:
        self.kernel_name, self.size = kernel_name, export.size
        self.layout: list[tuple[str, int, str, int, torch.dtype | None]] = []  # For the packer.
        self._parameters: list[_Parameter] = []
        for index, (offset, ctype) in enumerate(export.members):
            name = names[index] if index < len(names) else f"#{index + 1}"
            dtype = TORCH_DTYPES.get(ctype.element.name) if ctype.element else None
            # GM_ADDR points to bytes, so it takes any dtype unless a macro gives one.
            macro, dtype = macros.get(name, (None, None)) if dtype in (None, torch.uint8) else (None, dtype)
            self._parameters.append(
                _Parameter(name, ctype, f"Parameter '{name}' of kernel {kernel_name}", dtype, macro)
            )
            self.layout.append((name, offset, ctype.kind, ctype.size, dtype))

    def convert(self, index: int, value: Any, device: int) -> bytes | tuple[tuple[int, int], int]:
        """Returns the argument's bytes or, for a tensor, its address and extent with its device. Raises if it is bad.

        `device` is that of the earlier tensors, or -1 if there were none.
        """
        parameter = self._parameters[index]
        if parameter.ctype.kind != "*":
            return encode(value, parameter.ctype, parameter.label)
        if isinstance(value, Struct | bytes | bytearray):
            return bytes(value)
        if not isinstance(value, torch.Tensor):
            raise TypeError(
                f"{parameter.label} is a pointer, so it takes an npu tensor, tiling data (a struct or bytes) or None, "
                f"but got {describe(value)}."
            )
        _check_tensor(value, parameter, device)
        extent = extent_in_bytes(value)
        return (value.data_ptr() if extent else 0, extent), value.device.index

    def raise_wrong_count(self, count: int) -> NoReturn:
        names = ", ".join(parameter.name for parameter in self._parameters)
        raise TypeError(f"Kernel {self.kernel_name} takes {len(self.layout)} arguments ({names}), but got {count}.")

    def describe_scalars(self, values: Sequence[Any]) -> str:
        """Lists the arguments whose values a capture freezes."""
        named = ((parameter.name, value) for parameter, value in zip(self._parameters, values, strict=True))
        return ", ".join(f"{name}={value!r}" for name, value in named if not isinstance(value, torch.Tensor | None))


class Launcher:
    """`launcher[blocks](*arguments)` runs the kernel on the current stream, or records it in a capture."""

    def __init__(self, kernel: Kernel, signature: Signature, origin: tuple[Any, Instance]) -> None:
        self.origin = origin  # The entry that made it, and the choices.
        self._name, self._kernel = signature.kernel_name, kernel
        tensors = plain_tensors() if engines.current().owns_device else None  # It needs the bridge.
        self._packer = _runtime.Packer(signature.layout, signature.size, tensors, signature)
        self._for_blocks = functools.lru_cache(_CACHED_BLOCK_COUNTS, typed=True)(self._bind)

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        if type(blocks) is not int and not isinstance(blocks, numbers.Integral):
            raise TypeError(
                f"Kernel {self._name} takes a number of blocks in its brackets, but got {describe(blocks)}."
            )
        return self._for_blocks(blocks)

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"A launch needs a number of blocks: write {self._name}[blocks](...).")

    def _bind(self, blocks: int) -> Callable[..., None]:
        if not 1 <= blocks <= MAX_BLOCKS:
            raise ValueError(f"Kernel {self._name} runs on 1 to {MAX_BLOCKS} blocks, but got {blocks}.")
        return self._kernel.launcher(self._packer, int(blocks), running_op)


def _check_tensor(tensor: torch.Tensor, parameter: _Parameter, device: int) -> None:
    label, dtype = parameter.label, parameter.dtype
    if tensor.device.type != "npu" or device not in (-1, tensor.device.index):
        place, move = ("the npu", ".npu()") if device == -1 else (f"npu:{device}", f".npu({device})")
        raise RuntimeError(f"{label} must be on {place}, but got {describe(tensor)}. Move it with {move}.")
    if dtype is None or tensor.dtype == dtype:
        return
    if parameter.macro is None:
        raise TypeError(f"{label} points to {CXX_TYPES[dtype]}, so it takes {dtype}, but got {describe(tensor)}.")
    # Kernels commonly take bool as int8_t and an index as unsigned, so integers of one size are interchangeable.
    are_integers = not any(either.is_floating_point or either.is_complex for either in (tensor.dtype, dtype))
    if tensor.numel() and not (are_integers and tensor.dtype.itemsize == dtype.itemsize):
        raise TypeError(
            f"{label} takes {dtype}, as {parameter.macro} says, but got {describe(tensor)}. Build the kernel for "
            f"the tensor's dtype or, to have it read the same bits, pass tensor.view({dtype})."
        )
