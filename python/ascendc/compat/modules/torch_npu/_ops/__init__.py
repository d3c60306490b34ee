"""`torch.ops.npu`: torch_npu's names and schemas for the shipped ops, with one module for each family.

They are composite ops, so autograd, Meta tensors and tracing all see the shipped op underneath.
"""

from collections.abc import Callable
from typing import Any

import torch

library = torch.library.Library("npu", "FRAGMENT")
NAMES: list[str] = []


def define(schema: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        NAMES.append(library.define(schema, tags=(torch.Tag.pt2_compliant_tag,)))
        library.impl(NAMES[-1], function, "CompositeImplicitAutograd")
        return function

    return register


def shipped(name: str) -> Callable[..., Any]:
    from ascendc.library._folders import load_shipped_op  # Late, to keep the compiler out of `import torch_npu`.

    return load_shipped_op(name)
