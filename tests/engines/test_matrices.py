"""`multiply` on every layout, alignment and size that an engine may treat differently."""

import itertools
from pathlib import Path

import pytest
import torch

import ascendc

REPLACE, ADD, ATOMIC_ADD = range(3)
TYPES = [
    (torch.float16, torch.float16),
    (torch.float32, torch.float32),
    (torch.bfloat16, torch.float32),
    (torch.int8, torch.int32),
]
LAYOUTS = "rows", "columns", "odd rows", "odd columns", "nz", "zz", "nz transposed"


@pytest.fixture(scope="module")
def kernels():
    return ascendc.load(Path(__file__).with_name("matrices.asc"))


def sides_of(layout, rows, columns, width):
    """The count, group bits, step and group step of the rows and the columns, and the offset of the first element."""
    if layout.endswith(("columns", "transposed")):
        across, down, offset = sides_of(
            layout.replace("columns", "rows").removesuffix(" transposed"), columns, rows, width
        )
        return down, across, offset
    bits, padded = width.bit_length() - 1, -(-columns // width) * width
    return {
        "rows": ((rows, 31, padded + width, 0), (columns, 31, 1, 0), width),
        "odd rows": ((rows, 31, columns | 1, 0), (columns, 31, 1, 0), 1),
        "nz": ((rows, 31, width, 0), (columns, bits, 1, (rows + 3) * width), 0),
        "zz": ((rows, 4, width, 16 * padded), (columns, bits, 1, 16 * width), 0),
    }[layout]


def lay_out(kernels, matrix, layout):
    """Returns the storage, whose gaps would spoil a result, the operand's struct, and each element's position."""
    *sides, offset = sides_of(layout, *matrix.shape, 32 // matrix.itemsize)
    down, across = (
        (torch.arange(count) >> bits) * group_step + torch.arange(count) % (1 << bits) * step
        for count, bits, step, group_step in sides
    )
    places = offset + down[:, None] + across
    storage = torch.full((int(places.max()) // 32 * 32 + 64,), torch.nan if matrix.is_floating_point() else 77)
    storage = storage.to(matrix.dtype).index_put_((places,), matrix)
    fields = "count", "group_bits", "step", "group_step"
    rows, columns = (kernels.struct("Side")(**dict(zip(fields, side, strict=True))) for side in sides)
    return storage, kernels.struct("Operand")(rows=rows, columns=columns, offset=offset), places


def multiply(kernels, c, a, b, layouts=("rows",) * 3, *, blocks=1, is_a_in_ub=False, **options):
    (target, c_is, places), (left, a_is, _), (right, b_is, _) = map(lay_out, [kernels] * 3, (c, a, b), layouts)
    a_bytes = left.nbytes * is_a_in_ub
    options = {"store": REPLACE, "is_hf32": 0, "ub_bytes": a_bytes + 32, "a_bytes": a_bytes} | options
    problem, found = kernels.struct("Problem")(c=c_is, a=a_is, b=b_is, **options), target.npu()
    kernels.product.of(a.dtype, c.dtype)[blocks](found, left.npu(), right.npu(), problem)
    result = found.cpu()[places]
    torch.testing.assert_close(found.cpu(), target.index_put_((places,), result), rtol=0, atol=0, equal_nan=True)
    return result


def operands(dtype, out_dtype, m, n, k):
    return (
        torch.randint(-2, 3, shape).to(kind) for shape, kind in (((m, n), out_dtype), ((m, k), dtype), ((k, n), dtype))
    )


@pytest.mark.parametrize(("dtype", "out_dtype"), TYPES)
@pytest.mark.slow(but_one_in=4)
def test_every_pair_of_layouts_gives_the_exact_product(kernels, dtype, out_dtype):
    for (m, n, k), (index, pair) in itertools.product(
        [(1, 1, 1), (19, 70, 45), (133, 150, 301), (70, 270, 130)], enumerate(itertools.product(LAYOUTS, LAYOUTS))
    ):
        c, a, b = operands(dtype, out_dtype, m, n, k)
        layouts = LAYOUTS[index // 2 % len(LAYOUTS)], *pair
        result = multiply(kernels, c, a, b, layouts, store=index % 2, is_a_in_ub=index % 3 == 0 and m < 100)
        assert torch.equal(result.double(), a.double() @ b.double() + index % 2 * c), (m, n, k, layouts)


@pytest.mark.parametrize(("dtype", "out_dtype"), TYPES[:2])
@pytest.mark.slow(but_one_in=2)
def test_the_size_of_ub_does_not_change_a_result(kernels, dtype, out_dtype):
    c, a, b = torch.zeros(200, 420, dtype=out_dtype), torch.randn(200, 1100).to(dtype), torch.randn(1100, 420).to(dtype)
    layouts = "rows", "rows", "columns"
    first, *others = (multiply(kernels, c, a, b, layouts, ub_bytes=size << 10) for size in (1, 110, 150, 170, 192))
    assert all(torch.equal(first, other) for other in others)
    tolerance = 1e-3 if dtype == torch.float16 else 1e-5
    torch.testing.assert_close(first.double(), a.double() @ b.double(), rtol=tolerance, atol=30 * tolerance)


@pytest.mark.parametrize(("dtype", "out_dtype"), TYPES)
@pytest.mark.slow(but_one_in=4)
def test_blocks_add_atomically(kernels, dtype, out_dtype):
    c, a, b = operands(dtype, out_dtype, 70, 81, 5)
    result = multiply(kernels, c, a, b, ("odd rows", "rows", "rows"), store=ATOMIC_ADD, blocks=9)
    assert torch.equal(result.double(), c + 9 * a.double() @ b.double())


@pytest.mark.slow
def test_floats_keep_every_bit_unless_hf32_is_on(kernels):
    a, b, c = torch.randn(90, 90), torch.eye(90), torch.zeros(90, 90)
    a[0, 0] = 1e-41
    assert torch.equal(multiply(kernels, c, a, b), a)
    a[0, 0] = 1 + 2**-11
    rounded = ((a.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
    assert torch.equal(multiply(kernels, c, a, b, ("rows", "columns", "rows"), is_hf32=1), rounded)
