"""An op whose launch function uses much of Python, and whose kernel returns what that computed."""

import math
from pathlib import Path

import torch

import ascendc

kernels = ascendc.load(Path(__file__).with_name("kernel.asc"))
KINDS = {"one": 0, 'tw"o%s': 1}


@ascendc.op("export_test::probe", dtypes=(torch.float32, torch.float16))
def probe(
    x: torch.Tensor,
    bias: torch.Tensor | None,
    a: int,
    default: int,
    sizes: list[int],
    limit: float | None = None,
    *,
    kind: str = "one",
    flag: bool = False,
) -> torch.Tensor:
    torch._check(x.dim() >= 1, lambda: "x needs a dimension")
    torch._check(a != -99, lambda: f"a is {a}")
    assert bias is None or bias.dtype == x.dtype
    return x.new_empty(16, dtype=torch.int64)


@probe.launch
def _(out, x, bias, a, default, sizes, limit, *, kind, flag):
    if a == 99:
        a = x.sum().item()
    shape = list(x.shape)
    shape[-1] = 2
    chip = ascendc.platform()
    values = [
        a // default,
        a % default,
        -(-a // 3),
        a * a + chip.cube_cores + chip.l1_bytes + 2 * chip.l0a_bytes + 3 * chip.l0b_bytes + 7 * chip.l0c_bytes,
        math.ceil(x.numel() / 7),
        max(a, default, 2) - min(x.shape[0], 4),
        math.prod(shape) + x.stride(0),
        (a >> 1) ^ (a & 6),
        1 << x.numel().bit_length(),
        len(sizes) + math.prod(sizes),
        -1 if limit is None else int(limit * 2),
        round(x.size(-1) / 2),
    ]
    numbers = kernels.struct("Numbers")(first=3, inner={"small": 4, "wide": a}, values=values)
    inner = kernels.struct("Inner")(small=x.shape[-1], wide=default)
    kernel = kernels.probe.of(x.dtype, 4 if x.numel() > 100 else 1)
    kernel[1](x, bias, out, numbers, inner, KINDS[kind], flag is True, 1.5)
