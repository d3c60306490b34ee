"""The built-in aclnn ops, through their C functions. Those that OpCommand names are in compat/test_bindings.py."""

import ctypes
from ctypes import byref, c_double, c_int64, c_uint64, c_void_p

import pytest
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import ascendc
from aclnn.c_api import Api
from ascendc.npu._builtin_ops.op import COMMAND
from ascendc.npu._builtin_ops.table import OPS
from support import capture

pytestmark = pytest.mark.torch_internals

X, Y = torch.linspace(-3, 3, 24).view(4, 6), torch.linspace(1, 2, 6)
IMAGE, INDEX = torch.arange(70.0).sin().view(1, 2, 5, 7), torch.tensor([3, 0, 3], dtype=torch.int32)
NEIGHBOURS, WEIGHTS = torch.arange(15).view(1, 5, 3).int() % 4, torch.linspace(0, 1, 15).view(1, 5, 3)
OUT = object()


def gradient(function, x, grad):
    return torch.autograd.functional.vjp(function, x, grad)[1]


def fast_gelu(x):
    return x / (1 + torch.exp(-1.702 * x))


# Each op's arguments and its result. A float stands for an aclScalar, and a list for an array or a tensor list.
CALLS = {
    "Add": ((X, Y, 2.0, OUT), X + 2 * Y),
    "Adds": ((X, 3.0, 2.0, OUT), X + 6),
    "Sub": ((X, Y, 2.0, OUT), X - 2 * Y),
    "Mul": ((X, Y, OUT), X * Y),
    "Muls": ((X, 3.0, OUT), X * 3),
    "Div": ((X, Y, OUT), X / Y),
    "Cast": ((X, 3, OUT), X.int()),
    "Cat": (([X, -X], -1, OUT), torch.cat([X, -X], 1)),
    "InplaceZero": ((OUT,), 0 * X),
    "InplaceFillScalar": ((OUT, 2.5), 0 * X + 2.5),
    "FastGelu": ((X, OUT), fast_gelu(X)),
    "FastGeluBackward": ((X.flip(0), X, OUT), gradient(fast_gelu, X, X.flip(0))),
    "IndexSelect": ((X, -2, INDEX, OUT), X[INDEX]),
    "IndexAddV2": ((X, 0, INDEX, X[:3], 2.0, 0, OUT), X + 2 * functional.one_hot(INDEX.long()).float().T @ X[:3]),
    "MaxPool2dWithMask": (
        (IMAGE, [3, 2], [2, 2], [1, 0], [1, 1], True, OUT, torch.zeros(8)),
        functional.max_pool2d(IMAGE, (3, 2), 2, (1, 0), ceil_mode=True),
    ),
    "ThreeInterpolateBackward": (
        (IMAGE[..., :1], NEIGHBOURS, WEIGHTS, 4, OUT),
        gradient(lambda x: (x[:, :, NEIGHBOURS[0]] * WEIGHTS).sum(3), torch.zeros(1, 2, 4), IMAGE[..., 0])[..., None],
    ),
}


@pytest.fixture(scope="module")
def api(project):
    api = Api(project.vendor_folder)
    api.library.aclCreateScalar.restype = api.library.aclCreateTensorList.restype = c_void_p
    return api


def converted(api, value, kept):
    """`kept` gets the tensors of a list."""
    if isinstance(value, float):
        return c_void_p(api.library.aclCreateScalar(byref(c_double(value)), 11))
    if not isinstance(value, list):
        return value.npu() if isinstance(value, torch.Tensor) else value
    if isinstance(value[0], int):
        return c_void_p(api.library.aclCreateIntArray((c_int64 * len(value))(*value), c_uint64(len(value))))
    kept += [tensor.npu() for tensor in value]
    return c_void_p(
        api.library.aclCreateTensorList((c_void_p * len(kept))(*map(api.tensor, kept)), c_uint64(len(kept)))
    )


def test_every_op_is_tried():
    assert set(CALLS) == {name for name in OPS if not name.startswith(COMMAND)}


