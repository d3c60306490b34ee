"""The npugraph_ex backend gives eager's results, and captures what it can."""

import copy

import pytest
import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint

import ascendc_ops  # noqa: F401
from backends.compiling import captures, compiled, randn
from support import capture

pytestmark = pytest.mark.torch_internals


def test_one_compilation_and_one_graph_per_shape():
    function = compiled(lambda x: torch.ops.ascendc_ops.ascendc_add(x, x).sin() * x.shape[0])
    for rows in (3, 5, 3, 5, 3):
        x = randn(rows, 8)
        assert torch.equal(function(x), (x + x).sin() * rows)
    assert (counters["stats"]["unique_graphs"], captures()) == (1, 2)


def test_inputs_are_copied_in_and_results_stay_valid():
    function, inputs = compiled(lambda x: x * 2), [randn(size) for size in (4, 4, 6, 4)]
    originals = [x.clone() for x in inputs]
    results = [function(x) for x in inputs]
    torch.testing.assert_close((inputs, results), (originals, [x * 2 for x in originals]))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_mutated_input_is_written_once_per_call(mode):
    function = compiled(lambda counter, x: counter.add_(1) * x)
    with mode():
        first, second, x = torch.zeros(3, device="npu"), torch.zeros(6, device="npu")[3:], randn(3)
        for counter, expected in [(first, 1), (first, 2), (second, 1), (first, 3)]:
            assert torch.equal(function(counter, x), expected * x)
            assert counter.tolist() == [expected] * 3
    assert second.tolist() == [1] * 3


def test_a_mutating_custom_op_on_views_of_one_tensor():
    def work(x, table):
        return torch.ops.ascendc_ops.ascendc_trig(x, table[0], table[1]) + table[1]

    function = compiled(work)
    for _ in range(2):
        x, table = randn(9)[4:], randn(3, 5)[1:]
        torch.testing.assert_close((function(x, table), table), (x.tan() + x.cos(), torch.stack([x.sin(), x.cos()])))


@torch.no_grad()
def test_weights_are_seen_whether_updated_or_replaced():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).npu().eval(), randn(3, 4)
    function = compiled(model)
    function(x)
    model[0].weight.mul_(2)
    model[1].running_mean.add_(1)
    torch.testing.assert_close(function(x), model(x))
    assert captures() == 1
    model[0].weight = nn.Parameter(randn(4, 4))
    model[1].running_var.data = torch.full((4,), 9.0, device="npu")
    torch.testing.assert_close(function(x), model(x))


def test_python_numbers_are_never_stale():
    function, x = compiled(lambda x, n, scale: x * n + x * scale), randn(4)
    for n, scale in [(2, 0.5), (3, 0.5), (3, 0.25), (2, 0.5), (3, 4.0)]:
        torch.testing.assert_close(function(x, n, scale), x * n + x * scale)


def test_a_cpu_scalar_tensor_is_never_stale():
    function, x = compiled(lambda x, scale: x * scale), randn(4)
    for scale in (2.0, 3.0):
        torch.testing.assert_close(function(x, torch.tensor(scale)), x * scale)


@pytest.mark.parametrize(
    "layout", [lambda x: x.t(), lambda x: x[1:, ::2], lambda x: x[2].expand(3, 6), lambda x: x[:0], lambda x: x[1, 1]]
)
def test_strided_inputs(layout):
    function = compiled(lambda x: (x.reshape(-1) + 1, x.flip(()) * 2))
    for _ in range(2):
        x = layout(randn(4, 6))
        torch.testing.assert_close(function(x), (x.reshape(-1) + 1, x * 2))


@pytest.mark.parametrize("dynamic", [True, False])
def test_outputs_alias_what_they_do_in_eager(dynamic):
    def work(x):
        y = x + 1
        return x[1:], y, y[1:].view(torch.int32), y[::2], x.shape[0]

    function = compiled(work, dynamic=dynamic)
    for _ in range(2):
        x = randn(6)
        outputs = function(x)
        torch.testing.assert_close(outputs, work(x))
        assert (outputs[0].data_ptr(), outputs[2].data_ptr()) == (x[1:].data_ptr(), outputs[1][1:].data_ptr())


