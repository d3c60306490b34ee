"""Checks of arguments that several ops share. `op` is the name that their errors begin with."""

from collections.abc import Sequence

import torch

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def require_alike(op: str, name: str, tensor: torch.Tensor, model_name: str, model: torch.Tensor) -> None:
    if tensor.dtype != model.dtype:
        raise RuntimeError(
            f"{op}: argument '{name}' must have {model_name}'s dtype, {model.dtype}, but got {tensor.dtype}."
        )
    if tensor.shape != model.shape:
        raise RuntimeError(
            f"{op}: argument '{name}' must have {model_name}'s shape, {list(model.shape)}, "
            f"but got {list(tensor.shape)}."
        )


def require_own_dtype_or_float32(op: str, name: str, tensor: torch.Tensor, x: torch.Tensor) -> None:
    if tensor.dtype not in (x.dtype, torch.float32):
        alternative = "" if x.dtype == torch.float32 else " or float32,"
        raise RuntimeError(
            f"{op}: argument '{name}' must have x's dtype, {x.dtype},{alternative} but got {tensor.dtype}."
        )


def require_even_width(op: str, x: torch.Tensor) -> None:
    if x.dim() == 0 or x.shape[-1] % 2 != 0:
        raise RuntimeError(f"{op}: argument 'x' must have a last dimension of even size, but got {list(x.shape)}.")


def require_choice(op: str, name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise RuntimeError(
            f"{op}: argument '{name}' must be one of {', '.join(map(repr, choices))}, but got {value!r}."
        )
