"""A stand-in for a contiguous tensor. It has a shape and a dtype, but no values."""

import math
from typing import Any, NoReturn

import torch

from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing.paths import NotOneLaunch, Untranslatable
from ascendc.export.tracing.scalars import Number, number
from ascendc.export.tracing.shapes import Shape, joined, shape_of

_READ_VALUES = ("item", "tolist", "cpu", "numpy", "max", "min", "any", "all")
_READ_LAYOUT = ("data_ptr", "untyped_storage", "storage_offset", "requires_grad", "expand", "narrow", "unbind")


class Tensor:
    python_type = torch.Tensor
    layout = torch.strided

    def __init__(self, shape: Shape, dtype: torch.dtype, memory: "str | Tensor | None" = None) -> None:
        """`memory` is the op's name for the tensor, or the tensor of which this is a view. A new one has none."""
        self.shape, self.dtype = shape, dtype
        self.memory: str | Tensor = self if memory is None else memory

    @property
    def device(self) -> torch.device:
        return torch.device("npu", 0)

    @property
    def ndim(self) -> Any:
        return self.shape.length()

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.numel() * self.itemsize

    def dim(self) -> Any:
        return self.ndim

    def numel(self) -> Any:
        return self.shape.numel()

    def element_size(self) -> int:
        return self.itemsize

    def size(self, dim: Any = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: Any = None) -> Any:
        if dim is None:
            return tuple(self.stride(index) for index in range(len(self.shape)))
        return self.shape.after(dim).numel()

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point

    def is_contiguous(self) -> bool:
        return True

    def contiguous(self) -> "Tensor":
        return self

    detach = contiguous

    def to(self, target: Any) -> "Tensor":
        if target not in (self.dtype, self.device, "npu"):
            raise NotOneLaunch("it converts a tensor with torch")
        return self

    def view(self, *sizes: Any) -> "Tensor":
        if len(sizes) == 1 and isinstance(sizes[0], torch.dtype):
            if sizes[0].itemsize != self.itemsize:
                raise Untranslatable("it views a tensor as a dtype of another size")
            return Tensor(self.shape, sizes[0], self.memory)
        wanted = list(_sizes(sizes))
        for index, size in enumerate(wanted):
            if size == -1:
                wanted[index] = self.numel() // math.prod([*wanted[:index], *wanted[index + 1 :]])
        if math.prod(wanted) != self.numel():
            raise ValueError(f"A tensor of shape {self.shape} cannot be viewed as {shape_of(wanted)}.")
        return Tensor(shape_of(wanted), self.dtype, self.memory)

    reshape = view

    def flatten(self) -> "Tensor":
        return Tensor(shape_of([self.numel()]), self.dtype, self.memory)

    def unsqueeze(self, dim: Any) -> "Tensor":
        joined([self.shape, [1]]).check_index(dim)
        at = dim if dim >= 0 else self.ndim + dim + 1
        return Tensor(joined([self.shape[:at], [1], self.shape[at:]]), self.dtype, self.memory)

    def new_empty(self, *sizes: Any, dtype: torch.dtype | None = None, **options: Any) -> "Tensor":
        return empty(*sizes, dtype=dtype or self.dtype, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(torch.Tensor, name):
            raise AttributeError(f"a tensor has no attribute {name!r}")
        if name in _READ_VALUES:
            raise Untranslatable(f"it reads a tensor's values with .{name}(), and a tiling function sees only shapes")
        if name in _READ_LAYOUT or not callable(getattr(torch.Tensor, name)):
            raise Untranslatable(f"it uses a tensor's .{name}")
        raise NotOneLaunch(f"it calls torch's .{name}()")

    @classmethod
    def __torch_function__(cls, function: Any, *_: Any, **__: Any) -> NoReturn:
        raise NotOneLaunch(f"it calls torch's {function.__name__}()")

    def _computes(self, *_: Any) -> NoReturn:
        raise NotOneLaunch("it computes on a tensor with torch")

    def _indexes(self, *_: Any) -> NoReturn:
        raise Untranslatable("it reads a tensor's values or takes a part of it")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _computes
    __neg__ = __pow__ = __matmul__ = __setitem__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _computes
    __getitem__ = __bool__ = __index__ = __float__ = _indexes
    __hash__ = object.__hash__


def _sizes(sizes: tuple[Any, ...]) -> Shape:
    return shape_of(sizes[0] if len(sizes) == 1 and not isinstance(sizes[0], int | Number) else sizes)


def empty(
    *sizes: Any, size: Any = None, dtype: torch.dtype | None = None, device: Any = None, **options: Any
) -> Tensor:
    if options.pop("memory_format", torch.contiguous_format) not in (torch.contiguous_format, torch.preserve_format):
        raise Untranslatable("it allocates a tensor that is not contiguous")
    if options:
        raise Untranslatable(f"it allocates a tensor with {min(options)}=")
    shape = _sizes(sizes if size is None else (size,))
    if shape.expression.bounds[0] < 0 and number(ex.node("HasNegative", "bool", shape.expression)):
        raise ValueError(f"A tensor cannot have the shape {shape}.")
    return Tensor(shape, dtype or torch.get_default_dtype())


def empty_like(tensor: Tensor, **options: Any) -> Tensor:
    return tensor.new_empty(tensor.shape, **options)
