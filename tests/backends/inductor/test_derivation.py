"""A wrong graph fails the accuracy check, so each case tests the kernels and their graphs against each other."""

import re

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import ascendc
from ascendc.backends._inductor.launcher import KernelLauncher
from backends.compiling import logged, randn

pytestmark = pytest.mark.slow


@pytest.fixture
def check_results(accuracy_reports, monkeypatch):
    """What `check_accuracy` has returned, which is None for a kernel with no graph."""
    returned, check = [], KernelLauncher.check_accuracy

    def record(*args, **kwargs):
        returned.append(check(*args, **kwargs))
        return returned[-1]

    monkeypatch.setattr(KernelLauncher, "check_accuracy", record)
    return returned


def reductions(x, w):
    return x.softmax(-1), x.var(1), x.argmax(1), *x.max(0), x.sum(), (x > 0).any(1)


def statistics_that_cross_kernels(x, w):
    normed, square = F.layer_norm(x, x.shape[-1:]), x.square().mean(-1, True)
    return (normed * square.rsqrt()) @ w + normed + square


def updates_in_place(x, w):
    x.add_(1)
    w[1:3].mul_(2)
    w[torch.arange(2, device="npu") * 3] = x[:2]
    y = x.sin()
    y[:, 1:3] = 0
    return y * w[0]


def concatenations(x, w):
    return torch.cat([x.sin(), x @ w, x], 1).exp().sum(1), F.pad(x.flip(0), (1, 2)) @ torch.cat([w, w[:3]]).t().t()


def lookups(x, w):
    rows = x.argmin(1)
    return w.index_add(0, rows, x), F.embedding(rows, w) / x.shape[0], F.cross_entropy(x, rows)


def scalars_on_the_host(x, w, scale=torch.tensor(2.0)):  # noqa: B008
    return (x * scale).cpu(), (x * scale).mean(1) / scale


@pytest.mark.parametrize(
    ("function", "dynamic"),
    [
        (reductions, False),
        pytest.param(statistics_that_cross_kernels, True, marks=pytest.mark.torch_internals),
        pytest.param(updates_in_place, False, marks=pytest.mark.torch_internals),
        (concatenations, True),
        (lookups, True),
        (scalars_on_the_host, False),
    ],
)
def test_every_kernel_has_a_graph_that_gives_its_results(function, dynamic, check_results, monkeypatch):
    inputs, fast = (randn(5, 24), randn(24, 24)), torch.compile(function, dynamic=dynamic, fullgraph=True)

    def outcome(function):
        own = [tensor.clone() for tensor in inputs]
        return function(*own), own

    assert_close(outcome(fast), outcome(function), rtol=1e-4, atol=1e-4)
    assert set(check_results) == {True}
    monkeypatch.setattr(ascendc.config, "force_fallback_kernel_id", "all")
    assert_close(outcome(fast), outcome(function), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("dtype", "dropout"), [(torch.float32, 0.0), (torch.bfloat16, 0.1)], ids=str)
def test_a_transformer_block_passes_the_check_forward_or_backward(dtype, dropout, check_results, accuracy_reports):
    block = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout, "gelu", batch_first=True).to("npu", dtype)
    result = torch.compile(block, fullgraph=True)(randn(4, 32, 64, dtype=dtype))
    forward = len(check_results)
    result.backward(torch.randn_like(result))
    assert 0 < forward < len(check_results)
    assert set(check_results) == {True}
    assert accuracy_reports() == []


def test_a_compiled_optimizer_is_checked(check_results):
    parameters = [torch.nn.Parameter(randn(*shape)) for shape in [(8, 8), (8,)]]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    with logged("ascendc.accuracy") as messages:
        torch.compile(torch.optim.Adam(parameters).step)()
    assert messages == []
    assert set(check_results) == {True}


def test_what_is_fused_with_dropout_is_logged_as_skipped(check_results):
    with logged("ascendc.accuracy") as messages:
        torch.compile(lambda x: F.dropout(x.tan(), 0.1))(randn(5, 8))
    assert "because of random numbers. Set torch._inductor.config.fallback_random" in messages[0]
    with logged("ascendc.accuracy") as messages, torch._inductor.config.patch(fallback_random=True):
        torch.compile(lambda x: F.dropout(x.tan(), 0.1))(randn(5, 8))
    assert messages == []


@pytest.mark.torch_internals
def test_output_code_shows_each_kernels_own_ops(dumps, monkeypatch):
    monkeypatch.setattr(ascendc.config, "dump_fx_graph", True)
    torch.compile(lambda x, y, w: ((x + y) @ w).relu().sum(1))(randn(4, 8), randn(8), randn(8, 6))
    (code,) = (path.read_text() for path in dumps.parent.rglob("output_code.py"))
    first, second = re.findall(r"^# SchedulerNodes: .*?(?=^\w+ = async_compile)", code, re.DOTALL | re.MULTILINE)
    assert first == (
        "# SchedulerNodes: [SchedulerNode(name='op0')]\n"
        "# Graph Module str:\n# GraphModule()\n#\n"
        "# def forward(self, arg0_1, arg1_1):\n"
        "#     expand = torch.ops.aten.expand.default(arg1_1, [4, 8]);  arg1_1 = None\n"
        "#     add = torch.ops.aten.add.Tensor(arg0_1, expand);  arg0_1 = expand = None\n"
        "#     return (add,)\n#\n"
        "#  inputs: [FakeTensor(..., device='npu:0', size=(4, 8), strides=(8, 1)), "
        "FakeTensor(..., device='npu:0', size=(8,), strides=(1,))]\n"
        "#  outputs: [FakeTensor(..., device='npu:0', size=(4, 8), strides=(8, 1))]\n"
    )
    assert re.findall(r"aten\.(\w+)", second) == ["relu", "sum"]
    assert [sorted(file.suffix for file in folder.iterdir()) for folder in dumps.iterdir()] == [[".pth", ".py"]] * 2
