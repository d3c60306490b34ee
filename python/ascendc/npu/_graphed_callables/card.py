"""Tells the checker where torch_npu's `make_graphed_callables` would give another result than eager."""

from collections.abc import Sequence

import torch

from ascendc import _runtime
from ascendc._tensors import extent_in_bytes


def note(difference: str) -> None:
    _runtime.note_graphed_call(difference, 0, 0)


def note_on_read(tensor: torch.Tensor, difference: str) -> None:
    if tensor.numel():
        _runtime.note_graphed_call(difference, tensor.data_ptr(), extent_in_bytes(tensor))


class StaticTensors:
    """On a card the samples are the graph's inputs, and its outputs are the results."""

    def __init__(self, samples: Sequence[torch.Tensor]) -> None:
        self._samples = samples
        self._last_results: list[tuple[int, int]] = []  # Addresses and generations.

    def note_call(
        self, arguments: Sequence[torch.Tensor], mutated: Sequence[int], results: Sequence[torch.Tensor]
    ) -> None:
        for position, (given, sample) in enumerate(zip(arguments, self._samples, strict=True)):
            if given.data_ptr() == sample.data_ptr():
                continue
            note_on_read(
                sample,
                "was the sample of a graphed callable. It is intact here, but on a card a later call would have "
                "overwritten it. Graph the callable with a clone.",
            )
            if position in mutated:
                note_on_read(
                    given,
                    "was changed in place by a graphed callable, but on a card only the sample would have changed. "
                    "Pass the sample itself.",
                )
        for address, generation in self._last_results:
            _runtime.mark_outdated(address, generation)
        self._last_results = [(each.data_ptr(), _runtime.generation_of(each.data_ptr())) for each in results]
