import pytest
import torch

slow = pytest.mark.slow


@slow
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrowing_rounds_to_nearest(product, integers, dtype):
    a, b = integers(torch.float16, 19, 64, limit=60), integers(torch.float16, 64, 23, limit=60)
    assert torch.equal(product(a, b, dtype, has_relu=1), (a.float() @ b.float()).relu().to(dtype))


@slow
@pytest.mark.parametrize(
    ("dtype", "out_dtype"), [(torch.int8, torch.float16), (torch.int8, torch.int8), (torch.float16, torch.int8)]
)
@pytest.mark.parametrize("scale", [0.75, -0.75])
def test_a_scale_applies_before_rounding_and_bytes_saturate(product, integers, dtype, out_dtype, scale):
    a, b = integers(dtype, 16, 64), integers(dtype, 64, 40)
    scaled = a.float() @ b.float() * scale
    expected = scaled if out_dtype.is_floating_point else scaled.round().clamp(-128, 127)
    assert torch.equal(product(a, b, out_dtype, scale=scale), expected.to(out_dtype))


def test_nz_output_is_strips_of_16_columns(product, integers):
    a, b = integers(torch.float16, 20, 16), integers(torch.float16, 16, 48)
    expected = (a.float() @ b.float()).view(20, 3, 16).transpose(0, 1)
    assert torch.equal(product(a, b, is_nz=1).flatten(), expected.flatten())


def test_the_atomic_mode_applies(product, integers):
    a, b = integers(torch.float16, 20, 16), integers(torch.float16, 16, 21)
    assert torch.equal(product(a, b, start=5, blocks=7, is_atomic=1), 5 + 7 * a.float() @ b.float())


def test_results_return_to_l1_and_leave_by_the_older_form(cube, launch, integers):
    x = integers(torch.float16, 32, 32, limit=3)
    out, _ = launch(cube.cube_of, torch.zeros(32, 24), x)
    assert torch.equal(out, x.float().matrix_power(3)[:, :24])
