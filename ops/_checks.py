"""Argument checks that several ops share. `op` is the op's name, with which each error begins."""

from collections.abc import Sequence

import torch

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def argument_error(op: str, name: str, rule: str, got: object) -> RuntimeError:
    return RuntimeError(f"{op}: argument '{name}' must {rule}, but got {got}.")


def require_dtype_of(op: str, name: str, tensor: torch.Tensor, other_name: str, other: torch.Tensor) -> None:
    if tensor.dtype != other.dtype:
        raise argument_error(op, name, f"have {other_name}'s dtype, {other.dtype}", tensor.dtype)


def require_alike(op: str, name: str, tensor: torch.Tensor, other_name: str, other: torch.Tensor) -> None:
    require_dtype_of(op, name, tensor, other_name, other)
    if tensor.shape != other.shape:
        raise argument_error(op, name, f"have {other_name}'s shape, {list(other.shape)}", list(tensor.shape))


def require_x_dtype_or_float32(op: str, name: str, tensor: torch.Tensor, x: torch.Tensor) -> None:
    if tensor.dtype not in (x.dtype, torch.float32):
        alternative = "" if x.dtype == torch.float32 else ", or float32"
        raise argument_error(op, name, f"have x's dtype, {x.dtype}{alternative}", tensor.dtype)


def require_even_width(op: str, x: torch.Tensor) -> None:
    if x.dim() == 0 or x.shape[-1] % 2 != 0:
        raise argument_error(op, "x", "have a last dimension of even size", list(x.shape))


def require_choice(op: str, name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise argument_error(op, name, f"be one of {', '.join(map(repr, choices))}", repr(value))
