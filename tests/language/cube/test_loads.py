import pytest
import torch

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "dtype", [torch.float16, *(pytest.param(each, marks=slow) for each in (torch.int8, torch.float32))]
)
@pytest.mark.parametrize(
    ("count", "rows", "strips", "extra", "row_step"), [(1, 16, 2, 0, 1), (2, 5, 1, 3, 1), (1, 7, 2, 1, 2)]
)
def test_a_copy_to_nz_follows_the_formula(cube, launch, integers, dtype, count, rows, strips, extra, row_step):
    width = 32 // dtype.itemsize
    columns = strips * width + extra
    x = integers(dtype, count, rows, columns + 2)
    expected = torch.ones(4096, dtype=torch.uint8).view(dtype)
    padded = torch.nn.functional.pad(x[..., :columns], (0, -columns % width))
    t, r, c = torch.meshgrid(*map(torch.arange, padded.shape), indexing="ij")
    expected[t * 64 * width + (c // width * 16 + r * row_step) * width + c % width] = padded
    out, _ = launch(
        cube.to_nz.of(dtype), torch.zeros_like(expected), x, count, rows, columns, columns + 2, 16, row_step
    )
    assert torch.equal(out, expected)


@pytest.mark.parametrize(
    "dtype", [torch.float16, *(pytest.param(each, marks=slow) for each in (torch.int8, torch.float32))]
)
def test_a_transposing_load_serves_b_stored_k_by_n(product, integers, dtype):
    a, b = integers(dtype, 32, 96), integers(dtype, 96, 64)
    assert torch.equal(product(a, b, is_b_k_by_n=1).double(), a.double() @ b.double())


@slow
@pytest.mark.parametrize("is_b_k_by_n", [0, 1])
def test_four_bit_operands(product, integers, is_b_k_by_n):
    a, b = integers(torch.int8, 16, 128), integers(torch.int8, 128, 128)

    def packed(x):
        return x[:, ::2] & 15 | x[:, 1::2] << 4

    out = product(a, b, element="AscendC::int4b_t", stored=packed, is_b_k_by_n=is_b_k_by_n)
    assert torch.equal(out, a.int() @ b.int())


def test_a_wrong_layout_gives_the_values_that_it_implies(product, integers):
    a, b = integers(torch.float16, 16, 32), integers(torch.float16, 32, 48)
    each_fractal_transposed = b.view(2, 16, 3, 16).transpose(1, 3).reshape(32, 48)
    out = product(a, b, is_b_k_by_n=1, forgets_to_transpose=1)
    assert torch.equal(out, a.float() @ each_fractal_transposed.float())
