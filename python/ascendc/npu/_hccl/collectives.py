"""The npu kernels of c10d's ops."""

import atexit
import time
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import _create_work_from_future  # type: ignore[attr-defined]
from torch._prims_common import suggest_memory_format as layout_of
from torch.utils import _pytree as pytree

from ascendc import _runtime, engines
from ascendc._errors import GraphError
from ascendc._tensors import Use
from ascendc.npu._hccl import background, coalescing

# These stay asynchronous, or two ranks that both send first would wait for each other.
_POINT_TO_POINT = {"send", "recv_", "recv_any_source_"}
# These copy their results into the output list, whose tensors may therefore have any strides.
_STRIDED_OUTPUTS = {"allgather_", "gather_"}
# For these, HCCL accepts stacked or concatenated tensors. Gloo accepts only the latter, so they are flattened.
_FLAT = {
    "_allgather_base_",
    "_reduce_scatter_base_",
    "allgather_into_tensor_coalesced_",
    "reduce_scatter_tensor_coalesced_",
}

_EXIT_TIMEOUT_SECONDS = 1
_held_by_gloo = weakref.WeakValueDictionary[int, torch.Tensor]()


def register() -> torch.library.Library:
    library = torch.library.Library("c10d", "IMPL")
    names = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith("c10d::"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns that its own kernels are replaced.
        for name in names:
            if torch._C._dispatch_has_kernel_for_dispatch_key(name, "PrivateUse1"):
                op = getattr(torch.ops.c10d, name.removeprefix("c10d::")).default
                library.impl(op, _Collective(op).kernel, "PrivateUse1")
    return library


class _Collective:
    """One of c10d's ops. Each writes to its first argument, except `send` and `barrier`."""

    def __init__(self, op: Any) -> None:
        self._op, self._name, self._collectives = op, op._opname, engines.current().collective_backend()
        self._title = f"hccl {self._name.strip('_')}"
        self._parameters = [parameter.name for parameter in op._schema.arguments]
        self._group_position = self._parameters.index("process_group")
        self._is_in_place = self._group_position == 1  # The only tensor argument is both input and output.

    def kernel(self, *args: Any) -> Any:
        device = self._checked_device(args[: self._group_position])
        group = dist.ProcessGroup.unbox(args[self._group_position])
        with torch.get_device_module("npu").device(device):
            start = self._bind(args, group._get_backend(device))
            if self._name in _POINT_TO_POINT:
                return self._start_point_to_point(start, group)
            results, name = pytree.tree_leaves(args[0]), group.group_name

            def run() -> None:
                background.wait_for(name)
                _wait(start())

            def run_in_background() -> None:
                coalescing.share_with_block(group, background.start(name, lambda: _wait(start()), results))

            is_async = dict(zip(self._parameters, args, strict=False)).get("async_op", True)
            may_return_early = is_async and background.is_called_from_python() and not _runtime.is_capturing()
            self._collectives.launch(self._title, run_in_background if may_return_early else run, self._uses(args))
        work = _completed_work(results)
        return work if len(self._op._schema.returns) == 1 else (args[0], work)

    def _checked_device(self, operands: tuple[Any, ...]) -> torch.device:
        device, *others = {tensor.device for tensor in pytree.tree_leaves(operands)}
        if others:
            raise RuntimeError(f"{self._title} got tensors on several devices. Move them all to this rank's npu.")
        # Gloo ignores strides. In place, the order of the elements does not matter, so channels-last works too.
        for tensor in pytree.tree_leaves(operands[1:] if self._name in _STRIDED_OUTPUTS else operands):
            layout = layout_of(tensor) if self._is_in_place else torch.contiguous_format
            if not tensor.is_contiguous(memory_format=layout):
                raise ValueError(f"{self._title}: tensors must be contiguous. Pass `tensor.contiguous()`.")
        return device

    def _bind(self, args: tuple[Any, ...], backend: Any) -> Callable[[], Any]:
        """Returns a function that starts the op on the backing device.

        A graph may be the last owner of the function. So the function holds no boxed group, whose destructor would
        join gloo's threads with the GIL held.
        """
        backed = pytree.tree_map_only(torch.Tensor, self._collectives.backed, [*args])
        tensors, options = backed[: self._group_position], backed[self._group_position + 1 :]
        if self._name in _FLAT:
            tensors = pytree.tree_map(lambda tensor: tensor.view(-1), tensors)
        is_tracked = not engines.current().is_asynchronous and self._name not in _POINT_TO_POINT

        def start() -> Any:
            given = pytree.tree_map(_tracked_alias, tensors) if is_tracked else tensors
            return self._op(*given, _backing_group(backend), *options)

        return start

    def _start_point_to_point(self, start: Callable[[], Any], group: dist.ProcessGroup) -> Any:
        if _runtime.is_capturing():
            raise GraphError(f"{self._title} cannot be captured. Use a collective, or call it outside the graph.")
        with engines.current().on_current_stream():
            work = start()
        return coalescing.share_with_block(group, dist.Work.unbox(work)).boxed()

    def _uses(self, args: tuple[Any, ...]) -> list[Use]:
        return [
            Use.of(name, tensor, is_read=position > 0 or self._is_in_place, is_written=position == 0)
            for position, name in enumerate(self._parameters[: self._group_position])
            for tensor in pytree.tree_leaves(args[position])
            if tensor.numel() and self._name != "barrier"
        ]


def _wait(result: Any) -> None:
    work = dist.Work.unbox(result[-1] if isinstance(result, tuple) else result)
    if work is not None:  # NCCL returns no Work for an op that it has put on the caller's stream.
        work.wait()


def _completed_work(results: list[torch.Tensor]) -> Any:
    future = torch.futures.Future[list[torch.Tensor]]()
    future.set_result(results)
    return _create_work_from_future(future).boxed()


def _backing_group(backend: Any) -> Any:
    """Returns a boxed group for the backing device. The user's group refuses such tensors, as on real hardware."""
    group = dist.ProcessGroup(backend.rank(), backend.size())  # type: ignore[call-arg]
    kind = dist.ProcessGroup.BackendType.CUSTOM
    group._register_backend(torch.device(engines.current().backing_device), kind, backend)
    group._set_default_backend(kind)
    return group.boxed()


def _tracked_alias(tensor: torch.Tensor) -> torch.Tensor:
    """Returns an alias for one run of a collective. It dies when gloo releases it, even if a graph keeps `tensor`."""
    alias = tensor.detach()
    _held_by_gloo[id(alias)] = alias
    return alias


@atexit.register
def _wait_for_gloo() -> None:
    """Keeps Python from exiting while one of gloo's threads still holds a finished collective's tensors.

    Releasing a tensor takes the GIL, and a thread that asks for it after Python has exited aborts the process.
    """
    deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
    while _held_by_gloo and time.monotonic() < deadline:
        time.sleep(0.001)
