from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(
    Path(__file__).parent / "op_kernel/leaky_clip.cpp", tiling=Path(__file__).parent / "op_host/leaky_clip_tiling.h"
)


@ascendc.op("python_tiling::leaky_clip", dtypes=(torch.float32, torch.float16))
def leaky_clip(x: torch.Tensor, slope: float, ceiling: float | None = None) -> torch.Tensor:
    """A leaky ReLU, which stops at `ceiling` if there is one."""
    return torch.empty_like(x)


@leaky_clip.launch
def _(y, x, slope, ceiling):
    # What the host's tiling function would do: fill in the struct, and choose the key and the number of blocks.
    platform = ascendc.platform()
    tiling = kernels.struct("LeakyClipTilingData")(
        length=x.numel(), tile_length=platform.tile_bytes // x.itemsize, slope=slope, ceiling=ceiling or 0.0
    )
    kernel = kernels["leaky_clip"].of(dtypes={"X": x.dtype}, tiling_key=1 if ceiling is None else 2)
    kernel[platform.blocks](x, y, None, tiling)  # A kernel that uses its workspace takes ascendc.workspace(nbytes).


@leaky_clip.reference
def _(x, slope, ceiling=None):
    y = torch.nn.functional.leaky_relu(x, slope)
    return y if ceiling is None else y.clamp(max=ceiling)


@leaky_clip.samples
def _(make, shape):
    yield make(shape), 0.125, None
    yield make(shape, low=-10, high=10), 0.5, 6.0
