"""A model with our RMSNorm reaches the same weights eagerly and through each kind of graph."""

import copy

import pytest
import torch
from torch import nn

import ascendc
import ascendc_ops  # noqa: F401
from support import ENGINE, capture

pytestmark = pytest.mark.torch_internals


class RMSNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return torch.ops.ascendc_ops.ascendc_rms_norm(x, self.weight)[0]


OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=0.05, momentum=0.9),
    "capturable_adam": lambda parameters: torch.optim.Adam(parameters, lr=0.01, capturable=True),
    "fused_adam": lambda parameters: torch.optim.Adam(parameters, lr=0.01, fused=True, capturable=ENGINE == "cuda"),
}


def stepper(model, optimizer):
    def step(x, target):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), target).backward()
        optimizer.step()

    return step


def eagerly(model, optimizer, batches):
    for batch in batches:
        stepper(model, optimizer)(*batch)


def through_graphed_callables(model, optimizer, batches):
    graphed = torch.npu.make_graphed_callables(model, (batches[0][0].clone(),))
    eagerly(graphed, optimizer, batches)


def as_one_graph(model, optimizer, batches):
    step, static = stepper(model, optimizer), [tensor.clone() for tensor in batches[0]]
    step(*static)
    graph, _ = capture(lambda: step(*static))
    for batch in batches[1:]:
        for target, source in zip(static, batch, strict=True):
            target.copy_(source)
        graph.replay()


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize("train", [through_graphed_callables, as_one_graph])
def test_training_reaches_the_same_weights(train, optimizer):
    initial = nn.Sequential(nn.Linear(16, 33), RMSNorm(33), nn.GELU(), nn.Dropout(0.1), nn.Linear(33, 4)).npu()
    batches = [(torch.randn(8, 16, device="npu"), torch.randn(8, 4, device="npu")) for _ in range(10)]
    expected, found = copy.deepcopy(initial), copy.deepcopy(initial)
    for model, method in ((expected, eagerly), (found, train)):
        torch.manual_seed(1)
        method(model, optimizer(model.parameters()), batches)
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)
    assert not torch.equal(found[1].weight, initial[1].weight)


def _with_gradient():
    weight = nn.Parameter(torch.ones(2, device="npu"))
    weight.grad = torch.ones_like(weight)
    return [weight]


def test_adam_that_counts_on_the_host_is_refused():
    optimizer = torch.optim.Adam(_with_gradient())
    optimizer.step()
    with pytest.raises(ascendc.GraphError, match="capturable=True"):
        capture(optimizer.step)
    optimizer.step()


@pytest.mark.parametrize("remedy", ["capturable", "fused"])
def test_adam_that_counts_on_the_device_is_captured(remedy):
    optimizer = torch.optim.Adam(weights := _with_gradient(), **{remedy: True})
    optimizer.step()
    capture(optimizer.step)[0].replay()
    assert optimizer.state[weights[0]]["step"].item() == 2
    assert optimizer.param_groups[0]["capturable"] is (remedy == "capturable")


def test_state_created_in_a_capture_is_reported():
    with pytest.warns(UserWarning, match="one step before capturing"):
        capture(torch.optim.SGD(_with_gradient(), momentum=0.9).step)
