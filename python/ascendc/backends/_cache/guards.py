"""The conditions under which a stored trace can serve a call, in any process.

Dynamo's own guards compare the addresses of classes and functions, and Dynamo drops such guards when it stores them. So
each becomes a *portable guard*: a Python expression that is cheap to evaluate, and the fingerprint of its value. What
Dynamo does not guard is covered by *deep checks*, which are too slow to run on every call.
"""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import torch

from ascendc.backends import _dynamo
from ascendc.backends._assumptions import overlaps
from ascendc.backends._cache import fingerprints, references
from ascendc.backends._cache.dependencies import executed, walk
from ascendc.backends._cache.dependencies.inlined import InlinedWalk
from ascendc.backends._cache.fingerprints import Identity, fingerprint
from ascendc.backends._cache.tracing import substitute_for

Scope = Mapping[str, Any]
DeepCheck = tuple[str, str, walk.Snapshot]  # A description, an expression, and the expression's expected value.

TORCH_SCOPES = (torch, torch.Tensor, torch.nn.functional)
SIZE_CONDITION = "it was traced for "  # Begins the description of a condition on symbolic sizes.


class PortableGuard(NamedTuple):
    description: str  # What a message calls the guarded value.
    expression: str  # May use the frame's locals `L`, its globals `G`, the steps' variables and `helpers()`.
    expected: str


class Mismatch(NamedTuple):
    reason: str
    is_fixed_shape: bool = False  # Whether the call differs in a shape that the trace was asked to specialise.


def layout(tensor: torch.Tensor, free_sizes: Sequence[int], free_strides: Sequence[int]) -> tuple[Any, ...]:
    sizes, strides = list[Any](tensor.shape), list[Any](tensor.stride())
    for values, free in ((sizes, free_sizes), (strides, free_strides)):
        for dim in free:
            if dim < len(values):
                values[dim] = None
    return tuple(sizes), tuple(strides)


def kind(tensor: torch.Tensor) -> tuple[Any, ...]:
    return type(tensor), tensor.dtype, tensor.device, tensor.requires_grad, tensor.is_conj(), tensor.is_neg()


def method(owner: type, name: str) -> list[tuple[Any, ...]]:
    attributes = (vars(base)[name] for base in owner.__mro__ if name in vars(base))
    functions = (function for attribute in attributes for function in fingerprints.functions_of(attribute))
    return [(function.__code__, function.__defaults__, function.__kwdefaults__) for function in functions]


def outcome(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> walk.Snapshot:
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        result = type(error).__name__
    return snapshot_of_result(result)


def snapshot_of_result(result: Any) -> walk.Snapshot:
    """The description is left empty, for the deep check to fill in."""
    if isinstance(result, int | float | None):
        return [("", repr(result))]
    if type(result).__module__.startswith("torch.") and not callable(result) and not isinstance(result, torch.Tensor):
        return [("", f"#{fingerprints.digest(fingerprint(result))}")]
    return [("", executed.digest_of(result))]


def patches(names: Sequence[str]) -> walk.Snapshot:
    """Takes a snapshot of the user's functions that have replaced torch's."""
    found = ((name, vars(scope).get(name)) for scope in TORCH_SCOPES for name in names)
    return executed.snapshot(*(pair for pair in found if references.user_parts(pair[1])))


def autocast() -> list[tuple[str, bool, torch.dtype]]:
    devices = ("cpu", "npu") if hasattr(torch, "npu") else ("cpu",)
    return [(device, torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)) for device in devices]


def attention_switches() -> list[bool]:
    cuda = torch.backends.cuda
    kernels = cuda.flash_sdp_enabled, cuda.math_sdp_enabled, cuda.mem_efficient_sdp_enabled, cuda.cudnn_sdp_enabled
    return [is_on() for is_on in (*kernels, cuda.fp16_bf16_reduction_math_sdp_allowed)]


def helpers() -> dict[str, Any]:
    """Returns a new scope with what stored expressions use: Dynamo's helpers, and ours under their own names."""
    own = attention_switches, autocast, kind, layout, method, outcome, patches
    imported = Identity, InlinedWalk, executed.snapshot, fingerprint, import_module, overlaps, substitute_for
    named = {helper.__name__: helper for helper in (torch, math, *own, *imported)}
    return {**_dynamo.guard_helpers(), **named}


def describe_failure(guard: PortableGuard, found: Any, scope: Scope) -> Mismatch:
    description, old, new = guard.description, guard.expected, fingerprint(found)
    if layout_call := re.match(r"layout\((\w+),", guard.expression):
        tensor, (sizes, strides) = scope[layout_call[1]], ast.literal_eval(old)
        # Dynamo specialises a size of 0 or 1 even where it was asked not to.
        was_special = any(size in (0, 1) and size != actual for size, actual in zip(sizes, tensor.shape, strict=False))
        return Mismatch(
            f"{description} has another shape: {_shape_difference(tensor, sizes, strides)}", not was_special
        )
    if codes := list(re.finditer(r"code (\S+) #\w+", old)):
        names = (code[1] for code in codes if code[0] not in new)
        if (edited := next(names, None)) and f"code {edited} #" in new:
            return Mismatch(f"the code of {edited} has changed")
        old, new = (re.sub(r"code (\S+) #\w+", r"\1", text) for text in (old, new))
    if description.startswith(SIZE_CONDITION):
        return Mismatch(f"{description}, which does not hold")
    if guard.expression.startswith("repr("):
        old, new = ast.literal_eval(old), found
    return Mismatch(f"{description} has changed from {old:.200} to {new:.200}")


def _shape_difference(tensor: torch.Tensor, sizes: Sequence[int | None], strides: Sequence[int | None]) -> str:
    """Words the difference as torch's `assert_size_stride` does."""
    if tensor.dim() != len(sizes):
        return f"expected {len(sizes)} dimensions, but got {tuple(tensor.shape)}"
    found = []
    for dim, (size, stride) in enumerate(zip(tensor.shape, tensor.stride(), strict=True)):
        wanted = size if sizes[dim] is None else sizes[dim], stride if strides[dim] is None else strides[dim]
        if (size, stride) != wanted:
            found.append(f"expected size {size}=={wanted[0]}, stride {stride}=={wanted[1]} at dim={dim}")
    return "; ".join(found)
