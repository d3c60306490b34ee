"""The rules about graphs: freed tensors, stale reads, work outside a capture, and graphed callables."""

import copy

import pytest
import torch

import ascendc
import ascendc_ops  # noqa: F401
from checker.fault_cases import here, launch, reported, site, ten_rows
from support import capture

pytestmark = [pytest.mark.torch_internals, pytest.mark.usefixtures("checked"), pytest.mark.only_on("host")]

add = torch.ops.ascendc_ops.ascendc_add


@pytest.fixture
def x():
    return torch.ones(80, device="npu")


@pytest.mark.parametrize("is_capture_checked", [True, False])
@pytest.mark.parametrize(
    ("function", "names"), [(add, ["argument 'b'", "ascendc_ops::ascendc_add"]), (torch.add, ["'other' of aten::add"])]
)
def test_a_replaced_weight(x, function, names, is_capture_checked):
    layer = torch.nn.Module()
    layer.weight = torch.ones_like(x)
    with ascendc.check(is_capture_checked):
        graph, y = capture(lambda: function(x, layer.weight))
    layer.weight.copy_(x * 2)
    graph.replay()
    assert y.unique().tolist() == [3]
    layer.weight = x * 3
    newcomers = [torch.zeros_like(x) for _ in range(8)]
    with reported("freed-tensor", here(1), *names, "freed or replaced", "copy_"):
        graph.replay()
    assert not torch.stack(newcomers).any()


def test_a_parameter_whose_data_is_assigned(x):
    layer = torch.nn.Linear(80, 2).npu().requires_grad_(False)
    graph, _ = capture(lambda: layer(x))
    layer.weight.data = torch.ones_like(layer.weight)
    with reported("freed-tensor", here(1), f"captured at {here(-2)}"):
        graph.replay()


def test_a_refused_replay_changes_nothing(x):
    steps = [torch.ones_like(x)]
    graph, _ = capture(lambda: x.mul_(2).add_(steps[0]))
    steps.clear()
    with reported("freed-tensor", here(1)):
        graph.replay()
    assert x.unique().tolist() == [1]


def test_a_host_copy_outlives_its_source(x):
    sources = [torch.full((80,), 2.0).pin_memory()]
    graph, _ = capture(lambda: x.copy_(sources[0], non_blocking=True))
    graph.replay()
    assert x.unique().tolist() == [2]
    sources.clear()
    with reported("freed-tensor", here(1), "pinned host tensor", "keep it alive"):
        graph.replay()


@pytest.fixture(params=[add, torch.add], ids=["kernel", "aten"])
def sharing(request, x):
    """Two graphs and their results. The first graph's temporary lies where the second has its result."""
    function = request.param
    first, first_result = capture(lambda: function(function(x, x), x))
    second, second_result = capture(lambda: x * 5, pool=first.pool())
    second.replay()
    return first, first_result, second, second_result


