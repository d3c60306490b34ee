"""The sample arguments of a graphed callable, and the check of each call's arguments against them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc._errors import GraphError


class Samples:
    def __init__(self, samples: Sequence[Any]) -> None:
        if not isinstance(samples, tuple | list):
            raise GraphError(f"sample_args must be a tuple of arguments, but got {type(samples).__name__}.")
        leaves, self.structure = pytree.tree_flatten(tuple(samples))
        for leaf in leaves:
            if not isinstance(leaf, torch.Tensor):
                raise GraphError(f"sample_args may hold only Tensors, but one is {leaf!r}. Bind it in the callable.")
            if leaf.device.type != "npu":
                raise GraphError(f"sample_args must be on the npu, but one is on {leaf.device}. Move it with .npu().")
        self.tensors = [leaf.detach().requires_grad_(leaf.requires_grad) for leaf in leaves]

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        """Returns a call's tensors in the order of the samples. Raises if they do not match the samples."""
        if kwargs:
            raise GraphError(
                f"A graphed callable takes its arguments by position, but got the keywords {list(kwargs)}."
            )
        try:
            arguments = self.structure.flatten_up_to(args)
        except ValueError as error:
            raise GraphError(
                f"The arguments of a graphed callable must be nested as its samples were. {error}"
            ) from None
        for position, (given, sample) in enumerate(zip(arguments, self.tensors, strict=True)):
            expected = (tuple(sample.shape), sample.dtype, sample.device)
            found = (tuple(given.shape), given.dtype, given.device) if isinstance(given, torch.Tensor) else given
            if found != expected:
                raise GraphError(
                    f"Argument {position} of this graphed callable must match its sample in shape, dtype and device, "
                    f"{expected}, but got {found}. Graph the callable once per shape."
                )
            if given.requires_grad and not sample.requires_grad and torch.is_grad_enabled():
                raise GraphError(
                    f"Argument {position} requires grad but its sample did not, so no gradient was captured for it. "
                    "Give the sample requires_grad=True."
                )
        return arguments
