"""The caching allocator's statistics, as in `torch.cuda`."""

import torch

from ascendc import engines
from ascendc.npu.devices import Device, index_of

_NOT_TRACKED = ("inactive_split", "oversize", "max_split_size", "num_sync_all_streams")


def empty_cache() -> None:
    """Gives unused memory back to the system, except what a live graph may touch."""
    with engines.current().excluding_other_captures():
        torch.accelerator.empty_cache()


def memory_stats(device: Device = None) -> dict[str, int]:
    stats = torch.accelerator.memory_stats(index_of(device))
    return {name: value for name, value in stats.items() if not name.startswith(_NOT_TRACKED)}


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.current"]


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.peak"]


def memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["reserved_bytes.all.current"]


def max_memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["reserved_bytes.all.peak"]


def reset_peak_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def reset_accumulated_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_accumulated_memory_stats(index_of(device))


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """Free and total bytes. The total is the host's RAM, and "free" is what the npu has not reserved of it."""
    return torch.accelerator.get_memory_info(index_of(device))
