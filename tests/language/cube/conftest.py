from pathlib import Path

import pytest
import torch

import ascendc

OPTIONS = "is_b_k_by_n", "repeats", "has_relu", "is_nz", "is_atomic", "is_hf32", "forgets_to_transpose", "scale"
DEFAULTS = dict.fromkeys(OPTIONS, 0)
MODES = {
    (torch.float32, torch.float16): "F322F16",
    (torch.float32, torch.bfloat16): "F322BF16",
    (torch.float32, torch.int8): "QF322B8_PRE",
    (torch.int32, torch.float16): "DEQF16",
    (torch.int32, torch.int8): "REQ8",
}


@pytest.fixture(scope="session")
def cube():
    return ascendc.load([Path(__file__).with_name(name) for name in ("kernels.asc", "templates.asc")])


@pytest.fixture(scope="session")
def product(cube, launch):
    """Multiplies a by b, which is k by n. `stored` gives an operand's bytes, and `element` its C++ type."""

    def run(a, b, out_dtype=None, *, bias=None, start=0, blocks=1, element=None, stored=lambda x: x, **options):
        sums = torch.float32 if a.is_floating_point() else torch.int32
        out = torch.full((len(a), b.shape[1]), start, dtype=out_dtype or sums)
        shape = {"m": len(a), "n": b.shape[1], "k": len(b), "has_bias": bias is not None}
        entry = cube.product.of(element or a.dtype, sums, out.dtype, MODES.get((sums, out.dtype), "NoQuant"))
        b = (b if options.get("is_b_k_by_n") else b.T).contiguous()
        return launch(
            entry, out, stored(a), stored(b), bias, cube.struct("Options")(**shape, **DEFAULTS | options), blocks=blocks
        )[0]

    return run


@pytest.fixture
def integers():
    """Small integers, whose products are exact in every type and in any order."""
    generator = torch.Generator().manual_seed(0)
    return lambda dtype, *shape, limit=8: torch.randint(-limit, limit, shape, generator=generator).to(dtype)
