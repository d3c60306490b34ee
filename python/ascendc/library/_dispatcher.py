"""The private torch APIs that declaring an op needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch._library.autograd import Info, make_autograd_impl

Overload = torch._ops.OpOverload


def overload_named(qualified_name: str) -> Overload:
    namespace, name = qualified_name.split("::")
    return getattr(getattr(torch.ops, namespace), name).default


def is_defined(qualified_name: str) -> bool:
    return bool(torch._C._jit_get_schemas_for_operator(qualified_name))


def destroy(library: torch.library.Library) -> None:
    library._destroy()


class AutogradFormula:
    """An op's autograd kernel. Until it has a formula, backward through the op raises; torch's default only warns."""

    def __init__(self, library: torch.library.Library, overload: Overload) -> None:
        self._info = Info(None, None)
        library.impl(overload, make_autograd_impl(overload, self._info), "Autograd", with_keyset=True)

    def set(self, backward: Callable[..., Any], setup_context: Callable[..., Any] | None) -> None:
        self._info._backward_fn, self._info._setup_context_fn = backward, setup_context
