"""What a launch function asks of the device: `platform` for its tiling, and `workspace` for scratch memory."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

import torch

from ascendc import _runtime, _startup, engines


@dataclasses.dataclass(frozen=True)
class Platform:
    """The chip's properties, and the engine's advice on how to tile for it."""

    name: str
    vector_cores: int
    cube_cores: int
    ub_bytes: int  # Of each vector core.
    l1_bytes: int  # This and the next three are of each cube core.
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    blocks: int  # How many blocks keep the engine busy.
    tile_bytes: int  # A good size for one buffer; a multiple of 32.


_overrides: dict[str, int] = {}


def platform() -> Platform:
    """Call this at each launch: the advice follows `torch.set_num_threads`, and under the checker it suits the chip."""
    advised = _platform_for(None if _runtime.is_checking() else torch.get_num_threads())
    return dataclasses.replace(advised, **_overrides) if _overrides else advised  # type: ignore[arg-type]


@functools.cache
def _platform_for(threads: int | None) -> Platform:
    _runtime.initialize()
    chip = _runtime.chip()
    sizes = {name: getattr(chip, name) for name in ("ub_bytes", "l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes")}
    return Platform(**sizes, **engines.current().tiling_advice(chip, threads)._asdict())


def read_count() -> int:
    """How often `platform` has been called."""
    calls = _platform_for.cache_info()
    return calls.hits + calls.misses


@contextlib.contextmanager
def override_platform(*, blocks: int | None = None, tile_bytes: int | None = None) -> Iterator[None]:
    """Changes what `ascendc.platform()` advises, in every thread, so that a test can reach other tilings."""
    if blocks is not None and blocks < 1:
        raise ValueError(f"blocks must be at least 1, but got {blocks}.")
    if tile_bytes is not None and (tile_bytes < 32 or tile_bytes % 32):
        raise ValueError(f"tile_bytes must be a positive multiple of 32, but got {tile_bytes}.")
    previous = dict(_overrides)
    _overrides.update({name: value for name, value in (("blocks", blocks), ("tile_bytes", tile_bytes)) if value})
    try:
        yield
    finally:
        _overrides.clear()
        _overrides.update(previous)


def workspace(nbytes: int) -> torch.Tensor:
    """Uninitialised scratch memory for one launch. `GetUserWorkspace` skips its system area and leaves `nbytes`."""
    if nbytes < 0:
        raise ValueError(f"A workspace needs a size of 0 or more bytes, but got {nbytes}.")
    _startup.bring_up()
    return torch.empty(_runtime.chip().system_workspace_bytes + nbytes, dtype=torch.uint8, device="npu")
