"""A graphed callable gives the original's results, gradients and side effects, or raises."""

import argparse
import collections
import copy
import dataclasses
import io
import random
import types
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import ascendc

pytestmark = [pytest.mark.torch_internals, pytest.mark.filterwarnings("error:.*ungraphed")]

graphed = torch.npu.make_graphed_callables


def randn(*shape, grad=False):
    return torch.randn(*shape, device="npu", requires_grad=grad)


def test_a_chain_of_callables_with_nested_arguments():
    def head(pair, table):
        return {"sum": (pair[0] * pair[1] + table["bias"]).sum(), "best": pair[0].argmax()}

    layer = nn.Linear(4, 4).npu()
    eager_layer = copy.deepcopy(layer)
    samples = ((randn(2, 4, grad=True),), ((randn(2, 4, grad=True), randn(2, 4)), {"bias": randn(4)}))
    fast_layer, fast_head = graphed((layer, head), samples)
    assert fast_layer is layer
    for _ in range(2):
        x, scale, bias = randn(2, 4, grad=True), randn(2, 4), randn(4)
        results = []
        for first, second in ((layer, fast_head), (eager_layer, head)):
            out = second((first(x), scale), {"bias": bias})
            results.append([out, torch.autograd.grad(out["sum"], [x, *first.parameters()])])
        torch.testing.assert_close(*results, rtol=0, atol=0)


def test_gradients_accumulate_over_calls():
    layer = nn.Linear(3, 1, bias=False).npu()
    graphed(layer, (randn(3),))
    first, second = randn(3), randn(3)
    for x in (first, second):
        layer(x).backward()
    torch.testing.assert_close(layer.weight.grad[0], first + second)


def test_the_samples_may_come_back_in_another_order():
    a, b = randn(3), randn(3)
    expected = b - a
    assert torch.equal(graphed(torch.sub, (a, b))(b, a), expected)


def test_another_training_mode_runs_ungraphed():
    dropout, ones = graphed(nn.Dropout(0.5), (randn(100),)), torch.ones(100, device="npu")
    assert dropout(ones).min().item() == 0
    assert torch.equal(dropout.eval()(ones), ones)


def test_unused_inputs():
    samples = (randn(2, grad=True), randn(2, grad=True))
    with pytest.raises(RuntimeError, match="not have been used"):
        graphed(lambda a, b: a * 2, samples)
    a, b = randn(2, grad=True), randn(2, grad=True)
    graphed(lambda a, b: a * 2, samples, allow_unused_input=True)(a, b).sum().backward()
    assert (a.grad.tolist(), b.grad) == ([2, 2], None)


def test_refusals():
    hooked, with_buffer = nn.Linear(2, 2).npu(), nn.Linear(2, 2).npu()
    hooked.register_forward_hook(lambda *_: None)
    with_buffer.register_buffer("learned", randn(1, grad=True))
    for function, samples, message in [
        (hooked, (randn(2),), "hooks"),
        (with_buffer, (randn(2),), "buffer"),
        (torch.add, (randn(2), 1), "only Tensors"),
        (torch.neg, (torch.ones(2),), "on the npu"),
        (torch.neg, randn(2), "tuple"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            graphed(function, samples)
    with torch.autocast("npu"), pytest.raises(RuntimeError, match="cache_enabled=False"):
        graphed(torch.neg, (randn(2),))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f(randn(1)), r"match its sample.*\(2,\).*\(1,\)"),
        (lambda f: f(randn(2).half()), "float16"),
        (lambda f: f(randn(2, grad=True)), "requires grad but its sample did not"),
        (lambda f: f(input=randn(2)), "by position"),
    ],
)
def test_arguments_must_match_the_samples(call, message):
    with pytest.raises(ascendc.GraphError, match=message):
        call(graphed(torch.neg, (randn(2),)))