def test_random_ops_follow_the_eager_sequence():
    function, x = compiled(lambda x: x + torch.rand_like(x)), randn(4)
    function(x)
    torch.manual_seed(1)
    found = [function(x), function(x)]
    torch.manual_seed(1)
    torch.testing.assert_close(found, [x + torch.rand_like(x), x + torch.rand_like(x)])


@pytest.mark.parametrize("trains", [False, True])
def test_a_random_op_draws_once_even_if_its_result_is_unused(trains):
    def work(x):
        torch.rand_like(x), nn.functional.dropout(x), torch.bernoulli(torch.rand(3, device="npu"))
        return x * torch.rand(4, device="npu") + torch.rand(4, device="npu")

    x, outcomes = randn(4).requires_grad_(trains), []
    for function in (work, compiled(work)):
        torch.manual_seed(1)
        y = function(x)
        outcomes.append([y, torch.autograd.grad(y.sum(), x) if trains else (), torch.rand(4, device="npu")])
    torch.testing.assert_close(*outcomes)


def test_gradients_when_forward_runs_twice_before_backward():
    model, inputs = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 1)).npu(), [randn(3, 4), randn(3, 4)]
    eager = copy.deepcopy(model)
    for function in (compiled(model), eager):
        sum(function(x).sum() for x in inputs).backward()
    torch.testing.assert_close(*([weight.grad for weight in owner.parameters()] for owner in (model, eager)))


@pytest.mark.slow
def test_compiled_autograd():
    layer, x = nn.Linear(4, 4).npu(), randn(3, 4)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="npugraph_ex")):
        layer(x).sum().backward()
    torch.testing.assert_close(layer.weight.grad, x.sum(0).expand(4, 4))


def test_autocast():
    def work(x):
        with torch.autocast("npu", torch.bfloat16):
            return x @ x.t()

    x = randn(3, 2)
    torch.testing.assert_close(compiled(work)(x), work(x))


@pytest.mark.parametrize("dynamic", [True, False])
def test_views_of_a_mutated_input_that_moves_within_its_storage(dynamic):
    function = compiled(lambda x, kv: torch.ops.ascendc_ops.ascendc_trig(x, kv[0], kv[1]), dynamic=dynamic)
    angles, cache = randn(3, 4), torch.zeros(3, 2, 4, device="npu")
    for layer in range(3):
        function(angles[layer].clone(), cache[layer])
    torch.testing.assert_close(cache, torch.stack([angles.sin(), angles.cos()], 1))


def test_a_capture_never_uses_a_stream_that_users_can_hold():
    streams = []

    @torch.library.custom_op("backend_tests::note_stream", mutates_args=())
    def note_stream(x: torch.Tensor) -> torch.Tensor:
        streams.append(torch.npu.current_stream())
        return x.clone()

    note_stream.register_fake(torch.empty_like)
    compiled(note_stream)(randn(3))
    assert streams[0] not in {torch.npu.default_stream(), *(torch.npu.Stream() for _ in range(64))}


def test_inside_another_capture():
    function, x = compiled(lambda x: x * 2), randn(4)
    function(x)
    graph, y = capture(lambda: function(x))
    x.fill_(3)
    graph.replay()
    assert y.tolist() == [6] * 4


def test_cpu_graphs_simply_run():
    assert compiled(lambda x: x + 1)(torch.ones(2)).tolist() == [2, 2]
    assert captures() == 0


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.cpu() + 1, "on the host"),
        (lambda x: x[x > 0], "depends on values"),
        (lambda x: (torch.ops.aten._print("hello"), x + 1)[1], "side effects"),
        (lambda x: x + torch.tensor(x.shape[0], device="npu"), "blocking copy"),
    ],
)
def test_what_cannot_be_captured_runs_with_a_warning(function, reason):
    fast = compiled(function)
    with pytest.warns(UserWarning, match=reason):
        fast(randn(4))
    x = randn(4)
    torch.testing.assert_close(fast(x), function(x))


