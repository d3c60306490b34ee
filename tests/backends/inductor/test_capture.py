import re

import pytest
import torch
from torch.testing import assert_close

import ascendc
from backends.compiling import captures, randn
from support import ENGINE, capture

pytestmark = pytest.mark.torch_internals


def layer(x, weight, scale):
    return (x.sin() * scale + 1) @ weight


def test_a_capture_holds_the_fused_kernel():
    fast, x, weight, scale = torch.compile(layer, dynamic=True), randn(4, 8), randn(8, 6), torch.tensor(2.0)
    fast(x, weight, scale)
    graph, result = capture(lambda: fast(x, weight, scale))
    kernel, product = re.findall(r"^\d+: (\S+)", graph.explain(), re.MULTILINE)
    assert "fused_add_mul_sin" in kernel
    assert product.startswith("aten::mm")
    x.normal_()
    scale.fill_(9)  # A scalar on the host is frozen, as it is for an eager op.
    with ascendc.check(ascendc.engines.current().name == "host"):
        graph.replay()
    assert_close(result, layer(x, weight, 2.0))


def test_a_bias_is_added_where_the_backing_device_adds_it():
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh()).npu().requires_grad_(False), randn(4, 8)
    (fast := torch.compile(model))(x)
    graph, result = capture(lambda: fast(x))
    assert ("aten::addmm" in graph.explain()) == (ENGINE == "host")
    graph.replay()
    assert_close(result, model(x))


@pytest.mark.only_on("host")
@torch._inductor.config.patch(fx_graph_cache=False)
def test_a_function_with_constants_compiles_inside_a_capture():
    def function(x):
        return torch.where(x > 0, x, 0.0) + torch.ones(3, device="npu")

    x = randn(3)
    graph, result = capture(lambda: torch.compile(function)(x))
    x.normal_()
    graph.replay()
    assert_close(result, function(x))


def test_each_replay_draws_a_new_mask():
    fast, x = torch.compile(lambda x: torch.dropout(x, 0.5, True)), torch.ones(256, device="npu")
    fast(x)
    graph, result = capture(lambda: fast(x))
    graph.replay()
    first = result.clone()
    graph.replay()
    assert not torch.equal(result, first)
    assert set(result.tolist()) == {0, 2}


@pytest.mark.only_on("host")
def test_a_kernels_own_error_comes_out_of_a_replay():
    fast, x, index = torch.compile(lambda x, index: x[index] + 1), randn(4), torch.tensor([1, 2], device="npu")
    graph, result = capture(lambda: fast(x, index))
    index[0] = 7
    with pytest.raises(RuntimeError, match=r"cpp_fused_add_index_0.*index out of bounds"):
        graph.replay()
    index[0] = 3
    graph.replay()
    assert_close(result, x[index] + 1)


def test_reduce_overhead_replays_a_training_step():
    model = torch.nn.Sequential(torch.nn.Linear(8, 8, bias=False), torch.nn.Tanh()).npu()
    fast, weight = torch.compile(model, mode="reduce-overhead"), model[0].weight
    steps = [(x := randn(4, 8), fast(x)) for _ in range(4)]  # Results outlive later calls.
    for x, result in steps:
        assert_close(result, model(x))
        assert_close(torch.autograd.grad(result.sum(), weight), torch.autograd.grad(model(x).sum(), weight))
    assert captures() == 2


def test_reduce_overhead_writes_to_and_returns_views_of_the_callers_tensors():
    def function(total, x):
        total += x[0]
        return x[1:].t()

    fast, total, expected = torch.compile(function, mode="reduce-overhead"), randn(4).zero_(), 0
    for x in randn(4, 3, 4):
        view = fast(total, x)
        assert view.data_ptr() == x[1].data_ptr()
        assert_close(total, expected := expected + x[0])
    assert captures() == 1
