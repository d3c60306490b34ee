"""The private torch APIs that declaring an op needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch._library.autograd import Info, make_autograd_impl
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

from ascendc import engines

Overload = torch._ops.OpOverload
share_storage = torch._C._is_alias_of  # type: ignore[attr-defined]


def overload_named(qualified_name: str) -> Overload:
    namespace, name = qualified_name.split("::")
    return getattr(getattr(torch.ops, namespace), name).default


def as_overload(op: Any) -> Overload:
    if isinstance(op, torch._ops.OpOverloadPacket):
        if len(op.overloads()) > 1:
            raise TypeError(f"{op} has several overloads. Name one of: {', '.join(op.overloads())}.")
        return getattr(op, op.overloads()[0])
    if isinstance(op, torch.library.CustomOpDef):
        return op._opoverload
    if not isinstance(op, Overload):
        raise TypeError(f"Expected an op from @ascendc.op or from torch.ops, but got {op!r}.")
    return op


def parameters(overload: Overload) -> list[torch.Argument]:
    return overload._schema.arguments


def has_autograd_kernel(overload: Overload) -> bool:
    # custom_op registers an autograd kernel even if it was given no formula.
    if definition := torch._library.custom_ops.OPDEFS.get(overload.name()):
        return definition._backward_fn is not None
    keys = ("Autograd", "AutogradPrivateUse1", "CompositeImplicitAutograd")
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key) for key in keys)


def is_defined(qualified_name: str) -> bool:
    return bool(torch._C._jit_get_schemas_for_operator(qualified_name))


def return_count(overload: Overload) -> int:
    return len(overload._schema.returns)


def destroy(library: torch.library.Library, op_name: str) -> None:
    _set_autograd_shortcut(op_name, False)
    library._destroy()


def _set_autograd_shortcut(op_name: str, is_on: bool) -> None:
    """With the shortcut, the bridge skips the Python autograd kernel when no argument needs a gradient."""
    if engines.current().owns_device:
        torch.ops._ascendc.set_autograd_shortcut(op_name, is_on)


class AutogradFormula:
    """An op's autograd kernel. With no formula, backward through the op raises, where torch's would only warn."""

    def __init__(self, library: torch.library.Library, overload: Overload) -> None:
        self._info = Info(None, None)
        differentiate, mutates = make_autograd_impl(overload, self._info), overload._schema.is_mutable

        def kernel(keys: torch.DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
            if forward_ad._current_level >= 0 and pytree.tree_any_only(torch.Tensor, _has_tangent, args):
                raise NotImplementedError(f"{overload.name()} has no forward-mode derivative. Use backward mode.")
            if not (torch.is_grad_enabled() and torch._C._any_requires_grad(*args)):
                with torch._C._AutoDispatchBelowAutograd():
                    return overload.redispatch(keys & torch._C._after_autograd_keyset, *args, **kwargs)
            if mutates:
                raise RuntimeError(
                    f"{overload.name()} writes to its arguments, which autograd cannot follow, but one of them "
                    "requires grad. Call it under torch.no_grad(), or detach that argument."
                )
            return differentiate(keys, *args, **kwargs)

        library.impl(overload, kernel, "Autograd", with_keyset=True)
        _set_autograd_shortcut(overload.name(), True)

    @property
    def is_set(self) -> bool:
        return self._info._backward_fn is not None

    @property
    def functions(self) -> tuple[Callable[..., Any] | None, ...]:
        return self._info._backward_fn, self._info._setup_context_fn

    def set(self, backward: Callable[..., Any], setup_context: Callable[..., Any] | None) -> None:
        self._info._backward_fn, self._info._setup_context_fn = backward, setup_context


def _has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None
