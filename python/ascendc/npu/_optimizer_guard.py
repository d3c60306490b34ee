"""Stops optimizer steps that would capture without complaint and then train wrongly, and lets fused ones through."""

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
    changed_flags = contextlib.ExitStack()  # Closing it restores the flags that were set for the current step.

    def before_step(optimizer: Optimizer, *_: Any) -> None:
        states_before[id(optimizer)] = _count_states(optimizer)
        if _runtime.is_capturing() and any(map(_counts_steps_on_the_host, optimizer.param_groups)):
            raise GraphError(
                f"{type(optimizer).__name__}.step() counts its steps on the host, so every replay would repeat the "
                "captured step number. Create the optimizer with capturable=True, or fused=True where it has that."
            )
        # A fused step counts on the device whatever this flag says, but torch's own guard reads only the flag.
        for group in optimizer.param_groups:
            if _runtime.is_capturing() and group.get("fused") and group.get("capturable") is False:
                group["capturable"] = True
                changed_flags.callback(group.update, capturable=False)

    def after_step(optimizer: Optimizer, *_: Any) -> None:
        changed_flags.close()
        if _runtime.is_capturing() and _count_states(optimizer) > states_before.get(id(optimizer), 0):
            warnings.warn(
                f"{type(optimizer).__name__} created its state inside the capture, so every replay will reset it. Take "
                "one step before capturing.",
                stacklevel=3,
            )

    with register_optimizer_step_pre_hook(before_step), register_optimizer_step_post_hook(after_step), changed_flags:
        yield


def _count_states(optimizer: Optimizer) -> int:
    return sum(map(len, optimizer.state.values()))


def _counts_steps_on_the_host(group: dict[str, Any]) -> bool:
    depends_on_step = group.get("capturable") is False or bool(group.get("lr_decay"))
    return depends_on_step and not group.get("fused") and any(p.device.type == "npu" for p in group["params"])
