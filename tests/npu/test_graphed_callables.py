import copy

import pytest
import torch
from torch import nn

import ascendc

pytestmark = pytest.mark.torch_internals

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


def test_samples_are_the_inputs_and_outputs_are_reused():
    sample = randn(3)
    double = graphed(lambda x: x * 2, (sample,))
    kept = double(torch.ones(3, device="npu"))
    double(torch.full((3,), 5.0, device="npu"))
    assert (sample.tolist(), kept.tolist(), kept.requires_grad) == ([5] * 3, [10] * 3, False)


def test_the_samples_may_come_back_in_another_order():
    a, b = randn(3), randn(3)
    expected = b - a
    assert torch.equal(graphed(torch.sub, (a, b))(b, a), expected)


def test_warm_up_really_runs():
    counter = torch.zeros(1, device="npu")
    graphed(lambda x: counter.add_(1) + x, (randn(1),))
    assert counter.item() == 3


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


def test_a_backward_pass_whose_activations_are_gone():
    square = graphed(torch.square, (randn(2, grad=True),))
    first, second = (square(randn(2, grad=True)).sum() for _ in range(2))
    second.backward(retain_graph=True)
    for stale in (first, second):
        with pytest.raises(ascendc.GraphError, match="latest call"):
            stale.backward()


def test_dictionaries_are_matched_by_key_and_samples_may_repeat():
    x, one = randn(1), torch.ones(1, device="npu")
    subtract = graphed(lambda table: table["a"] - table["b"], ({"a": x, "b": x},))
    assert subtract({"b": one, "a": 3 * one}).item() == 2
    with pytest.raises(ascendc.GraphError, match="nested as its samples"):
        subtract([one, one])


def test_other_weights_are_never_ignored():
    layer = graphed(nn.Linear(2, 2, bias=False).npu(), (randn(2),))
    twin = copy.deepcopy(layer)
    nn.init.zeros_(twin.weight)
    assert twin(randn(2)).tolist() == [0, 0]
    layer.load_state_dict(twin.state_dict(), assign=True)
    with pytest.raises(ascendc.GraphError, match="replaced"):
        layer(randn(2))
