"""Saving and restoring what a run of a function changes: tensors' memory, and generators."""

import pickle
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch


class RandomSource(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    is_on_npu: bool = False

    @classmethod
    def of(cls, generator: torch.Generator) -> "RandomSource":
        return cls(generator.get_state, generator.set_state, generator.device.type == "npu")

    def has_moved_from(self, state: Any) -> bool:
        now = self.get_state()
        return not (
            torch.equal(now, state) if isinstance(now, torch.Tensor) else pickle.dumps(now) == pickle.dumps(state)
        )


def sources_outside_torch() -> list[RandomSource]:
    return [RandomSource(random.getstate, random.setstate), RandomSource(np.random.get_state, np.random.set_state)]


@torch.inference_mode(False)
def memory_of(tensor: torch.Tensor) -> torch.Tensor:
    """The bytes of its whole storage. Writing to them leaves the tensor's version alone."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
