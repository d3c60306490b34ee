import functools
import itertools

import pytest
import torch

from ops import cases
from ops.cases import FLOATS, ROW_SHAPES, exact, make

rotary_mul = torch.ops.ascendc_ops.ascendc_rotary_mul
each_mode = pytest.mark.parametrize("mode", ["half", "interleave"])


def in_torch(x, cos, sin, mode):
    half = x.shape[-1] // 2
    if mode == "half":
        return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin
    return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin


def check(x, cos, sin, mode):
    cases.assert_rounds_to(rotary_mul(x, cos, sin, mode), in_torch(exact(x), exact(cos), exact(sin), mode), x.dtype)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@each_mode
def test_matches_float64(dtype, mode):
    for *rows, half in ROW_SHAPES:
        shape = (*rows, 2 * half)
        for table, table_dtype in itertools.product(
            [shape, shape[-1:]], [dtype, torch.float32] if dtype == torch.bfloat16 else [dtype]
        ):
            check(make(shape, dtype), make(table, table_dtype), make(table, table_dtype), mode)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("shape", [(2, 3, 2, 5, 3, 6), (2, 11, 7, 128), (3, 70, 20), (2, 3, 1100)], ids=str)
@each_mode
def test_every_broadcast(shape, mode):
    x = make(shape, torch.bfloat16)
    for table in itertools.product(*((1, size) for size in shape)):
        check(x, make(table), make(table), mode)


@each_mode
def test_tables_that_differ_in_shape_dtype_and_strides(mode):
    x = make((2, 5, 3, 8), torch.bfloat16)
    tables = [make(()), make((5, 1, 8), x.dtype), make((2, 1, 3, 16))[..., ::2], make((3, 1)).expand(x.shape)]
    for cos, sin in itertools.product(tables, tables):
        check(x, cos, sin, mode)


@pytest.mark.parametrize(
    "table", [(64,), (48, 64), (32, 1, 64), (16, 32, 1, 64), (16, 1, 48, 64), (16, 1, 1, 64)], ids=str
)
def test_the_usual_layouts_allocate_only_the_result(table):
    x, cos = make((16, 32, 48, 64), torch.bfloat16), make(table)
    assert cases.peak_bytes(lambda: rotary_mul(x, cos, cos.expand(x.shape))) == x.nbytes


@each_mode
def test_a_nan_reaches_only_its_pair(mode):
    x, cos = make((3, 6)), make((6,))
    x[1, 0], x[2, 5] = torch.nan, torch.inf
    check(x, cos, cos, mode)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("cos", "sin"), [((1, 5, 1, 6), (1, 5, 1, 6)), ((3, 6), (2, 1, 1, 1)), ((6,), ())])
@each_mode
def test_gradients_under_broadcasting(dtype, cos, sin, mode):
    pair = [functools.partial(function, mode=mode) for function in (rotary_mul, in_torch)]
    cases.assert_same_gradients(*pair, [make((2, 5, 3, 6), dtype), make(cos, dtype), make(sin)])


@each_mode
def test_second_derivatives(mode):
    pair = [functools.partial(function, mode=mode) for function in (rotary_mul, in_torch)]
    cases.assert_same_second_derivatives(*pair, [make((3, 4)), make((4,)), make((4,))])


@pytest.mark.parametrize(
    ("shape", "table", "dtype", "mode", "message"),
    [
        ((2, 3), (3,), torch.float32, "half", "'x' must have a last dimension of even size"),
        ((2, 4), (2,), torch.float32, "half", r"'cos' must broadcast to x's shape, \[2, 4\], but got \[2\]"),
        ((1, 4), (2, 4), torch.float32, "half", "'cos' must broadcast"),
        ((4,), (1, 4), torch.float32, "half", "'cos' must broadcast"),
        ((4,), (4,), torch.float16, "half", "'cos' must have x's dtype"),
        ((4,), (4,), torch.float32, "quarter", "'mode' must be one of 'half', 'interleave'"),
    ],
)
def test_wrong_arguments(shape, table, dtype, mode, message):
    with pytest.raises(RuntimeError, match=f"ascendc_rotary_mul: argument {message}"):
        rotary_mul(make(shape), make(table, dtype), make(shape), mode)
