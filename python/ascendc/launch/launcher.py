"""Launching one instantiation of a kernel from Python."""

import contextvars
import functools
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascendc import _runtime
from ascendc._tensors import describe, extent_in_bytes, plain_tensors
from ascendc.compiler.frontend.exports import CType, Export
from ascendc.engines.ascend import VendorKernel
from ascendc.launch.values import CXX_TYPES, Struct, encode

_MAX_BLOCKS = 65535
_BLOCK_COUNTS_KEPT = 256
_UNKNOWN_EXTENT = 2**64 - 1

running_op: contextvars.ContextVar[str | None] = contextvars.ContextVar("running_op", default=None)


class DtypeMacro(NamedTuple):
    """A DTYPE_<NAME>, which gives the type behind a GM_ADDR."""

    name: str
    dtype: torch.dtype


class Launcher:
    """`launcher[blocks](*arguments)` runs the kernel on the current stream, or records it in a capture."""

    def __init__(
        self,
        name: str,
        parameter_names: Sequence[str],
        export: Export,
        kernel: "_runtime.Kernel | VendorKernel",
        macros: Mapping[str, DtypeMacro],
    ) -> None:
        self._name, self._kernel = name, kernel
        self._size = export.size
        names = [
            *parameter_names,
            *(f"#{position + 1}" for position in range(len(parameter_names), len(export.members))),
        ]
        self._parameters = [
            (parameter, offset, ctype, f"Parameter '{parameter}' of kernel {name}", _dtype_behind(ctype))
            for parameter, (offset, ctype) in zip(names, export.members, strict=False)
        ]
        self._macros = {name: macros[name] for name, *_, dtype in self._parameters if name in macros and dtype is None}
        self._on_blocks = functools.lru_cache(_BLOCK_COUNTS_KEPT, typed=True)(self._bind)

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        if type(blocks) is not int and not isinstance(blocks, numbers.Integral):
            raise TypeError(
                f"Kernel {self._name} takes a number of blocks in its brackets, but got {describe(blocks)}."
            )
        return self._on_blocks(blocks)

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"A launch needs a number of blocks: write {self._name}[blocks](...).")

    def _bind(self, blocks: int) -> Callable[..., None]:
        if not 1 <= blocks <= _MAX_BLOCKS:
            raise ValueError(f"Kernel {self._name} runs on 1 to {_MAX_BLOCKS} blocks, but got {blocks}.")
        in_python = functools.partial(self._launch, int(blocks))
        if isinstance(self._kernel, VendorKernel):
            return in_python
        layout = [
            (name, offset, ctype.kind, ctype.size, self._macros[name].dtype if name in self._macros else dtype)
            for name, offset, ctype, _, dtype in self._parameters
        ]
        return self._kernel.launcher(
            _runtime.Packer(layout, self._size, plain_tensors()), int(blocks), running_op, in_python
        )

    def _launch(self, blocks: int, /, *arguments: Any) -> None:
        if len(arguments) != len(self._parameters):
            names = ", ".join(parameter[0] for parameter in self._parameters)
            raise TypeError(
                f"Kernel {self._name} takes {len(self._parameters)} arguments ({names}), but got {len(arguments)}."
            )
        packed = bytearray(self._size)
        operands: list[tuple[str, int | bytes, int, int, torch.dtype | None]] = []
        device, extent = -1, 0
        for (name, offset, ctype, subject, dtype), value in zip(self._parameters, arguments, strict=True):
            extent = _UNKNOWN_EXTENT
            if ctype.kind != "*":
                packed[offset : offset + ctype.size] = encode(value, ctype, subject)
            elif isinstance(value, torch.Tensor):
                device = _check_tensor(value, dtype, device, subject)
                if extent := extent_in_bytes(value):
                    if name in self._macros:
                        _check_against_macro(value, self._macros[name], subject)
                    address = value.data_ptr()
                    packed[offset : offset + ctype.size] = address.to_bytes(ctype.size, "little")
                    operands.append((name, address, extent, offset, value.dtype))
            elif isinstance(value, Struct | bytes | bytearray):
                data = bytes(value)
                extent = len(data)
                operands.append((name, data, extent, offset, None))
            elif value is not None:
                raise TypeError(
                    f"{subject} is a pointer, so it takes an npu tensor, tiling data (a struct or bytes) or None, but "
                    f"got {describe(value)}."
                )
        packed[-8:] = extent.to_bytes(8, "little")  # Of the last argument, which is where tiling data goes.
        scalars = self._describe_scalars(arguments) if _runtime.is_capturing() else None
        self._kernel.launch(device, blocks, bytes(packed), operands, running_op.get(), scalars)

    def _describe_scalars(self, arguments: Sequence[Any]) -> str:
        named = ((parameter[0], value) for parameter, value in zip(self._parameters, arguments, strict=True))
        return ", ".join(f"{name}={value!r}" for name, value in named if not isinstance(value, torch.Tensor | None))


def _dtype_behind(ctype: CType) -> torch.dtype | None:
    """What a typed pointer demands. GM_ADDR, which points to bytes, takes anything."""
    if ctype.element is None or ctype.element.name == "uint8_t":
        return None
    return next((dtype for dtype, name in CXX_TYPES.items() if name == ctype.element.name), None)


def _check_tensor(tensor: torch.Tensor, dtype: torch.dtype | None, device: int, subject: str) -> int:
    found = tensor.device
    if found.type != "npu" or device not in (-1, found.index):
        place = "the npu" if device == -1 else f"npu:{device}"
        move = ".npu()" if device == -1 else f".npu({device})"
        raise RuntimeError(f"{subject} must be on {place}, but got {describe(tensor)}. Move it with {move}.")
    if dtype is not None and tensor.dtype != dtype:
        raise TypeError(f"{subject} points to {CXX_TYPES[dtype]}, so it takes {dtype}, but got {describe(tensor)}.")
    return found.index


def _check_against_macro(tensor: torch.Tensor, macro: DtypeMacro, subject: str) -> None:
    """Kernels commonly take bool as int8_t and an index as unsigned, so integers of one size stand for each other."""
    dtypes = (tensor.dtype, macro.dtype)
    are_integers = not any(dtype.is_floating_point or dtype.is_complex for dtype in dtypes)
    if tensor.dtype != macro.dtype and not (are_integers and tensor.dtype.itemsize == macro.dtype.itemsize):
        raise TypeError(
            f"{subject} takes {macro.dtype}, as {macro.name} says, but got {describe(tensor)}. Build the kernel for "
            f"the tensor's dtype or, to have it read the same bits, pass tensor.view({macro.dtype})."
        )
