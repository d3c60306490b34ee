"""What a function returns: which tensors a replay must copy out, how the others are views, and their gradients."""

import collections
import enum
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from ascendc._tensors import span
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.guards import CONSTANTS
from ascendc.npu._graphed_callables.internals import storage_key


class NotGraphable(Exception):
    """No replay can do what this callable does. The message completes "because ..."."""


class _Alias(NamedTuple):
    source: int  # Among the older tensors, followed by the new ones.
    view: tuple[torch.Size, tuple[int, ...], int] | None = None  # Shape, strides and offset from the source's start.
    is_detached: bool = False

    def of(self, sources: Sequence[torch.Tensor]) -> torch.Tensor:
        source = sources[self.source]
        if self.view is None:
            return source
        shape, strides, offset = self.view
        source = source.detach() if self.is_detached else source
        return source.as_strided(shape, strides, source.storage_offset() + offset)


class Results:
    """Results share memory with each other, with arguments and with older tensors as they do in eager."""

    def __init__(self, result: Any, older: Sequence[torch.Tensor]) -> None:
        """`older` are the tensors that existed before the call."""
        leaves, self._structure = pytree.tree_flatten(result)
        for leaf in leaves:
            if not isinstance(leaf, (torch.Tensor, enum.Enum, *CONSTANTS)):
                raise NotGraphable(f"it returns a {type(leaf).__name__}, which torch's pytree cannot take apart")
        sharing = collections.defaultdict(list)
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, torch.Tensor):
                sharing[storage_key(leaf)].append(position)

        self._places: list[tuple[int, bool]] = []  # Of each new tensor: a leaf's position, and whether it is its base.
        self._leaves: list[Any] = list(leaves)
        self.aliases_older = False
        sources = list(older)
        older_keys = [storage_key(tensor) for tensor in older] if sharing else []
        for key, positions in sharing.items():
            candidates = [index for index, other in enumerate(older_keys) if other == key]
            self.aliases_older |= bool(candidates)
            if not candidates:
                position = max(positions, key=lambda position: leaves[position].requires_grad)
                is_shared = any(leaves[other] is not leaves[position] for other in positions)
                self._places.append((position, is_shared))
                candidates = [len(sources)]
                sources.append(internals.base(leaves[position]) if is_shared else leaves[position])
            for position in positions:
                self._leaves[position] = _alias(leaves[position], sources, candidates)

    def new_tensors(self, result: Any) -> list[torch.Tensor]:
        leaves = pytree.tree_leaves(result)
        return [internals.base(leaves[at]) if is_base else leaves[at] for at, is_base in self._places]

    def rebuild(self, sources: Sequence[torch.Tensor]) -> Any:
        """From the older tensors, followed by the new ones."""
        leaves = [leaf.of(sources) if isinstance(leaf, _Alias) else leaf for leaf in self._leaves]
        return pytree.tree_unflatten(leaves, self._structure)


def _alias(tensor: torch.Tensor, sources: Sequence[torch.Tensor], candidates: list[int]) -> _Alias:
    for index in candidates:
        if sources[index] is tensor:
            return _Alias(index)
    for index in candidates:
        source = sources[index]
        if _is_plain_view(tensor, source):
            view = tensor.shape, tensor.stride(), int(tensor.storage_offset() - source.storage_offset())
            is_detached = internals.base(tensor) is not internals.base(source) or (
                source.requires_grad and not tensor.requires_grad
            )
            return _Alias(index, view, is_detached)
    raise NotGraphable("it returns a view that cannot be rebuilt")


def _is_plain_view(tensor: torch.Tensor, source: torch.Tensor) -> bool:
    """Whether `as_strided` gives it, with its gradient, from the source or from a copy of that."""
    inner, outer = span(tensor), span(source)
    return (
        tensor.dtype == source.dtype
        and not any(each.is_conj() or each.is_neg() for each in (tensor, source))
        and len(outer) == source.nbytes
        and outer.start <= inner.start
        and inner.stop <= outer.stop
        and (
            not tensor.requires_grad or (internals.base(tensor) is source and not internals.has_custom_backward(tensor))
        )
    )


def gradients(
    outputs: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor],
    seeds: Sequence[torch.Tensor],
    allow_unused: bool = True,
    create_graph: bool = False,
) -> Sequence[torch.Tensor | None]:
    """The inputs' hooks are left for the caller's backward pass, which would otherwise run them a second time."""
    if not (outputs and inputs):
        return [None] * len(inputs)
    with internals.without_hooks(inputs), torch.autocast("npu", enabled=False):
        return torch.autograd.grad(outputs, inputs, seeds, allow_unused=allow_unused, create_graph=create_graph)


def unique(tensors: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    return list({id(tensor): tensor for tensor in tensors}.values())
