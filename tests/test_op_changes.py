"""An op that is declared again, as when a notebook cell runs again, is never replayed as it was."""

import functools

import pytest
import torch

import ascendc

pytestmark = [pytest.mark.torch_internals, pytest.mark.filterwarnings("error:npugraph_ex", "error:cache_compile")]


def declare(factor, copies=1, name="scale"):
    @ascendc.op(f"notebook::{name}", dtypes=(torch.float32,))
    def scale(x: torch.Tensor) -> torch.Tensor:
        return x.new_empty(copies, *x.shape)

    scale.launch(lambda y, x: y.copy_(x * factor))
    return scale


def mean_of_scaled(x):
    scaled = torch.ops.notebook.scale(x)
    return scaled.sum(0) / len(scaled)


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(None, id="cache_compile"),
        pytest.param(functools.partial(torch.compile, backend="npugraph_ex"), id="npugraph_ex"),
        pytest.param(functools.partial(torch.compile, mode="reduce-overhead"), id="inductor", marks=pytest.mark.slow),
    ],
)
def test_a_compiled_function_runs_the_new_op(wrap, tmp_path):
    declare(2)
    x = torch.ones(1, device="npu")
    fast = ascendc.cache_compile(mean_of_scaled, cache_dir=tmp_path) if wrap is None else wrap(mean_of_scaled)
    assert [fast(x).item() for _ in range(2)] == [2, 2]
    op = declare(5)
    assert [fast(x).item() for _ in range(2)] == [5, 5]
    op.launch(lambda y, x: y.copy_(x * 6))
    assert [fast(x).item() for _ in range(2)] == [6, 6]
    declare(7, copies=2)
    assert [fast(x).item() for _ in range(2)] == [7, 7]


def test_a_graphed_callable_runs_the_new_op():
    declare(2)
    x = torch.ones(1, device="npu")
    graphed = torch.npu.make_graphed_callables(mean_of_scaled, (x,))
    assert graphed(x).item() == 2
    declare(5)
    with pytest.warns(UserWarning, match="notebook::scale was declared again"):
        assert graphed(x).item() == 5


def test_a_graph_asks_to_be_captured_again_and_others_replay():
    first, other = declare(2), declare(3, name="other")
    x, graph, other_graph = torch.ones(1, device="npu"), torch.npu.NPUGraph(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        first(x)
    with torch.npu.graph(other_graph):
        tripled = other(x)
    declare(4)
    declare(5)
    with pytest.raises(ascendc.GraphError, match=r"notebook::scale was declared again.*reset\(\) and capture again"):
        graph.replay()
    graph.reset()
    with torch.npu.graph(graph):
        scaled = first(x)
    graph.replay()
    other_graph.replay()
    assert (scaled.item(), tripled.item()) == (5, 3)


@pytest.mark.parametrize("backend", ["npugraph_ex", pytest.param("inductor", marks=pytest.mark.slow)])
def test_a_compiled_function_uses_new_shapes_and_a_new_backward_pass(backend):
    fast = torch.compile(lambda x: torch.ops.notebook.scale(x).sum(), backend=backend)
    for copies in (2, 3):
        op = declare(2, copies)
        for slope in (3, 4):
            op.register_autograd(lambda ctx, gradient, slope=slope: gradient[0] * slope)
            x = torch.ones(1, device="npu", requires_grad=True)
            total = fast(x)
            assert (total.item(), torch.autograd.grad(total, x)[0].item()) == (2 * copies, slope)
