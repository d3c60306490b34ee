"""Analyses what a function returns: the tensors that a replay must copy out, and the results that are views."""

import collections
import enum
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from ascendc._tensors import span
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.internals import storage_key
from ascendc.npu._graphed_callables.variables import CONSTANTS


class NotGraphable(Exception):
    """No replay can do what this callable does. The message completes "because ..."."""


class _Alias(NamedTuple):
    """How to get one result from a source tensor."""

    source: int  # An index into the existing tensors followed by the new ones.
    view: tuple[torch.Size, tuple[int, ...], int] | None = None  # Shape, strides and offset from the source's start.
    is_detached: bool = False

    def build(self, sources: Sequence[torch.Tensor]) -> torch.Tensor:
        source = sources[self.source]
        if self.view is None:
            return source
        shape, strides, offset = self.view
        source = source.detach() if self.is_detached else source
        return source.as_strided(shape, strides, source.storage_offset() + offset)


class Results:
    """Rebuilds results so that they share memory with each other and with existing tensors, as in eager mode."""

    def __init__(self, result: Any, existing: Sequence[torch.Tensor]) -> None:
        """`existing` are the tensors that the call did not create: its arguments and the external tensors."""
        leaves, self._structure = pytree.tree_flatten(result)
        for leaf in leaves:
            if not isinstance(leaf, (torch.Tensor, enum.Enum, *CONSTANTS)):
                raise NotGraphable(f"it returns a {type(leaf).__name__}, which torch's pytree cannot take apart")
        sharing = collections.defaultdict(list)
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, torch.Tensor):
                sharing[storage_key(leaf)].append(position)

        self._new: list[tuple[int, bool]] = []  # For each new tensor: a leaf's position, and whether to take its base.
        self._leaves: list[Any] = list(leaves)
        self.aliases_existing = False
        sources = list(existing)
        existing_keys = [storage_key(tensor) for tensor in existing] if sharing else []
        for key, positions in sharing.items():
            candidates = [index for index, other in enumerate(existing_keys) if other == key]
            self.aliases_existing |= bool(candidates)
            if not candidates:
                position = max(positions, key=lambda position: leaves[position].requires_grad)
                is_shared = any(leaves[other] is not leaves[position] for other in positions)
                self._new.append((position, is_shared))
                candidates = [len(sources)]
                sources.append(internals.base(leaves[position]) if is_shared else leaves[position])
            for position in positions:
                self._leaves[position] = _alias(leaves[position], sources, candidates)

    def new_tensors(self, result: Any) -> list[torch.Tensor]:
        leaves = pytree.tree_leaves(result)
        return [internals.base(leaves[position]) if is_base else leaves[position] for position, is_base in self._new]

    def rebuild(self, sources: Sequence[torch.Tensor]) -> Any:
        """`sources` are the existing tensors followed by the new ones."""
        leaves = [leaf.build(sources) if isinstance(leaf, _Alias) else leaf for leaf in self._leaves]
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
    """Whether `as_strided` on the source, or on a copy of the source, reproduces the tensor and its gradient."""
    inner, outer = span(tensor), span(source)
    if tensor.requires_grad and (internals.base(tensor) is not source or internals.has_custom_backward(tensor)):
        return False
    return (
        tensor.dtype == source.dtype
        and not any(each.is_conj() or each.is_neg() for each in (tensor, source))
        and len(outer) == source.nbytes
        and outer.start <= inner.start <= inner.stop <= outer.stop
    )


def unique(tensors: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    return list({id(tensor): tensor for tensor in tensors}.values())
