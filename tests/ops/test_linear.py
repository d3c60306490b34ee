import itertools

import pytest
import torch
from torch.nn import functional as F

import ascendc
from ops import cases
from ops.cases import FLOATS, SPECIAL_VALUES, exact, make

linear = torch.ops.ascendc_ops.ascendc_linear

ACTIVATIONS = ["none", "relu", "gelu", "silu"]
# The shapes of x and of the weight's rows: empty in each way, vectors, odd, and around the edges of a panel.
SHAPES = [
    ((0, 5), (3,)),
    ((2, 5), (0,)),
    ((20, 0), (300,)),
    ((7,), (3,)),
    ((7,), ()),
    ((2, 3, 7), ()),
    ((2, 3, 5, 33), (17,)),
    ((128, 16), (256,)),
    ((129, 300), (257,)),
    ((300, 1), (700,)),
]


def in_torch(x, weight, bias=None, activation="none"):
    sums = F.linear(x, weight) + (0 if bias is None else bias)
    return getattr(F, activation, torch.positive)(sums)


def inputs(shape, rows, dtype):
    limit = max(shape[-1], 1) ** -0.5
    return make(shape, dtype), make((*rows, shape[-1]), dtype, -limit, limit), make(rows, dtype)


def assert_matches(tensors, activation="none"):
    found, wanted = linear(*tensors, activation=activation), in_torch(*map(exact, tensors), activation=activation)
    cases.assert_rounds_to(found, wanted, tensors[0].dtype)


@pytest.mark.usefixtures("_every_tiling")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_matches_float64(dtype):
    for (shape, rows), activation in zip(SHAPES, itertools.cycle(ACTIVATIONS)):
        tensors = inputs(shape, rows, dtype)
        assert_matches(tensors, activation)
        assert_matches(tensors[:2])


@pytest.mark.parametrize(("shape", "rows"), [((3, 65_536), (2,)), ((2, 70_001), (3,)), ((2, 3), (65_537,))])
def test_pitches_past_16_bits(shape, rows):
    assert_matches(inputs(shape, rows, torch.float32))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.slow
def test_a_layer_with_enough_of_the_largest_panels_for_any_platform(dtype):
    assert_matches(inputs((1100, 200), (2000,), dtype))


@pytest.mark.parametrize("layout", cases.LAYOUTS)
def test_layouts(layout):
    assert_matches([layout(tensor) for tensor in inputs((5, 33), (19,), torch.float32)], "gelu")


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_special_values_are_as_in_torch(activation):
    x, one = torch.tensor(SPECIAL_VALUES)[:, None], torch.ones(1, 1)
    wanted = in_torch(x.double(), one.double(), activation=activation)
    cases.assert_rounds_to(linear(x.npu(), one.npu(), None, activation), wanted, torch.float32)


def test_the_sums_are_not_rounded_before_the_bias():
    x = torch.full((1, 2), 256.0, dtype=torch.half, device="npu")
    assert linear(x, x * 0.75, torch.tensor([-60_000.0]).to(x)).item() == 38_304


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_bits_do_not_depend_on_the_number_of_blocks(dtype):
    tensors, results = inputs((300, 700), (600,), dtype), []
    for blocks in (1, 3, 48):
        with ascendc.testing.override_platform(blocks=blocks):
            results.append(linear(*tensors))
    assert all(torch.equal(result, results[0]) for result in results)


def test_the_workspace_is_bounded():
    def beyond_the_result(rows):
        x, weight = make((rows, 1)), make((1, 1))
        with ascendc.testing.override_platform(blocks=8448):
            return cases.peak_bytes(lambda: linear(x, weight)) - 4 * rows

    assert beyond_the_result(1 << 17) == beyond_the_result(1 << 18)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_gradients(dtype, activation):
    for shape, rows in [((2, 3, 17), (5,)), ((7,), ()), ((3, 0), (2,))]:
        cases.assert_same_gradients(
            lambda *tensors: linear(*tensors, activation),
            lambda *tensors: in_torch(*tensors, activation),
            inputs(shape, rows, dtype),
        )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_second_derivatives(activation):
    cases.assert_same_second_derivatives(
        lambda *tensors: linear(*tensors, activation),
        lambda *tensors: in_torch(*tensors, activation),
        inputs((3, 6), (4,), torch.float32),
    )


def test_bad_arguments():
    x, weight, bias = inputs((2, 4), (3,), torch.float32)
    for arguments, message in [
        ((x[0, 0], weight), "'x' must have a last dimension"),
        ((x, weight.T), r"'weight' must have the shape \[n, 4\] or \[4\], but got \[4, 3\]"),
        ((x, weight[None]), "'weight' must have the shape"),
        ((x, weight.half()), "'weight' must have x's dtype"),
        ((x, weight, bias[:2]), r"'bias' must have the shape \[3\]"),
        ((x, weight, bias.half()), "'bias' must have x's dtype"),
        ((x, weight, bias, "tanh"), "'activation' must be one of 'none', 'relu', 'gelu', 'silu'"),
    ]:
        with pytest.raises(RuntimeError, match=f"ascendc_linear: argument {message}"):
            linear(*arguments)
