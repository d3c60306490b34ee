"""`auto_dispatch_capture`, its handlers and `NPUGraph.update`."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascendc
import ascendc_ops  # noqa: F401
from ascendc.npu import _handlers
from support import REPOSITORY, capture, code_blocks

pytestmark = [pytest.mark.torch_internals, pytest.mark.only_on("host")]

npu, aten = torch.npu, torch.ops.aten
rms_norm = torch.ops.ascendc_ops.ascendc_rms_norm

checked_and_unchecked = pytest.mark.usefixtures("with_and_without_the_checker")


@ascendc.op("updates::prefix_sums", dtypes=torch.float32)
def prefix_sums(x: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    if min(lengths) < 0:
        raise ValueError("a negative length")
    return x.new_empty(len(lengths))


@prefix_sums.launch
def _(y, x, lengths):
    for row, length in enumerate(lengths):
        y[row] = x[:length].sum()


@pytest.fixture(autouse=True)
def _handler_for_prefix_sums(monkeypatch):
    monkeypatch.setattr(_handlers, "_handlers", {})
    handle("prefix_sums", ("arg", 1, "lengths"))


@pytest.fixture
def x():
    return torch.ones(8, device="npu")


def handle(name, *specs, **methods):
    members = {"UPDATE_SPECS": {name: specs}, **{key: classmethod(method) for key, method in methods.items()}}
    npu.register_npu_graph_handler([name])(type("Handler", (npu.NpuGraphOpHandler,), members))


def specs_of(op):
    return _handlers.update_specs(op, _handlers.handler_of(op))


def auto_capture(function):
    return capture(function, auto_dispatch_capture=True)


def step(graph, *updates):
    graph.update(cpu_update_input=list(updates))
    graph.replay()


def test_the_manuals_examples():
    examples = code_blocks(REPOSITORY / "docs" / "graph-updates.md", "python")
    assert all("assert" in example for example in examples)
    exec("\n".join(examples), {})


@checked_and_unchecked
def test_one_dict_for_all_or_one_for_each(x):
    graph, y = auto_capture(lambda: prefix_sums(x * 2, [1, 2]) * 100 + prefix_sums(x, [3, 4]))
    step(graph, {})
    assert y.tolist() == [203, 404]
    step(graph, {"lengths": [4, 3]})
    assert y.tolist() == [804, 603]
    step(graph, {"lengths": [1, 1]}, {})
    assert y.tolist() == [204, 203]


@checked_and_unchecked
def test_a_kernel_with_two_results_and_an_argument_left_at_its_default(x):
    handle("ascendc_ops::ascendc_rms_norm", ("kwarg", "eps", "eps"))
    graph, (y, rstd) = auto_capture(lambda: rms_norm(x * 1, x))
    for eps, expected in ((3.0, 0.5), (15.0, 0.25)):
        step(graph, {"eps": eps})
        assert (y[0].item(), rstd.item()) == pytest.approx((expected, expected))


@checked_and_unchecked
def test_a_mutating_op_runs_once_per_replay_and_copies_nothing(x):
    handle("add_.Tensor", ("kwarg", "alpha", "alpha"))
    graph, y = auto_capture(lambda: x.add_(1))
    step(graph, {"alpha": 10})
    assert (y is x, x[0].item(), "copy_" in graph.explain()) == (True, 11, False)


def test_each_replay_needs_an_update(x):
    graph, _ = auto_capture(lambda: prefix_sums(x, [1]))
    for _ in range(2):
        with pytest.raises(ascendc.GraphError, match=r"NPUGraph\.update does both"):
            graph.replay()
        step(graph, {})


@checked_and_unchecked
def test_a_handler_can_choose_the_out_form_and_convert_values(x):
    def prepare_capture(cls, func, args, kwargs):
        return aten.add.out, args, {**kwargs, "out": torch.empty_like(args[0])}

    def update_args(cls, record, update_input):
        record.kwargs["alpha"] = len(update_input["word"])

    methods = {"postprocess_result": lambda cls, result, kwargs: kwargs["out"].neg()}
    handle("aten::add.Tensor", prepare_capture=prepare_capture, update_args=update_args, **methods)
    graph, y = auto_capture(lambda: x + x)
    step(graph, {"word": "four"})
    assert y.tolist() == [-5] * 8


@pytest.mark.parametrize(
    ("updates", "error", "message"),
    [
        ([{"lengths": [2]}, {"lengths": [-1]}], ValueError, "a negative length"),
        ([{"lengths": [2]}, {"lengths": [1, 2]}], ascendc.GraphError, r"returns .* \(2,\) .* captured for .* \(1,\)"),
        ([{}] * 3, ascendc.GraphError, "has 3 dicts, but the capture wrapped 2 ops"),
        ({"lengths": [2]}, TypeError, "a list of dicts"),
    ],
)
def test_a_failed_update_changes_nothing(x, updates, error, message):
    graph, y = auto_capture(lambda: prefix_sums(x, [1]) + prefix_sums(x, [1]))
    graph.update([{"lengths": [3]}])
    with pytest.raises(error, match=message):
        graph.update(updates)
    graph.replay()
    assert y.item() == 6
    step(graph, {})
    assert y.item() == 6


def _sets_only_positions(cls, record, update_input):
    record.args[1] = update_input["other"]


@pytest.mark.parametrize(
    ("specs", "methods", "expected"),
    [
        ([], {}, 1 + 2 * 10),
        ([("arg", 1, "other")], {}, 1 + 5 * 10),
        ([("arg", 2, "unused")], {}, 1 + 2 * 10),
        ([], {"update_args": _sets_only_positions}, 1 + 5 * 10),
        ([], {"get_update_specs": lambda cls, name: {"add.Tensor": [("arg", 1, "other")]}[name]}, 1 + 5 * 10),
        ([("arg", 1, "other")], {"should_handle": lambda cls, func, args, kwargs: args[1] != 2}, 1 + 2 * 3),
    ],
)
def test_an_update_sets_the_calls_keywords_and_then_what_the_handler_says(x, specs, methods, expected):
    handle("add.Tensor", *specs, **methods)
    graph, y = auto_capture(lambda: torch.add(x, 2, alpha=3))
    step(graph, {"other": 5, "alpha": 10, "unused": 100})
    assert y[0].item() == expected


def test_update_needs_the_flag(x):
    graph, _ = auto_capture(list)
    graph.reset()
    for plain_graph in (graph, capture(lambda: prefix_sums(x, [1]))[0]):
        with pytest.raises(ascendc.GraphError, match="auto_dispatch_capture=True"):
            plain_graph.update([{}])


def test_the_capture_goes_on_after_a_wrapped_op_raises(x):
    def work():
        with pytest.raises(ValueError, match="negative"):
            prefix_sums(x, [-1])
        return prefix_sums(x, [1])

    graph, y = auto_capture(work)
    for length in (2, 3):
        step(graph, {"lengths": [length]})
        assert y.item() == length


def test_later_changes_to_the_arguments_are_not_seen(x):
    lengths = [2]
    graph, y = auto_capture(lambda: prefix_sums(x, [1]))
    graph.update([{"lengths": lengths}])
    lengths[0] = 5
    x.unsqueeze_(0)
    y.unsqueeze_(0)
    step(graph, {})
    assert y.item() == 2


def test_the_modes_of_capture_and_update_may_differ(x):
    handle("addmm", ("kwarg", "beta", "beta"))
    weight = torch.full((1, 1), 1.001, device="npu", requires_grad=True)
    for mode in (torch.inference_mode, torch.enable_grad):
        with mode():
            graph, y = auto_capture(lambda: torch.addmm(weight, weight, weight))
        with torch.autocast("npu"):
            step(graph, {"beta": 0})
        assert y.item() == pytest.approx(1.001**2)


def test_ops_on_the_host_are_not_wrapped(x):
    handle("mul", ("arg", 1, "factor"))
    graph, y = auto_capture(lambda: x * (torch.tensor(2.0) * 3))
    with pytest.raises(ascendc.GraphError, match="wrapped 1 ops"):
        graph.update([{}, {}])
    step(graph, {})
    assert y[0].item() == 6


def test_an_op_is_found_inside_a_traced_mutation(x):
    handle("ascendc_trig", ("arg", 0, "x"))
    sine, cosine, zeros = (torch.zeros_like(x) for _ in range(3))
    trig = torch.ops.ascendc_ops.ascendc_trig.default
    graph, (_, _, new_cosine) = auto_capture(
        lambda: torch.ops.higher_order.auto_functionalized(trig, x=x, out_sin=sine, out_cos=cosine)
    )
    step(graph, {"x": zeros})
    assert new_cosine.tolist() == [1] * 8


def test_threads_update_their_own_graphs_at_once(x):
    def steps(graph, y):
        return [step(graph, {"lengths": [length]}) or y.item() for length in list(range(1, 9)) * 3]

    graphs, results = zip(*(auto_capture(lambda: prefix_sums(x, [1])) for _ in range(2)), strict=True)
    assert graphs[0].graph_dispatch_mode.update_stream is graphs[1].graph_dispatch_mode.update_stream
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(steps, graphs, results)) == [list(range(1, 9)) * 3] * 2


def test_the_most_specific_name_wins_and_specs_follow_the_schema():
    assert _handlers.handler_of(aten.add.Tensor) is None
    for name in ("add", "add.Tensor", "aten::add", "aten::add.Tensor"):
        handle(name, ("kwarg", "other", name), ("kwarg", "alpha", "alpha"), ("arg", 2, "past"), ("arg", 9, "past"))
        assert specs_of(aten.add.Tensor) == [("arg", 1, name), ("kwarg", "alpha", "alpha")]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: npu.register_npu_graph_handler(aten.add.Tensor), TypeError, "Name an op with a string"),
        (lambda: npu.register_npu_graph_handler("add")(dict), TypeError, "must be a subclass"),
        (lambda: handle("add", ("arg", "other", "key")), TypeError, "('arg', position, key)"),
        (
            lambda: (handle("add", ("kwarg", "beta", "key")), specs_of(aten.add.Tensor)),
            ValueError,
            "no such",
        ),
    ],
)
def test_a_wrong_handler(misuse, error, message):
    with pytest.raises(error, match=re.escape(message)):
        misuse()
