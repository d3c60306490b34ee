"""torch_npu's profiler, over torch's. Kernels appear among the host's events, under their own names."""

import enum
import types
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.profiler import ProfilerAction, schedule

from ascendc import engines

__all__ = [
    "AiCMetrics", "ExportType", "ProfilerAction", "ProfilerActivity", "ProfilerLevel", "_ExperimentalConfig", "profile",
    "schedule", "supported_activities", "tensorboard_trace_handler",
]  # fmt: skip


class ProfilerActivity(enum.Enum):
    CPU = "CPU"
    NPU = "NPU"


class ProfilerLevel(enum.Enum):
    Level_none = "Level_none"
    Level0 = "Level0"
    Level1 = "Level1"
    Level2 = "Level2"


AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB MemoryAccess ResourceConflictRatio "
    "L2Cache",
)


class ExportType(enum.Enum):
    Text = "text"
    Db = "db"


class _ExperimentalConfig(types.SimpleNamespace):
    """Accepted, with no effect: it selects hardware counters, which exist only on a card."""


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)


class profile(torch.profiler.profile):
    def __init__(
        self, *, activities: Iterable[Any] | None = None, experimental_config: Any = None, **options: Any
    ) -> None:
        names = {activity.name for activity in activities or ProfilerActivity}
        ours = {torch.profiler.ProfilerActivity.CPU}
        if names != {"CPU"}:
            ours.add(getattr(torch.profiler.ProfilerActivity, engines.current().backing_device.upper()))
        if not isinstance(experimental_config, _ExperimentalConfig):
            options["experimental_config"] = experimental_config
        super().__init__(activities=ours, **options)


def tensorboard_trace_handler(
    dir_name: str | None = None, worker_name: str | None = None, analyse_flag: bool = True, async_mode: bool = False
) -> Callable[[torch.profiler.profile], None]:
    """Writes torch's trace file. There is no vendor analysis for the last two arguments to steer."""
    return torch.profiler.tensorboard_trace_handler(dir_name or ".", worker_name)
