"""A fair start for a peer on the CPU."""

import ctypes


def keep_freed_memory() -> None:
    """As the npu's allocator does. Otherwise the peer would pay for fresh pages on every call."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)
