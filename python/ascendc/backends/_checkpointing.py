"""A compiled checkpoint replays its random ops through two private torch operators, which know nothing of the npu."""

from collections.abc import Callable
from typing import Any

import torch

from ascendc import npu
from ascendc._tensors import is_on_npu


def support_random_ops() -> None:
    from torch._prims import rng_prims

    def serve(operator: Any, on_npu: Callable[..., Any]) -> None:
        key = torch._C.DispatchKey.BackendSelect
        elsewhere = operator.py_kernels[key]

        def select(*args: Any, **kwargs: Any) -> Any:
            is_ours = any(map(is_on_npu, args)) or torch.device(kwargs.get("device") or "cpu").type == "npu"
            return (on_npu if is_ours else elsewhere)(*args, **kwargs)

        operator.py_kernels[key] = select
        operator._dispatch_cache.clear()

    serve(rng_prims.run_and_save_rng_state, _run_and_save_state)
    serve(rng_prims.run_with_rng_state, _run_with_state)


def _run_and_save_state(op: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[torch.Tensor, Any]:
    return npu.get_rng_state(), op(*args, **kwargs)


def _run_with_state(state: torch.Tensor, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    present = npu.get_rng_state()
    npu.set_rng_state(state)
    try:
        return op(*args, **kwargs)
    finally:
        npu.set_rng_state(present)