def test_dictionaries_are_matched_by_key_and_samples_may_repeat():
    x, one = randn(1), torch.ones(1, device="npu")
    subtract = graphed(lambda table: table["a"] - table["b"], ({"a": x, "b": x},))
    assert subtract({"b": one, "a": 3 * one}).item() == 2
    with pytest.raises(ascendc.GraphError, match="nested as its samples"):
        subtract([one, one])


def test_other_weights_are_never_ignored():
    layer = graphed(nn.Linear(2, 2, bias=False).npu(), (randn(2),))
    reference = copy.deepcopy(layer)
    nn.init.zeros_(reference.weight)
    assert reference(randn(2)).tolist() == [0, 0]
    layer.load_state_dict(reference.state_dict(), assign=True)
    with pytest.raises(ascendc.GraphError, match="replaced"):
        layer(randn(2))


def network():
    norm = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4))  # It updates its buffers, and uses them.
    return nn.Sequential(nn.Linear(4, 4, bias=False), nn.BatchNorm1d(4), nn.Dropout(0.3), norm, nn.Tanh()).npu()


def plain_network():
    return nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.3), nn.Linear(4, 4), nn.Tanh()).npu()


def two_calls_before_backward(model, a, b):
    (total := model(a) + model(b) * 2).sum().backward()
    return total


def its_own_result_as_argument(model, a, b):
    model(model(model(a))).sum().backward()


def a_call_without_grad_in_between(model, a, b):
    y = model(a)
    with torch.no_grad():
        z = model(b)
    with torch.inference_mode():
        w = model(b)
    y.sum().backward()
    return z, z.requires_grad, w


def a_retained_graph(model, a, b):
    y = model(a)
    y.sum().backward(retain_graph=True)
    y.square().sum().backward()


def a_gradient_penalty(model, a, b):
    y = model(model(a))
    (slope,) = torch.autograd.grad(y.square().sum(), a, create_graph=True)
    (slope.square().sum() + y.sum()).backward()


def second_derivatives_of_the_weights(model, a, b):
    slopes = torch.autograd.grad(model(model(a)).square().sum(), list(model.parameters()), create_graph=True)
    sum(slope.square().sum() for slope in slopes).backward()


def one_layer_in_eval(model, a, b):
    for is_training in (False, True):
        model[2].train(is_training)
        model(a).sum().backward()


def another_dropout_rate(model, a, b):
    model[2].p = 0.0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*ungraphed while Dropout.p")
        return model(a)


def a_layer_is_frozen(model, a, b):
    model[0].requires_grad_(False)
    model(a).sum().backward()
    model.requires_grad_(False)
    return model(b.detach()).requires_grad


def under_autocast(model, a, b):
    with torch.autocast("npu", torch.bfloat16):
        y = model(a)
    y.sum().backward()
    return y


def hooks_on_a_layer(model, a, b):
    with model[0].register_forward_hook(lambda module, args, y: y * 0.5):
        first = model(a)
    with nn.modules.module.register_module_forward_hook(lambda module, args, y: y + 1):
        return first, model(b)


def inside_a_capture(model, a, b):
    graph = torch.npu.NPUGraph()
    with torch.no_grad(), torch.npu.graph(graph):
        y = model(a)
    graph.replay()
    return y.clone()


def under_a_dispatch_mode(model, a, b):
    with FlopCounterMode(display=False) as counter:
        model(a)
    return counter.get_total_flops()


@pytest.mark.parametrize(
    "use",
    [
        two_calls_before_backward,
        its_own_result_as_argument,
        a_call_without_grad_in_between,
        a_retained_graph,
        a_gradient_penalty,
        second_derivatives_of_the_weights,
        one_layer_in_eval,
        another_dropout_rate,
        a_layer_is_frozen,
        under_autocast,
        hooks_on_a_layer,
        inside_a_capture,
        pytest.param(under_a_dispatch_mode, marks=pytest.mark.slow),
    ],
)
def test_a_module_does_what_it_would_ungraphed(use):
    outcomes = []
    for wrap in (lambda model, samples: model, graphed):
        torch.manual_seed(0)
        model, (sample, a, b) = network(), (randn(6, 4, grad=True) for _ in range(3))
        model[0].weight.register_hook(lambda gradient: gradient if gradient is None else gradient * 2)
        result = use(wrap(model, (sample,)), a, b)
        gradients = [tensor.grad for tensor in (sample, a, b, *model.parameters())]
        outcomes.append([result, gradients, model.state_dict(), sample, torch.rand(1, device="npu")])
    torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)


