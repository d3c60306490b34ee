"""The private torch APIs that declaring an op needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch._library.autograd import Info, make_autograd_impl
from torch._library.utils import lookup_op
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

from ascendc import engines

Overload = torch._ops.OpOverload
share_storage = torch._C._is_alias_of  # type: ignore[attr-defined]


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


def schema(overload: Overload) -> torch.FunctionSchema:
    return overload._schema


def has_autograd_kernel(overload: Overload) -> bool:
    # custom_op registers an autograd kernel even if it was given no formula.
    if definition := torch._library.custom_ops.OPDEFS.get(overload.name()):
        return definition._backward_fn is not None
    keys = ("Autograd", "AutogradPrivateUse1", "CompositeImplicitAutograd")
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key) for key in keys)


def is_defined(qualified_name: str) -> bool:
    return bool(torch._C._jit_get_schemas_for_operator(qualified_name))


class Registration:
    """An op's schema and kernels in the dispatcher. They stay there while this object lives, or until `remove`."""

    def __init__(self, name: str, schema: str, kernel: Callable[..., Any], meta_kernel: Callable[..., Any]) -> None:
        namespace, short_name = name.split("::")
        self._library = torch.library.Library(namespace, "FRAGMENT")
        self._library.define(short_name + schema, tags=(torch.Tag.pt2_compliant_tag,))
        self.overload = lookup_op(name)
        self._info = Info(None, None)
        self._library.impl(short_name, _autograd_kernel(self.overload, self._info), "Autograd", with_keyset=True)
        self._set_autograd_shortcut(True)
        self._library.impl(short_name, kernel, "PrivateUse1")
        self._library.impl(short_name, meta_kernel, "Meta")
        # This key gets the calls that have no tensors, and those on another device, which then raise our own error.
        self._library.impl(short_name, kernel, "CompositeExplicitAutograd")

    def remove(self) -> None:
        self._set_autograd_shortcut(False)
        self._library._destroy()

    @property
    def formula(self) -> tuple[Callable[..., Any] | None, ...]:
        """The backward function and its `setup_context`. Both are None until they are set."""
        return self._info._backward_fn, self._info._setup_context_fn

    def set_formula(self, backward: Callable[..., Any], setup_context: Callable[..., Any] | None) -> None:
        self._info._backward_fn, self._info._setup_context_fn = backward, setup_context

    def _set_autograd_shortcut(self, is_on: bool) -> None:
        """With the shortcut, the bridge skips the Python autograd kernel when no argument needs a gradient."""
        if engines.current().owns_device:
            torch.ops._ascendc.set_autograd_shortcut(self.overload.name(), is_on)


def _autograd_kernel(overload: Overload, info: Info) -> Callable[..., Any]:
    """While `info` has no formula, backward through the op raises, where torch's own kernel would only warn."""
    differentiate, mutates = make_autograd_impl(overload, info), overload._schema.is_mutable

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

    return kernel


def _has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None
