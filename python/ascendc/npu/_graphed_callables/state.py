"""Saves what running a callable may change, and restores it: tensors' memory, gradients and random state."""

import pickle
import random
from typing import Any

import numpy as np
import torch

from ascendc.npu._graphed_callables import internals


@torch.inference_mode(False)
def memory_of(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the tensor's whole storage as bytes. Writing to them does not change the tensor's version."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


class SavedState:
    """Holds the state of `random` and NumPy, and of each tensor and generator as it was when first saved."""

    def __init__(self) -> None:
        self.memory: dict[internals.StorageKey, tuple[torch.Tensor, torch.Tensor]] = {}  # A tensor and its old bytes.
        self._gradients: dict[int, tuple[torch.Tensor, torch.Tensor | None, int]] = {}
        self._generators: dict[int, tuple[torch.Generator, torch.Tensor]] = {}
        self._python_random = _python_random_state()

    def save_memory(self, tensor: torch.Tensor) -> None:
        if (key := internals.storage_key(tensor)) not in self.memory:
            self.memory[key] = tensor, memory_of(tensor).clone()

    def save_gradient(self, tensor: torch.Tensor) -> None:
        if tensor.is_leaf and tensor.requires_grad:
            self._gradients.setdefault(id(tensor), (tensor, tensor.grad, _gradient_version(tensor)))

    def save_generator(self, generator: torch.Generator) -> None:
        self._generators.setdefault(internals.generator_key(generator), (generator, generator.get_state()))

    def has_changed_gradient(self) -> bool:
        saved = self._gradients.values()
        return any(tensor.grad is not old or _gradient_version(tensor) != version for tensor, old, version in saved)

    def advanced_generators(self) -> list[torch.Generator]:
        return [each for each, state in self._generators.values() if not torch.equal(each.get_state(), state)]

    def has_advanced_python_random(self) -> bool:
        return pickle.dumps(_python_random_state()) != pickle.dumps(self._python_random)  # NumPy's holds an array.

    def restore(self) -> None:
        for tensor, old in self.memory.values():
            if not torch.equal(memory := memory_of(tensor), old):
                memory[: len(old)].copy_(old)
        for tensor, gradient, _ in self._gradients.values():
            tensor.grad = gradient
        for generator, state in self._generators.values():
            generator.set_state(state)
        random.setstate(self._python_random[0])
        np.random.set_state(self._python_random[1])


def _python_random_state() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


def _gradient_version(tensor: torch.Tensor) -> int:
    return 0 if tensor.grad is None else internals.version(tensor.grad)