def test_ordinary_calls_run_no_python():
    calls, model, x = [], network(), randn(6, 4)

    def both(x):
        calls.append(None)
        return (y := model(x)), y.exp()

    fast = graphed(both, (x,))
    calls.clear()
    for _ in range(2):
        kept = fast(x)
        fast(x)[0].sum().backward()
        for weight in model.parameters():
            weight.detach().sub_(weight.grad)
        with torch.no_grad():
            fast(x)
    assert (calls, kept[0].requires_grad) == ([], True)


@pytest.mark.only_on("cuda")
def test_an_earlier_result_must_be_deleted_first():
    model, x = nn.Linear(2, 2).npu(), randn(1, 2)
    earlier, expected = model(x), model(x).detach()
    with pytest.raises(ascendc.GraphError, match="Delete that result"):
        graphed(model, (x,))
    del earlier
    torch.testing.assert_close(graphed(model, (x,))(x), expected)


@pytest.mark.only_on("host")
def test_a_module_is_graphed_once_per_shape_while_an_earlier_result_lives():
    model, batches = nn.Linear(2, 2).npu(), [randn(1, 2), randn(3, 2, grad=True)]
    expected = [model(x) for x in batches]
    for x in batches:
        graphed(model, (x,))
    found = [model(x) for x in batches]
    gradients = [torch.autograd.grad(torch.cat(each).sum(), [model.weight, batches[1]]) for each in (found, expected)]
    torch.testing.assert_close((found, gradients[0]), (expected, gradients[1]))


def test_a_step_count_in_python_goes_on_counting():
    class Ramp(nn.Module):
        def __init__(self):
            super().__init__()
            self.steps = 0

        def forward(self, x):
            self.steps += 1
            return x * 2 if self.steps > 12 else x + 1

    model, reference, x = Ramp(), Ramp(), randn(3)
    with pytest.warns(UserWarning, match="each call changes and reads Ramp.steps"):
        graphed(model, (x,))
    torch.testing.assert_close([model(x) for _ in range(15)], [reference(x) for _ in range(15)])


def test_results_and_samples_are_kept():
    sample, a, b = (torch.full((3,), value, device="npu") for value in (9.0, 1.0, 5.0))
    double = graphed(lambda x: x * 2, (sample,))
    assert ((double(a) + double(b)).tolist(), sample.tolist()) == ([12] * 3, [9] * 3)


def test_mutations_reach_the_callers_tensors_and_the_warm_up_is_undone():
    counter, total, x = torch.zeros(1, device="npu"), torch.zeros(2, device="npu"), torch.ones(2, device="npu")
    step = graphed(lambda total, x: (total.add_(x * counter.add_(1)), x * 2), (total, total))
    assert (counter.item(), total.tolist()) == (0, [0, 0])
    for _ in range(2):
        assert step(total, x)[0] is total
    assert (counter.item(), total.tolist()) == (2, [3, 3])
    assert step(x, x)[1].tolist() == [8, 8]  # The second argument sees the write to the first.


def test_a_kernel_outside_an_op_may_write_to_an_argument(load_source):
    source = """
        #include "kernel_operator.h"
        extern "C" __global__ __aicore__ void accumulate(GM_ADDR total, GM_ADDR x) {
          *(__gm__ float*)total += *(__gm__ float*)x;
        }
    """
    kernel, (total, count, x) = load_source(source).accumulate[1], (torch.zeros(8, device="npu") for _ in range(3))
    one = torch.ones(8, device="npu")
    step = graphed(lambda total, x: (kernel(total, x), kernel(count, one)), (total, x))  # Zeros change nothing.
    step(total, one * 3)
    assert (total[0].item(), count[0].item()) == (3, 1)