READS = {
    "sum": lambda y: y.sum(),
    "cpu": lambda y: y.cpu(),
    "item": lambda y: y[3].item(),
    "tolist": lambda y: y.tolist(),
    "print": lambda y: str(y),
    "clone": lambda y: y.clone(),
    "deepcopy": lambda y: copy.deepcopy(y),
    "cast": lambda y: y.half(),
    "cat": lambda y: torch.cat([y, y]),
    "matmul": lambda y: y @ y,
    "in place": lambda y: y.add_(1),
    "scan in place": lambda y: y.cumsum_(0),
    "scatter": lambda y: y.index_fill_(0, y.new_zeros(1, dtype=torch.int64), 1),
    "equal": lambda y: torch.equal(y, y),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_read_after_a_replay_overwrote_the_tensor(sharing, read):
    first, _, second, y = sharing
    first.replay()
    with reported("stale-read", f"{__file__}:{read.__code__.co_firstlineno}", "share a memory pool", "Clone it"):
        read(y)
    second.replay()
    read(y)


def test_a_kernel_reads_a_stale_tensor(sharing):
    first, _, _, y = sharing
    first.replay()
    with reported("stale-read", site("last_tile_in", "DataCopy"), "argument 'x'", "block 0"):
        launch("last_tile_in", False, x=y)


def test_a_replay_reads_a_stale_tensor(sharing):
    first, _, second, y = sharing
    consumer, total = capture(lambda: y.sum())
    first.replay()
    with reported("stale-read", here(-2), "'self' of aten::sum"):
        consumer.replay()
    second.replay()
    consumer.replay()
    assert total.item() == 400


@pytest.mark.parametrize(
    "write", [lambda y: y.fill_(1), lambda y: y.copy_(torch.ones(80)), lambda y: launch("idle", False, y=y)]
)
def test_writing_makes_a_stale_tensor_good_again(sharing, write):
    first, _, _, y = sharing
    first.replay()
    write(y)
    assert y.sum().item() == 80


def test_graphs_that_share_a_pool_and_replay_one_at_a_time_are_quiet(sharing):
    first, first_result, second, second_result = sharing
    for _ in range(2):
        second.replay()
        kept = second_result.clone()
        first.replay()
        assert (first_result.unique().tolist(), kept.unique().tolist()) == ([3], [5])


def weak_reference(tensor):
    storage = torch._C._construct_storage_from_data_pointer(tensor.data_ptr(), tensor.device, tensor.nbytes)
    return tensor.new_empty(0).set_(storage, 0, tensor.shape, tensor.stride())


def test_weak_references_into_a_pool_are_quiet(x):
    pool = torch.npu.graph_pool_handle()
    graphs = [capture(lambda n=n: weak_reference(add(x * n, x)), pool=pool) for n in (1, 2, 3)]
    consumer, total = capture(lambda: graphs[0][1].sum())
    for n, (graph, y) in reversed(list(enumerate(graphs, 1))):
        graph.replay()
        assert y.cpu().unique().tolist() == add(y, x - 1).unique().tolist() == [n + 1]
    consumer.replay()
    assert total.item() == 160


@pytest.mark.parametrize(("function", "name"), [(add, "ascendc_add"), (torch.add, "aten::add")])
def test_work_on_a_stream_outside_the_capture(x, function, name):
    side = torch.npu.Stream()

    def work(joins):
        origin = torch.npu.current_stream()
        if joins:
            side.wait_stream(origin)
        with torch.npu.stream(side):
            y = function(x, x)
        origin.wait_stream(side)
        return y

    with reported("outside-capture", here(-4), name, "missing from every replay", "wait_stream"):
        capture(lambda: work(joins=False))
    graph, y = capture(lambda: work(joins=True))
    graph.replay()
    assert y.unique().tolist() == [2]


def test_a_relaxed_capture_allows_work_outside_it(x):
    def work():
        with torch.npu.stream(torch.npu.default_stream()):
            return x + x

    assert capture(work, capture_error_mode="relaxed")[1].unique().tolist() == [2]


@pytest.fixture(scope="module")
def compiled():
    yield torch.compile(lambda x: add(x, x) + 1, backend="npugraph_ex", fullgraph=True)
    torch._dynamo.reset()


def test_a_compiled_result_is_read_after_a_later_call(compiled, x):
    earlier = compiled(x)
    kept = earlier.clone()
    compiled(x * 2)
    with reported("overwritten-result", here(1), f"later call at {here(-1)}", "Clone it"):
        earlier.sum()
    assert earlier.unique().tolist() == kept.unique().tolist() == [3], "it is intact, and is reported only once"


def test_the_ordinary_loops_over_a_compiled_function_are_quiet(compiled, x):
    for step in range(3):
        y = compiled(x * step)
        assert y.unique().tolist() == [2 * step + 1]
    for _ in range(3):
        x = compiled(x)
    assert x.unique().tolist() == [15]


def test_tensors_that_a_card_would_treat_differently_in_a_graphed_call(x):
    sample, total = x.clone(), x.clone()
    step = torch.npu.make_graphed_callables(lambda total: total.add_(1) * 2, (sample,))
    earlier = step(total)
    with reported("graphed-call", here(1), "only the sample would have changed", "Pass the sample itself"):
        total.sum()
    with reported("graphed-call", here(1), "was the sample", "with a clone"):
        sample.sum()
    step(sample)
    sample.sum()
    with reported("overwritten-result", here(1), f"later call at {here(-2)}"):
        earlier.sum()


def test_graphed_calls_that_a_card_would_get_wrong(x):
    graphed, x = torch.npu.make_graphed_callables, x.clone().requires_grad_()
    with reported("graphed-call", here(1), "not on a card", "Save those tensors"):
        graphed(torch.nn.BatchNorm1d(8).npu(), (ten_rows(),))
    with reported("graphed-call", here(1), "no gradient", "Pass it as an argument"):
        graphed(lambda y: x * y, (x.clone(),))
    sine, cosine = graphed((torch.sin, torch.cos), ((x.clone(),), (x.clone(),)))
    with reported("graphed-call", here(1), "autocast"), torch.autocast("npu"):
        sine(x)
    for loss, words in [
        (lambda: sine(x).sum() + sine(x).sum(), "one backward pass after each call"),
        (lambda: sine(cosine(x)).sum(), "another order"),
    ]:
        with pytest.raises(ascendc.CheckWarning, match=words):
            loss().backward()


def test_training_through_graphed_callables_is_quiet():
    layers = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh()).npu() for _ in range(2)]
    eager = torch.nn.Sequential(*copy.deepcopy(layers))
    samples = ((ten_rows().clone(),), (ten_rows().clone().requires_grad_(),))
    graphed = torch.nn.Sequential(*torch.npu.make_graphed_callables(tuple(layers), samples))
    batches = torch.randn(3, 10, 8).npu()
    for model in (eager, graphed):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in batches:
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            assert loss.item() > 0
    torch.testing.assert_close(list(graphed.parameters()), list(eager.parameters()))


def test_a_comment_silences_a_rule_for_its_line_of_a_script(sharing):
    first, _, _, y = sharing
    first.replay()
    assert y.sum().item() == 160  # ascendc: ignore[stale-read]
    with reported("stale-read", here(1)):
        y.sum()  # ascendc: ignore[freed-tensor]


def test_a_replay_that_writes_a_part_leaves_the_rest_stale(sharing):
    first, _, _, y = sharing
    partial, _ = capture(lambda: y[:1].zero_())
    first.replay()
    partial.replay()
    assert y[0].item() == 0
    with reported("stale-read", here(1)):
        y.sum()


def test_accumulating_gradients_through_npugraph_ex_is_quiet(x):
    weight = torch.ones_like(x, requires_grad=True)
    loss = torch.compile(lambda: (weight * x).square().sum(), backend="npugraph_ex")
    for _ in range(3):
        loss().backward()
    assert weight.grad.unique().tolist() == [6]
