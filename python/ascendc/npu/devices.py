"""Choosing and describing devices."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from ascendc import _runtime

Device = torch.device | str | int | None

_device_types = {"npu"}  # transfer_to_npu adds "cuda".
extra_waits: list[Callable[[], None]] = []  # `synchronize` calls these, to wait for work outside the runtime.


def index_of(device: Device) -> int:
    """Returns the device's index. None, or a device without an index, means the current device."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type not in _device_types:
            raise ValueError(f"Expected an npu device, but got {device}.")
        device = device.index
    if device is None:
        return current_device()
    if not isinstance(device, int):
        raise TypeError(f"Expected a device index, a string such as 'npu:0' or a torch.device, but got {device!r}.")
    _runtime.check_device(device)
    return device


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def init() -> None:
    """Does nothing: importing this module has brought the device up."""


def device_count() -> int:
    return _runtime.device_count()


def current_device() -> int:
    return _runtime.current_device()


def set_device(device: Device) -> None:
    """A negative index changes nothing, as in `torch.cuda`."""
    if not (isinstance(device, int) and device < 0):
        _runtime.set_device(index_of(device))


def synchronize(device: Device = None) -> None:
    _runtime.synchronize(index_of(device))
    for wait in extra_waits:
        wait()


class device:
    """Makes a device the current one for the length of a `with` block."""

    def __init__(self, device: Device) -> None:
        self._wanted = device
        self._previous: list[int] = []

    def __enter__(self) -> None:
        previous = current_device()
        set_device(self._wanted)
        self._previous.append(previous)

    def __exit__(self, *exception: object) -> None:
        set_device(self._previous.pop())


class device_of(device):
    """Makes a tensor's device the current one, if it is an npu."""

    def __init__(self, obj: torch.Tensor) -> None:
        super().__init__(obj.device if obj.device.type == "npu" else None)


@dataclass(frozen=True)
class _DeviceProperties:
    name: str
    total_memory: int
    cube_core_num: int
    vector_core_num: int
    L2_cache_size: int
    # A compute capability with none of NVIDIA's features, for code that reads it through transfer_to_npu.
    major: int = 0
    minor: int = 0


def get_device_properties(device: Device = None) -> _DeviceProperties:
    """The chip that ASCENDC_SOC names, with the host's memory."""
    chip = _runtime.chip()
    total_memory = torch.accelerator.get_memory_info(index_of(device))[1]
    return _DeviceProperties(chip.name, total_memory, chip.cube_cores, chip.vector_cores, chip.l2_bytes)


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def get_soc_version() -> int:
    return _runtime.chip().soc_version