def test_a_result_may_be_changed_in_place():
    x = randn(3, grad=True)
    graphed(torch.tanh, (x,))(x).mul_(3).sum().backward()
    torch.testing.assert_close(x.grad, 3 * (1 - x.detach().tanh() ** 2))


def test_results_share_memory_as_in_eager():
    def views(x):
        y = x * 2
        return y, y[1], y.detach(), x.t()

    outcomes = []
    for function in (views, graphed(views, (randn(2, 2, grad=True),))):
        leaf = torch.ones(2, 2, device="npu", requires_grad=True)
        whole, row, detached, transposed = function(x := leaf * 1)
        row.mul_(5)
        transposed[0].add_(1)
        whole.sum().backward()
        outcomes.append([whole, detached, detached.requires_grad, x, leaf.grad])
    torch.testing.assert_close(*outcomes)


def test_a_result_that_the_loss_does_not_use_adds_nothing():
    weight, x = randn(2, grad=True), torch.zeros(2, device="npu", requires_grad=True)
    graphed(lambda x: (x * 2, x.sqrt(), x * weight), (x,))(x)[0].sum().backward()
    assert (x.grad.tolist(), weight.grad) == ([2, 2], None)


def test_what_a_function_closes_over_is_followed():
    layer, x, scale = nn.Linear(2, 2).npu().requires_grad_(False), randn(2), randn(2, grad=True)
    settings = types.SimpleNamespace(shift=1.0)

    def function(x):
        return layer(x) * scale + settings.shift

    def agree():
        wanted = [tensor for tensor in (scale, layer.weight) if tensor.requires_grad]
        results = [call(x) for call in (fast, function)]
        torch.testing.assert_close(*([y, torch.autograd.grad(y.sum(), wanted)] for y in results))

    fast = graphed(function, (x,))
    agree()
    layer.requires_grad_(True)
    agree()
    layer.requires_grad_(False)
    settings.shift = 2.0
    with pytest.warns(UserWarning, match="ungraphed while the item 'shift'"):
        agree()
    settings.shift, scale = 1.0, randn(2, grad=True)
    agree()


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0


def test_settings_are_followed_wherever_they_are_kept():
    class Defaults:
        scale = 1.0

    class Layer(nn.Module):
        scale = 1.0

        def forward(self, x):
            return self.shift(x) * self.scale

        def shift(self, x):
            return x + table["shift"]

    class Registry(dict):
        def get(self, key):
            return self[key]

    layer, instance, slotted, settings = Layer(), Defaults(), Slotted(), types.ModuleType("settings")
    parsed, array, flags, table, registry = argparse.Namespace(scale=1), np.ones(1), set(), {"shift": 1}, Registry(a=1)
    settings.scale, recent, chain = 1.0, collections.deque([1]), nn.Sequential(nn.Tanh())
    cases = [
        (layer.forward, lambda: setattr(Layer, "scale", 2.0)),
        (layer.forward, lambda: setattr(layer, "scale", 3.0)),
        (layer.forward, lambda: table.update(shift=2)),
        (lambda x: x * Defaults.scale, lambda: setattr(Defaults, "scale", 2.0)),
        (lambda x: x * instance.scale, lambda: setattr(instance, "scale", 3.0)),
        (lambda x: x * slotted.scale, lambda: setattr(slotted, "scale", 2.0)),
        (lambda x: x * settings.scale, lambda: setattr(settings, "scale", 2.0)),
        (lambda x: x * parsed.scale, lambda: setattr(parsed, "scale", 2)),
        (lambda x: x * float(array[0]), lambda: array.fill(2)),
        (lambda x: x * ("on" in flags), lambda: flags.add("on")),
        (lambda x: x * table.get("scale", 1), lambda: table.update(scale=2)),
        (lambda x: x * recent[-1], lambda: recent.append(2)),
        (chain.forward, lambda: setattr(chain[0], "forward", torch.sin)),
        (lambda x: x * registry.get("a"), lambda: registry.update(a=2)),
    ]
    for function, change in cases:
        fast, x = graphed(function, (randn(3),)), randn(3)
        Defaults.unread = table[object()] = object()  # These would warn if they counted.
        assert torch.equal(fast(x), function(x))
        change()
        with pytest.warns(UserWarning, match="runs ungraphed"):
            assert torch.equal(fast(x), function(x))


