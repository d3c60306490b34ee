"""Helpers that tests written for torch_npu import."""

import contextlib
import os
import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ascendc import npu


def SupportedDevices(supported_devices: Sequence[str]) -> Callable[[Any], Any]:
    """Skips a test unless the chip's family, such as "Ascend910B", is listed."""
    name = npu.get_device_name(0)
    family = "Ascend910_93" if name.startswith("Ascend910_93") else name[:10]
    return unittest.skipUnless(family in supported_devices, f"{name} is not among {supported_devices}")


def get_npu_device() -> str:
    return f"npu:{os.environ.get('SET_NPU_DEVICE', '0')}"


def create_common_tensor(
    item: Sequence[Any], minValue: float, maxValue: float, device: str | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The same uniform values on the CPU and the npu, from [dtype, format, shape]. Formats change no value."""
    dtype, _, shape = item
    on_cpu = torch.from_numpy(np.asarray(np.random.uniform(minValue, maxValue, shape)).astype(dtype))
    return on_cpu, on_cpu.to(device or get_npu_device())


@contextlib.contextmanager
def freeze_rng_state() -> Iterator[None]:
    with torch.random.fork_rng(devices=[npu.current_device()], device_type="npu"):
        yield
