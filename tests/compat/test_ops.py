"""The shipped ops under torch_npu's names."""

import importlib
import sys

import pytest
import torch
import torch.nn.functional as F

import ascendc
from support import ASCENDC, capture, run_python

pytestmark = pytest.mark.torch_internals


@pytest.fixture
def torch_npu(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    ascendc.compat.enable()
    return importlib.import_module("torch_npu")


def rms_norm(x, gamma, epsilon=1e-6):
    rstd = (x.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return x * rstd * gamma, rstd


def swiglu(x, dim=-1):
    gate, up = x.chunk(2, dim)
    return F.silu(gate) * up


def rotary_mul(x, r1, r2, rotary_mode="half"):
    if rotary_mode == "half":
        return x * r1 + torch.cat([-x[..., 4:], x[..., :4]], -1) * r2
    return x * r1 + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * r2


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


X, TABLE = (2, 4, 6, 8), (1, 4, 1, 8)
CALLS = [
    ("npu_rms_norm", rms_norm, [X, (8,)], {}),
    ("npu_rms_norm", rms_norm, [X, (8,)], {"epsilon": 0.5}),
    (
        "npu_add_rms_norm",
        lambda a, b, *rest, **keywords: (*rms_norm(a + b, *rest, **keywords), a + b),
        [X, X, (8,)],
        {"epsilon": 1},
    ),
    *(("npu_swiglu", swiglu, [X], keywords) for keywords in ({}, {"dim": 0}, {"dim": -3}, {"dim": 3})),
    ("npu_rotary_mul", rotary_mul, [X, TABLE, TABLE], {}),
    ("npu_rotary_mul", rotary_mul, [X, TABLE, TABLE], {"rotary_mode": "interleave"}),
    ("npu_fast_gelu", fast_gelu, [X], {}),
    ("fast_gelu", fast_gelu, [X], {}),
    ("npu_gelu", F.gelu, [X], {}),
    ("npu_gelu", F.gelu, [X], {"approximate": "tanh"}),
]


def leaves(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize(("name", "reference", "shapes", "keywords"), CALLS, ids=[call[0] for call in CALLS])
def test_values_gradients_meta_and_replay(torch_npu, name, reference, shapes, keywords):
    op = getattr(torch_npu, name)
    assert op is getattr(torch.ops.npu, name)
    inputs = [torch.randn(shape, device="npu", requires_grad=True) for shape in shapes]
    found, wanted = leaves(op(*inputs, **keywords)), leaves(reference(*inputs, **keywords))
    torch.testing.assert_close(found, wanted)
    seeds = [torch.randn_like(output) for output in found]
    torch.testing.assert_close(torch.autograd.grad(found, inputs, seeds), torch.autograd.grad(wanted, inputs, seeds))

    on_meta = leaves(op(*(x.to("meta") for x in inputs), **keywords))
    assert [(y.shape, y.dtype, y.is_meta) for y in on_meta] == [(y.shape, y.dtype, True) for y in wanted]

    with torch.inference_mode():
        graph, result = capture(lambda: op(*inputs, **keywords))
        inputs[0].normal_()
        graph.replay()
        torch.testing.assert_close(result, reference(*inputs, **keywords))


def test_a_rotation_matrix(torch_npu):
    x, cos, sin = (torch.randn(shape, device="npu", requires_grad=True) for shape in (X, TABLE, TABLE))
    rotate = rotary_mul(torch.eye(8, device="npu"), 0, 1, "interleave")
    found, wanted = torch_npu.npu_rotary_mul(x, cos, sin, rotate=rotate), rotary_mul(x, cos, sin, "interleave")
    torch.testing.assert_close(
        (found, torch.autograd.grad(found.sum(), x)), (wanted, torch.autograd.grad(wanted.sum(), x))
    )


def test_wrong_arguments(torch_npu):
    x = torch.ones(3, 4, device="npu")
    with pytest.raises(RuntimeError, match=r"size of dim 0 must be even, but the shape is \[3, 4\]"):
        torch_npu.npu_swiglu(x, 0)
    with pytest.raises(IndexError, match="dim 2 is out of range"):
        torch_npu.npu_swiglu(x, 2)
    with pytest.raises(RuntimeError, match="'rotate' must be square"):
        torch_npu.npu_rotary_mul(x, x, x, rotate=x)
    with pytest.raises(RuntimeError, match="must be 'none' or 'tanh'"):
        torch_npu.npu_gelu(x, approximate="sigmoid")


@pytest.mark.slow
def test_each_op_loads_alone_at_its_first_use_wherever_that_is():
    code = """
        import sys, torch, torch_npu
        assert not {"ascendc.library", "torch._dynamo"} & sys.modules.keys()

        def registered():
            names = ("add", "add_rms_norm", "gelu", "rms_norm", "rotary_mul", "swiglu")
            return [name for name in names if hasattr(torch.ops.ascendc_ops, f"ascendc_{name}")]

        x = torch.zeros(4, 6, 8, device="npu")
        graph = torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            y = torch_npu.npu_fast_gelu(x)
        x.normal_()
        graph.replay()
        torch.testing.assert_close(y, x * torch.sigmoid(1.702 * x))
        assert registered() == ["gelu"]

        def block(x, weight):
            y, _, total = torch_npu.npu_add_rms_norm(x, torch_npu.npu_gelu(x), weight)
            y = torch.ops.npu.npu_rotary_mul(torch_npu.npu_rms_norm(y, weight)[0], weight, weight)
            return torch_npu.npu_swiglu(y + total, 1)

        compiled = torch.compile(block, backend="npugraph_ex", fullgraph=True, dynamic=True)

        def compare(length):
            inputs = [torch.randn(shape, device="npu", requires_grad=True) for shape in [(3, length, 8), (8,)]]
            found, wanted = compiled(*inputs), block(*inputs)
            torch.testing.assert_close(found, wanted)
            torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (found, wanted)))

        compare(6)
        assert registered() == ["add_rms_norm", "gelu", "rms_norm", "rotary_mul", "swiglu"]

        gelu = torch.ops.ascendc_ops.ascendc_gelu.default
        import ascendc_ops
        assert "add" in registered() and torch.ops.ascendc_ops.ascendc_gelu.default is gelu
        with torch.compiler.set_stance("fail_on_recompile"):
            compare(10)
        """
    run_python(code, launcher=[*ASCENDC, "run"])