def test_function_modes_subclasses_and_batched_gradients_are_honoured():
    class Swapping(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return (torch.cos if func is torch.sin else func)(*args, **kwargs or {})

    class Swapped(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return super().__torch_function__(torch.cos if func is torch.sin else func, types, args, kwargs)

    fast, x = graphed(torch.sin, (randn(3, grad=True),)), randn(3)
    with Swapping():
        assert torch.equal(fast(x), x.cos())
    assert torch.equal(fast(x.as_subclass(Swapped)), x.cos())
    torch.testing.assert_close(torch.autograd.functional.jacobian(fast, x, vectorize=True), x.cos().diag())


def test_a_graphed_module_can_be_saved_whole():
    layer, file, x = graphed(nn.Linear(3, 3).npu(), (randn(3),)), io.BytesIO(), randn(3)
    torch.save(layer, file)
    loaded, expected = torch.load(io.BytesIO(file.getvalue()), weights_only=False), layer(x)
    nn.init.zeros_(layer.weight)
    assert torch.equal(loaded(x), expected)


def test_a_cpu_tensor_that_it_reads_may_change():
    factors, x = torch.tensor([2.0, 3.0]), torch.ones(1, device="npu")
    fast = graphed(lambda x: x * factors[1], (x,))
    factors[1] = 5
    assert fast(x).item() == 5


def test_the_remedies_for_refused_modules_work():
    layer, x = nn.Linear(2, 2).npu(), randn(2, 2)
    reference = copy.deepcopy(layer)
    with torch.autocast("npu", cache_enabled=False):
        graphed(layer, (x,))
    nn.init.ones_(reference.weight)
    layer.load_state_dict(reference.state_dict())
    outcomes = []
    for module in (layer, reference):
        module.register_forward_hook(lambda module, args, y: y * 2)
        with torch.autocast("npu"):
            y = module(x)
        outcomes.append([y, torch.autograd.grad(y.sum(), module.weight)])
    torch.testing.assert_close(*outcomes)


def test_the_grad_mode_of_the_call_counts():
    x = torch.ones(1, device="npu", requires_grad=True)

    def function(x):
        return x * (2 if torch.is_grad_enabled() else 3)

    for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
        with mode():
            fast = graphed(function, (x,))
        assert torch.autograd.grad(fast(x), x)[0].item() == 2
        with torch.no_grad():
            assert fast(x).item() == 3


def test_callables_that_were_graphed_together_run_in_any_order():
    pair, x = (plain_network().eval(), plain_network().eval()), randn(6, 4, grad=True)
    references = copy.deepcopy(pair)
    graphed(pair, ((x,), (x,)))
    for first, second in (pair, references):
        first(second(x)).sum().backward()
    torch.testing.assert_close(
        *([each.grad for each in nn.ModuleList(both).parameters()] for both in (pair, references))
    )


class KeepsItsLoss(nn.Linear):
    def forward(self, x):
        self.penalty = x.square().sum()
        return super().forward(x)


def with_a_hook():
    model = nn.Sequential(nn.Linear(2, 2).npu())
    model[0].register_forward_hook(lambda module, args, y: y * 2)
    return model


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (with_a_hook, "has a hook"),
        (lambda: KeepsItsLoss(2, 2).npu(), "keeps one of its tensors"),
        (lambda: nn.ReLU(inplace=True), "in place an argument that requires grad"),
        (lambda: (randn(2, grad=True) * 2).add, "neither an argument nor a leaf"),
        (lambda: lambda x: x * torch.rand(()), "random numbers on the host"),
        (lambda: lambda x: x * random.random(), "random numbers on the host"),
        (lambda: lambda x: {"y": x * 2}.values(), "cannot take apart"),
    ],
)
def test_what_no_replay_can_do_runs_ungraphed(make, reason):
    x, original = randn(2, grad=True), make()
    reference = copy.deepcopy(original) if isinstance(original, nn.Module) else original
    with pytest.warns(UserWarning, match=reason):
        fast = graphed(original, (x,))
    outcomes = []
    for function in (fast, reference):
        torch.manual_seed(0)
        random.seed(0)
        outcomes.append(list(function(x * 1)))
    torch.testing.assert_close(*outcomes)


