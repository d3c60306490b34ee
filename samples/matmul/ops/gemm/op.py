"""Declares the op to PyTorch: its schema, its launch, and a reference and samples for testing it."""

from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))


@ascendc.op("matmul_sample::gemm", dtypes=(torch.float32, torch.float16, torch.bfloat16))
def gemm(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Checks the arguments and allocates the output. The annotations give the op's schema."""
    if a.dim() != 2 or b.dim() != 2 or a.dtype != b.dtype:
        raise RuntimeError(f"Expected matrices of one dtype, but got {a.dim()}-D {a.dtype} and {b.dim()}-D {b.dtype}.")
    k, n = b.shape
    if a.shape[1] != k:
        raise RuntimeError(f"b needs a to have {k} columns, but it has {a.shape[1]}.")
    return a.new_empty(a.shape[0], n)


@gemm.launch
def _(c, a, b):
    (m, n), k = c.shape, a.shape[1]
    if k == 0:  # The cube unit has no empty sum.
        c.zero_()
        return
    cores = ascendc.platform().vector_cores
    tiling = ascendc.matmul_tiling(m, n, k, a.dtype, cores=cores)
    blocks = (tiling.usedCoreNum + 1) // 2  # A block has two vector cores.
    kernels.gemm_kernel.of(a.dtype)[blocks](a, b, c, ascendc.workspace(0), tiling)


@gemm.reference
def _(a, b):
    return a @ b


@gemm.samples
def _(make, shape):
    if len(shape) == 2:
        m, size = shape
        for n, k in ((40, size), (size, 24)):
            yield make((m, k)), make((k, n))
