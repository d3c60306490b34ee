"""The checker's warnings for programs that work here, but would go wrong with torch_npu's `make_graphed_callables`."""

from collections.abc import Sequence

import torch

from ascendc import _runtime
from ascendc._tensors import extent_in_bytes
from ascendc.npu._graphed_callables.capture import Capture


def warn(message: str) -> None:
    """Does nothing unless the checker is on."""
    _runtime.note_graphed_call(message, 0, 0)


def _warn_on_next_read(tensor: torch.Tensor, message: str) -> None:
    if tensor.numel():
        _runtime.note_graphed_call(message, tensor.data_ptr(), extent_in_bytes(tensor))


def check_capture(capture: Capture, module: torch.nn.Module | None) -> None:
    if capture.written or capture.statistics:
        warn(
            "This callable updates tensors in place, such as a BatchNorm's statistics. The warm-up is undone here, "
            "but not on a card. Save those tensors before graphing, and load them afterwards."
        )
    parameters = set() if module is None else set(map(id, module.parameters()))
    if not parameters.issuperset(map(id, capture.leaves)):
        warn(
            "This callable uses a tensor that requires grad and is neither an argument nor its own parameter, "
            "which on a card would get no gradient. Pass it as an argument."
        )


class StaticTensors:
    """In torch_npu the samples are the graph's inputs and the results are its outputs, so a call overwrites both."""

    def __init__(self, samples: Sequence[torch.Tensor]) -> None:
        self._samples = samples
        self._last_results: list[tuple[int, int]] = []  # Addresses and generations.

    def check_call(
        self, arguments: Sequence[torch.Tensor], mutated: Sequence[int], results: Sequence[torch.Tensor]
    ) -> None:
        for position, (given, sample) in enumerate(zip(arguments, self._samples, strict=True)):
            if given.data_ptr() == sample.data_ptr():
                continue
            _warn_on_next_read(
                sample,
                "was the sample of a graphed callable. It is intact here, but on a card a later call would have "
                "overwritten it. Graph the callable with a clone.",
            )
            if position in mutated:
                _warn_on_next_read(
                    given,
                    "was changed in place by a graphed callable, but on a card only the sample would have changed. "
                    "Pass the sample itself.",
                )
        for address, generation in self._last_results:
            _runtime.mark_outdated(address, generation)
        self._last_results = [(each.data_ptr(), _runtime.generation_of(each.data_ptr())) for each in results]
