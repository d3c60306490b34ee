"""`matmul_tiling`: a Matmul's TCubeTiling, from the tiler that C++ host code uses."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any, Literal

import torch

from ascendc import _runtime
from ascendc._tensors import describe
from ascendc.launch.values import Struct

_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_OUT_DTYPES = {**dict.fromkeys(_FLOATS, _FLOATS), torch.int8: (torch.int32, torch.float16, torch.int8)}
_ORDERS = ("m", "n")  # By their values of iterateOrder.
_OPTIONAL_SIZES = ("org_shape",) * 4 + ("base",) * 3 + ("single_shape",) * 2 + ("align",) * 2
_UNSET = -1


def matmul_tiling(
    m: int,
    n: int,
    k: int,
    dtype: torch.dtype,
    *,
    cores: int = 1,
    transpose_a: bool = False,
    transpose_b: bool = False,
    bias: bool = False,
    out_dtype: torch.dtype | None = None,
    base: Sequence[int | None] | None = None,
    single_shape: Sequence[int | None] | None = None,
    align: Sequence[int | None] | None = None,
    org_shape: Sequence[int | None] | None = None,
    traverse: Literal["m", "n"] = "m",
) -> Struct:
    """The TCubeTiling for the product of an m x k matrix and a k x n matrix of `dtype`. Its fields are attributes.

    The product is split between at most `cores` Matmul objects. `base` fixes (baseM, baseN, baseK), and `single_shape`
    fixes (singleCoreM, singleCoreN), or `align` makes those multiples of two sizes. `org_shape` is (M, N, Ka, Kb), for
    a product of parts of larger matrices. In each, a size that is None or left out is the tiler's choice. `traverse`
    is the axis along which `Iterate` moves first. The transposes and `out_dtype` do not change the tiling.
    """
    # The sizes stay apart from their sequences, so that the cache tells 16 from 16.0.
    request = (m, n, k, dtype, cores, transpose_a, transpose_b, bias, out_dtype, traverse)
    if not (base is None and single_shape is None and align is None and org_shape is None):
        request += (  # type: ignore[assignment]
            *_padded("org_shape", org_shape, 4),
            *_padded("base", base, 3),
            *_padded("single_shape", single_shape, 2),
            *_padded("align", align, 2),
        )
    try:
        return _cached(*request)
    except TypeError:
        pass
    return _tile(*request)  # This words the error, even if an argument has no hash.


def _tile(
    m: Any, n: Any, k: Any, dtype: Any, cores: Any, a: Any, b: Any, bias: Any, out_dtype: Any, traverse: Any, *more: Any
) -> Struct:
    _check_dtypes(dtype, out_dtype)
    for name, flag in (("transpose_a", a), ("transpose_b", b), ("bias", bias)):
        if not isinstance(flag, bool):
            raise TypeError(f"matmul_tiling takes True or False for {name}, but got {describe(flag)}.")
    if not isinstance(traverse, str) or traverse not in _ORDERS:
        raise ValueError(f'matmul_tiling takes "m" or "n" for traverse, but got {describe(traverse)}.')
    sizes = [_size("m", m), _size("n", n), _size("k", k)]
    for name, size in zip(_OPTIONAL_SIZES, more or [None] * len(_OPTIONAL_SIZES), strict=True):
        is_unset = size is None or (type(size) is int and size == _UNSET)
        sizes.append(_UNSET if is_unset else _size(f"each size in {name}", size))
    _runtime.initialize()
    data, fields = _runtime.tile_matmul(sizes, _size("cores", cores), 8 * dtype.itemsize, bias, _ORDERS.index(traverse))
    return Struct("AscendC::tiling::TCubeTiling", data, fields)


_cached = functools.lru_cache(1024, typed=True)(_tile)


def _padded(name: str, sizes: Any, length: int) -> tuple[Any, ...]:
    if sizes is None:
        return (None,) * length
    if not isinstance(sizes, tuple | list):
        raise TypeError(f"matmul_tiling takes a tuple of sizes for {name}, but got {describe(sizes)}.")
    if len(sizes) > length:
        raise ValueError(f"matmul_tiling takes at most {length} sizes for {name}, but got {len(sizes)}.")
    return (*sizes, *(None,) * (length - len(sizes)))


def _size(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"matmul_tiling takes an integer for {name}, but got {describe(value)}.")
    if not 1 <= int(value) < 2**31:
        raise ValueError(f"matmul_tiling takes 1 to 2**31 - 1 for {name}, but got {value}.")
    return int(value)


def _check_dtypes(dtype: Any, out_dtype: Any) -> None:
    if not isinstance(dtype, torch.dtype) or dtype not in _OUT_DTYPES:
        raise TypeError(f"The cube unit multiplies {_listed(*_OUT_DTYPES)}, but matmul_tiling got {describe(dtype)}.")
    if out_dtype is not None and not any(out_dtype is each for each in _OUT_DTYPES[dtype]):
        raise TypeError(
            f"A product of {dtype} can be {_listed(*_OUT_DTYPES[dtype])}, but out_dtype is {describe(out_dtype)}."
        )


def _listed(*dtypes: torch.dtype) -> str:
    return f"{', '.join(map(str, dtypes[:-1]))} or {dtypes[-1]}"