def test_the_number_of_graphs_is_bounded():
    function = compiled(lambda x: x.sum())
    with pytest.warns(UserWarning, match="capture_limit"):
        totals = [function(torch.ones(size, device="npu")).item() for size in range(2, 70)]
    assert (totals, captures()) == (list(range(2, 70)), 64)


def test_a_graph_break_is_named_and_the_pieces_are_captured():
    def work(x):
        y = x + 1
        return y * 2 if y.sum() > 0 else y * 3

    function = compiled(work, fullgraph=False)
    with pytest.warns(UserWarning, match=r"graph break at .*test_npugraph_ex\.py"):
        function(randn(4))
    for value in (5.0, -5.0, 7.0):
        x = torch.full((4,), value, device="npu")
        assert torch.equal(function(x), work(x))
    assert captures() == 3


@pytest.mark.parametrize("backend", ["npugraph_ex", "npugraphs", "npu"])
def test_each_name_captures_forward_and_backward(backend):
    model = nn.Sequential(nn.Linear(4, 5), nn.Dropout(), nn.GELU(), nn.Linear(5, 1)).npu()
    eager, x = copy.deepcopy(model), randn(3, 4)
    for function, owner in ((compiled(model, backend=backend), model), (eager, eager)):
        torch.manual_seed(0)
        optimizer = torch.optim.SGD(owner.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            function(x).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(model.state_dict(), eager.state_dict())
    assert captures() == 2


def test_a_checkpoint_with_dropout():
    def work(x):
        return checkpoint(lambda y: nn.functional.dropout(y) * y, x, use_reentrant=False)

    x = randn(64).requires_grad_()
    with pytest.warns(UserWarning, match="without capturing"):
        (gradient,) = torch.autograd.grad((y := compiled(work)(x)).sum(), x)
    torch.testing.assert_close(gradient, 2 * y / x)


def test_a_compiled_function_in_a_graph_that_can_be_updated():
    function, x = compiled(lambda x: nn.functional.gelu(x)), randn(4)
    graph, y = capture(lambda: function(x), auto_dispatch_capture=True)
    graph.replay()
    torch.testing.assert_close(y, nn.functional.gelu(x))
    assert "ascendc_gelu" in str(graph.explain())


def test_streams_and_scopes_are_traced():
    side, scope = torch.npu.Stream(), torch.npu.npugraph_ex.scope

    def work(x):
        ready, own = torch.npu.Event(), torch.npu.Stream()
        ready.record()
        with torch.npu.stream(side), scope.limit_core_num(4, 8), scope.deterministic(1):
            ready.wait(side)
            y = x + 1
            y.record_stream(own)
        torch.npu.current_stream().wait_stream(side)
        return y * 2

    function = compiled(work)
    for x in (randn(3), randn(3)):
        assert torch.equal(function(x), (x + 1) * 2)
    assert (captures(), torch.npu.current_stream()) == (1, torch.npu.default_stream())


@pytest.mark.filterwarnings("ignore:npugraph_ex captures this function in pieces")
def test_a_graph_break_inside_a_stream_leaves_the_stream_as_it_was():
    def work(x):
        with torch.npu.stream(torch.npu.Stream()):
            y = x + 1
            torch._dynamo.graph_break()
            return y * 2

    x = torch.ones(1, device="npu")
    torch.npu.synchronize()
    result = compiled(work, fullgraph=False)(x)
    torch.npu.synchronize()
    assert result.item() == 4
    assert torch.npu.current_stream() == torch.npu.default_stream()


def test_compile_fx_serves_another_backend():
    from torch._dynamo.backends.common import aot_autograd

    compile_fx = torch.npu.npugraph_ex.compile_fx
    function = compiled(lambda x: x.sin() * x, backend=aot_autograd(fw_compiler=compile_fx, bw_compiler=compile_fx))
    for _ in range(2):
        x = randn(4).requires_grad_()
        function(x).sum().backward()
        torch.testing.assert_close(x.grad, x.sin() + x * x.cos())
    assert captures() == 2
    with pytest.raises(ValueError, match="AOTAutograd"):
        compile_fx(module := torch.fx.symbolic_trace(lambda x: x + 1))
    torch.testing.assert_close(torch.compile(module, backend="npugraph_ex")(x), x + 1)