def test_undoing_the_warm_up_puts_no_placeholder_in_a_variable_that_was_unbound():
    latest: torch.Tensor

    def keep(x):
        nonlocal latest
        return (latest := x * 2)

    with pytest.warns(UserWarning, match="keeps one of its tensors"):
        graphed(keep, (torch.ones(1, device="npu"),))
    assert latest.item() == 2


class Counts(nn.Module):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def forward(self, x):
        if self.steps is None:
            self.steps = torch.zeros((), device="npu")
        self.steps += 1
        return x * self.steps


def test_state_that_a_graph_cannot_follow_is_refused_and_the_remedies_work():
    x, in_python, lazy = torch.ones(1, device="npu"), Counts(0), Counts(None)
    for module, message in ((in_python, "npu tensor, and update it in place"), (lazy, "Call it once before")):
        with pytest.raises(ascendc.GraphError, match=message):
            graphed(module, (x,))
    assert (in_python.steps, lazy.steps) == (0, None)
    lazy(x)
    for module in (Counts(torch.ones((), device="npu")), lazy):
        graphed(module, (x,))
        assert [module(x).item() for _ in range(2)] == [2, 3]


def test_backward_passes_that_cannot_be_right_are_refused():
    model, x = plain_network(), randn(6, 4, grad=True)
    graphed(model, (x,))
    (loss := model(x).sum()).backward()
    with pytest.raises(ascendc.GraphError, match="retain_graph=True"):
        loss.backward()
    loss = model(x).sum()
    nn.init.zeros_(model[2].weight)
    with pytest.raises(ascendc.GraphError, match="modified by an inplace operation"):
        loss.backward()
    earlier, _ = model(x).sum(), model(x)
    model.eval()
    with pytest.raises(ascendc.GraphError, match="training has changed"):
        earlier.backward()


@pytest.mark.slow
def test_a_checkpoint_may_be_inside_or_around():
    model, x = plain_network(), randn(6, 4, grad=True)

    def checkpointed(function):
        return lambda x: checkpoint(function, x, use_reentrant=False)

    with pytest.warns(UserWarning, match="checkpoint around dropout"):
        around_dropout = graphed(checkpointed(model), (x,))
    after_dropout = graphed(lambda x: checkpointed(model[2:])(model[:2](x)), (x,))
    outcomes = []
    for function in (model, around_dropout, after_dropout, checkpointed(graphed(lambda x: model(x), (x,)))):
        torch.manual_seed(0)
        outcomes.append(torch.autograd.grad((function(x) * function(x)).sum(), [x, *model.parameters()]))
    torch.testing.assert_close(outcomes[1:], outcomes[:1] * 3)


@pytest.mark.slow
def test_compiled_and_graphed_callables_nest():
    layer, x = nn.Linear(2, 2).npu(), randn(2, grad=True)
    inner = graphed(torch.sin, (x,))
    compiled = torch.compile(lambda x: layer(x).tanh(), backend="npugraph_ex", fullgraph=True)
    outer = graphed(lambda x: inner(compiled(x)), (x,))
    results = [outer(x), torch.compile(inner, backend="npugraph_ex")(layer(x).tanh()), layer(x).tanh().sin()]
    found = [[y, torch.autograd.grad(y.sum(), [x, layer.weight])] for y in results]
    torch.testing.assert_close(found[:2], found[2:] * 2)