@pytest.mark.parametrize("name", CALLS)
def test_an_op_eagerly_and_in_a_graph(api, name):
    (given, expected), kept = CALLS[name], []
    out = torch.full((*expected.shape, 2), 7, dtype=expected.dtype).npu()
    arguments = [out[..., 1] if value is OUT else converted(api, value, kept) for value in given]
    api.call(name, *arguments)
    torch.testing.assert_close(out[..., 1].cpu(), expected)
    out.fill_(7)
    graph, _ = capture(lambda: api.call(name, *arguments))
    assert out.eq(7).all()
    graph.replay()
    torch.testing.assert_close(out.cpu(), torch.stack([torch.full_like(expected, 7), expected], -1))


def test_an_op_goes_to_the_stream_that_it_is_given(api):
    x, other = X.npu(), torch.npu.Stream()

    def launch_from_another_stream():
        given = c_void_p(torch.npu.current_stream().npu_stream)
        with torch.npu.stream(other):
            executor = api.prepare("Mul", x, x, x)[2]
            assert api.library.aclnnMul(None, c_uint64(0), executor, given) == 0
            assert torch.npu.current_stream() == other

    graph, _ = capture(launch_from_another_stream)
    assert torch.equal(x.cpu(), X)
    graph.replay()
    assert torch.equal(x.cpu(), X * X)


def test_an_output_may_overlap_an_input(api):
    x = X.npu()
    api.call("Mul", x[:3], x[:3], x[1:])
    assert torch.equal(x[1:].cpu(), X[:3] ** 2)


def test_integers_take_an_alpha_of_one_point_zero_and_empty_tensors_pass(api):
    for x in (INDEX.npu(), INDEX[:0].npu()):
        expected = 2 * x
        api.call("Add", x, x, converted(api, 1.0, []), x)
        assert torch.equal(x, expected)


def test_only_the_low_half_of_an_integer_is_read(api):
    out = torch.empty(4, 3).npu()
    api.call("IndexSelect", X.npu(), ctypes.c_uint64(0xABCD_FFFF_FFFF), INDEX.npu(), out)
    assert torch.equal(out.cpu(), X[:, INDEX])


def test_bad_arguments_are_named(api):
    x = X.npu()
    for arguments, words in [
        ((x, None, x), "aclnnMul failed: 'y' takes a tensor, but got nothing"),
        ((x, X, x), "Argument 2 of aclnnMul does not lie in device memory"),
        ((x, c_void_p(12), x), "'y' takes a tensor, but got a value of another type"),
        ((x, x.t(), x), "aclnnMul failed: The size of tensor"),
        ((x, x, x[:2]), r"has the shape \[4, 6\], but 'out' has \[2, 6\]"),
        ((x, x, x.int()), "'out' cannot hold as torch.int32"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            api.call("Mul", *arguments)
    assert torch.equal(x.cpu(), X)


def test_modes_do_not_see_inside_an_op(api):
    class Refuse(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            raise AssertionError(function)

    x = X.npu()
    executor = api.prepare("Mul", x, x, x)[2]
    with Refuse(), torch.device("meta"):
        assert api.library.aclnnMul(None, c_uint64(0), executor, None) == 0
    assert torch.equal(x.cpu(), X * X)


@pytest.mark.slow
def test_dynamo_does_not_trace_an_op_at_a_graph_break(api):
    x, graphs = X.npu(), []
    executor = api.prepare("Mul", x, x, x)[2]
    launch, size = api.library.aclnnMul, c_uint64(0)

    @torch.compile(backend=lambda graph, _: graphs.append(graph.code) or graph)
    def square_and_negate(x):
        launch(None, size, executor, None)
        return -x

    assert torch.equal(square_and_negate(x).cpu(), -X * X)
    assert len(graphs) == 1


@pytest.mark.only_on("host")
def test_the_checker_sees_an_eager_op_read_what_a_replay_overwrote(api):
    with ascendc.check():
        x = X.npu()
        first, _ = capture(lambda: (x + 1).sum())
        _second, victim = capture(lambda: x * 2, pool=first.pool())
        _second.replay()
        first.replay()
        with pytest.raises(RuntimeError, match=r"aclnnMul.*stale-read|stale-read.*aclnnMul"):
            api.call("Mul", victim, x, torch.empty_like(x))
