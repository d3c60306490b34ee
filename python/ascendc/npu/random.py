"""Each device's default generator."""

from collections.abc import Iterable

import torch

from ascendc.npu._backend import default_generator
from ascendc.npu.devices import Device, current_device, device_count, index_of


def manual_seed(seed: int) -> None:
    default_generator(current_device()).manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for index in range(device_count()):
        default_generator(index).manual_seed(int(seed))


def seed() -> None:
    default_generator(current_device()).seed()


def seed_all() -> None:
    seed()
    manual_seed_all(initial_seed())


def initial_seed() -> int:
    return default_generator(current_device()).initial_seed()


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    """Sixteen bytes: the seed, then the offset."""
    return default_generator(index_of(device)).get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    default_generator(index_of(device)).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
