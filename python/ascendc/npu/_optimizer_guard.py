"""Stops optimizer steps that would capture without complaint and then train wrongly. torch guards only CUDA and XPU."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from ascendc import _runtime
from ascendc._errors import GraphError


@contextlib.contextmanager
def guard_optimizers() -> Iterator[None]:
    states_before: dict[int, int] = {}

    def before(optimizer: Optimizer, *_: Any) -> None:
        states_before[id(optimizer)] = _count_states(optimizer)
        if _runtime.is_capturing() and any(map(_counts_steps_on_the_host, optimizer.param_groups)):
            raise GraphError(
                f"{type(optimizer).__name__}.step() counts its steps on the host, so every replay would repeat the "
                "captured step number. Create the optimizer with capturable=True, or fused=True where it has that."
            )

    def after(optimizer: Optimizer, *_: Any) -> None:
        if _runtime.is_capturing() and _count_states(optimizer) > states_before.get(id(optimizer), 0):
            warnings.warn(
                f"{type(optimizer).__name__} created its state inside the capture, so every replay will reset it. Take "
                "one step before capturing.",
                stacklevel=3,
            )

    with register_optimizer_step_pre_hook(before), register_optimizer_step_post_hook(after):
        yield


def _count_states(optimizer: Optimizer) -> int:
    return sum(map(len, optimizer.state.values()))


def _counts_steps_on_the_host(group: dict[str, Any]) -> bool:
    depends_on_step = group.get("capturable") is False or bool(group.get("lr_decay"))
    return depends_on_step and not group.get("fused") and any(p.device.type == "npu" for p in group["params"])
