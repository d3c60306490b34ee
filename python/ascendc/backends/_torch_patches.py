"""Importing this patches private parts of torch's compiler, so that it can trace npu code."""

from collections.abc import Callable
from typing import Any

import torch
import wrapt
from torch._C._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo import convert_frame
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._dynamo.variables.user_defined import UserDefinedClassVariable
from torch._prims import rng_prims
from torch._subclasses import fake_tensor

from ascendc import engines, npu
from ascendc._tensors import is_on_npu
from ascendc.npu import streams


@wrapt.patch_function_wrapper(fake_tensor, "FakeTensorMode._validate_cache_key")
def _bypass_fake_tensor_cache(original: Callable[..., Any], _mode: object, args: Any, kwargs: Any) -> None:
    """Fake tensors cache an op's result by its arguments, so a bare "npu" would keep the index that it first had."""
    _op, _op_args, op_kwargs = args
    if op_kwargs.get("device") == torch.device("npu"):
        raise fake_tensor._BypassDispatchCache("the device has no index")
    original(*args, **kwargs)


def _support_streams() -> None:
    """Lets Dynamo trace npu streams and events."""
    # Before 2.12, torch traces neither a `__new__` that returns a stream or an event, nor `record_stream`.
    if torch.__version__ < "2.12":
        UserDefinedClassVariable._in_graph_classes().update((streams.Stream, streams.Event))
        torch.library.impl("aten::record_stream", "Meta", lambda tensor, stream: None)
    # Dynamo still inlines these functions, but does not compile one that eager code calls after a graph break.
    methods = streams.Stream.__new__, streams.Event.__new__, streams.stream.__enter__, streams.stream.__exit__
    for function in (*methods, streams.current_stream, streams.default_stream, streams.set_stream):
        set_code_exec_strategy(function.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP))


def _add_npu_kernel(operator: Any, npu_kernel: Callable[..., Any]) -> None:
    key = torch._C.DispatchKey.BackendSelect
    original = operator.py_kernels[key]

    def select(*args: Any, **kwargs: Any) -> Any:
        is_npu = any(map(is_on_npu, args)) or torch.device(kwargs.get("device") or "cpu").type == "npu"
        return (npu_kernel if is_npu else original)(*args, **kwargs)

    operator.py_kernels[key] = select
    operator._dispatch_cache.clear()


def _run_and_save_state(op: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[torch.Tensor, Any]:
    return npu.get_rng_state(), op(*args, **kwargs)


def _run_with_state(state: torch.Tensor, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    previous = npu.get_rng_state()
    npu.set_rng_state(state)
    try:
        return op(*args, **kwargs)
    finally:
        npu.set_rng_state(previous)


_support_streams()
# A compiled checkpoint repeats its random ops through these two operators, which do not know the npu.
_add_npu_kernel(rng_prims.run_and_save_rng_state, _run_and_save_state)
_add_npu_kernel(rng_prims.run_with_rng_state, _run_with_state)
if not engines.current().is_asynchronous:
    # Torch 2.16 refuses to compile during a capture, since that may wait for the device. This is its only exemption.
    vars(convert_frame)["_in_hop_compile"] = lambda: True
