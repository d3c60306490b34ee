"""`ExternalEvent`, with which a graph waits for an update."""

import torch

from ascendc import _runtime
from ascendc.engines.stream_handle import handle_of


class ExternalEvent:
    """A flag that a graph shares with the code outside it. In a capture, each method becomes part of the graph."""

    def __init__(self) -> None:
        self._event = _runtime.ExternalEvent()

    def record(self, stream: torch.Stream | None = None) -> None:
        """Sets the flag, until `reset`."""
        self._event.record(handle_of(stream))

    def wait(self, stream: torch.Stream | None = None) -> None:
        """Raises `GraphError` unless the flag is set. A replay checks its waits before it runs anything."""
        self._event.wait(handle_of(stream))

    def reset(self, stream: torch.Stream | None = None) -> None:
        self._event.reset(handle_of(stream))
