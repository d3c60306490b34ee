"""`torch.npu`: the npu device, shaped like `torch.cuda`. Importing this brings the device up."""

from types import ModuleType

from ascendc import engines
from ascendc.npu import _backend, amp, config
from ascendc.npu._graph_updates import (
    ExternalEvent,
    _launch_host_func,
    _subscribe_report,
    _unsubscribe_report,
    graph_task_group_begin,
    graph_task_group_end,
    graph_task_update_begin,
    graph_task_update_end,
)
from ascendc.npu._graphed_callables import make_graphed_callables
from ascendc.npu._handlers import NpuGraphOpHandler, register_npu_graph_handler
from ascendc.npu.amp import get_amp_supported_dtype, is_autocast_enabled, is_bf16_supported
from ascendc.npu.config import set_compile_mode
from ascendc.npu.devices import (
    current_device,
    device,
    device_count,
    device_of,
    get_device_name,
    get_device_properties,
    get_soc_version,
    init,
    is_available,
    is_initialized,
    set_device,
    synchronize,
)
from ascendc.npu.graphs import NPUGraph, graph, graph_pool_handle, is_current_stream_capturing
from ascendc.npu.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
)
from ascendc.npu.random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from ascendc.npu.streams import Event, Stream, current_stream, default_stream, set_stream, stream

__all__ = [
    "Event", "ExternalEvent", "NPUGraph", "NpuGraphOpHandler", "Stream", "_launch_host_func", "_subscribe_report",
    "_unsubscribe_report", "amp", "config", "current_device", "current_stream", "default_generators", "default_stream",
    "device", "device_count", "device_of", "empty_cache", "get_amp_supported_dtype", "get_device_name",
    "get_device_properties", "get_rng_state", "get_rng_state_all", "get_soc_version", "graph", "graph_pool_handle",
    "graph_task_group_begin", "graph_task_group_end", "graph_task_update_begin", "graph_task_update_end", "init",
    "initial_seed", "is_autocast_enabled", "is_available", "is_bf16_supported", "is_current_stream_capturing",
    "is_initialized", "make_graphed_callables", "manual_seed", "manual_seed_all", "max_memory_allocated",
    "max_memory_reserved", "mem_get_info", "memory_allocated", "memory_reserved", "memory_stats",
    "register_npu_graph_handler", "reset_accumulated_memory_stats", "reset_peak_memory_stats", "seed", "seed_all",
    "set_compile_mode", "set_device", "set_rng_state", "set_rng_state_all", "set_stream", "stream", "synchronize",
]  # fmt: skip

# torch reads both names. Without `_initialized`, checkpointing forgets the RNG state and gives wrong gradients.
_initialized = True
_is_in_bad_fork = engines.current().is_in_bad_fork


def __getattr__(name: str) -> ModuleType:
    if name == "npugraph_ex":  # Loaded on demand, since it imports Dynamo.
        from ascendc.backends import npugraph_ex

        return npugraph_ex
    raise AttributeError(f"module 'torch.npu' has no attribute {name!r}")


_backend.bring_up(__name__)
default_generators = tuple(_backend.default_generator(index) for index in range(device_count()))
