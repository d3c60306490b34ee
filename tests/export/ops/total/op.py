"""A reduction in one launch, and ops on the same kernel that cannot be exported whole."""

from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"), defines={"START": 1})


@ascendc.op("export_test::total", dtypes=(torch.float32,))
def total(x: torch.Tensor) -> torch.Tensor:
    return torch.empty(*x.shape[:-1], 1, device=x.device)


@total.launch
def _(y, x):
    rows = 1
    for dim in range(x.dim() - 1):
        rows *= x.shape[dim]
    kernels.total[1](x, y, ascendc.workspace(4 * rows), rows, x.shape[-1])


@ascendc.op("export_test::counted", dtypes=(torch.float32,))
def counted(x: torch.Tensor, count: torch.Tensor) -> torch.Tensor:
    rows, _ = x.shape
    return x.new_empty(rows)


@counted.launch
def _(y, x, count):
    kernels.total[1](x, y, ascendc.workspace(4 * len(x)), len(x), count.item())


@counted.samples
def _(make, shape):
    yield make(shape), torch.tensor(shape[-1], device="npu")


@ascendc.op("export_test::zeroed", dtypes=(torch.float32,))
def zeroed(x: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(x)


@zeroed.launch
def _(y, x):
    kernels.total[1](x, y, ascendc.workspace(4), 1, x.numel())


@ascendc.op("export_test::listed", dtypes=(torch.float32,))
def listed(tensors: list[torch.Tensor]) -> torch.Tensor:
    return torch.empty_like(tensors[0])


@listed.launch
def _(y, tensors):
    pass


@ascendc.op("export_test::tiled", dtypes=(torch.float32,))
def tiled(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x)


@tiled.launch
def _(y, x):
    tiling = ascendc.matmul_tiling(x.numel(), 1, 1, x.dtype, cores=ascendc.platform().cube_cores)
    kernels.total[1](x, y, ascendc.workspace(4), tiling.M, 1)
