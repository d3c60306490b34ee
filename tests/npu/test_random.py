"""npu generators, eagerly and in graphs."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from support import capture

pytestmark = pytest.mark.torch_internals


def draw(generator=None):
    return torch.rand(8, device="npu", generator=generator)


def test_a_seed_fixes_the_sequence():
    sequences = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        sequences.append(torch.cat([draw() for _ in range(50)]))
    assert torch.equal(sequences[0], sequences[1])
    assert torch.cat(sequences[1:]).unique().numel() == 800
    assert torch.npu.initial_seed() == 2


def test_state_and_offset_rewind():
    generator = torch.npu.default_generators[0]
    draw()
    state, offset = torch.npu.get_rng_state(), generator.get_offset()
    expected = draw()
    torch.npu.set_rng_state(state)
    assert torch.equal(draw(), expected)
    generator.set_offset(offset)
    assert torch.equal(draw(), expected)


def test_the_state_is_the_seed_then_the_offset():
    torch.npu.manual_seed(5)
    draw()
    assert torch.npu.get_rng_state().view(torch.int64).tolist() == [5, 4]
    with pytest.raises(RuntimeError, match="16 bytes"):
        torch.npu.set_rng_state(torch.get_rng_state())


def test_an_explicit_generator_is_independent():
    state = torch.npu.get_rng_state()
    generator = torch.Generator(device="npu").manual_seed(3)
    clone = generator.clone_state()
    assert torch.equal(draw(generator), draw(clone))
    assert torch.equal(torch.npu.get_rng_state(), state)
    with pytest.raises(RuntimeError, match="generator on npu:0"):
        draw(torch.Generator())


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_repeats_the_dropout_mask(use_reentrant):
    x = torch.ones(100, device="npu", requires_grad=True)
    y = checkpoint(lambda x: torch.dropout(x, 0.5, True), x, use_reentrant=use_reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, y)


@pytest.mark.parametrize("explicit", [False, True])
def test_replays_continue_the_eager_sequence(explicit):
    generator = torch.Generator(device="npu") if explicit else torch.npu.default_generators[0]

    def draw_twice():
        return draw(generator if explicit else None) + torch.randn(8, device="npu", generator=generator)

    generator.manual_seed(1)
    expected = [draw_twice() for _ in range(3)]
    generator.manual_seed(1)
    graph, result = capture(draw_twice)
    assert generator.get_offset() == 0
    for values in expected[:2]:
        graph.replay()
        assert torch.equal(result, values)
    assert torch.equal(draw_twice(), expected[2])
    generator.manual_seed(1)
    graph.replay()
    assert torch.equal(result, expected[0])


def test_checkpointing_inside_a_capture():
    x = torch.ones(100, device="npu", requires_grad=True)

    def step():
        y = checkpoint(lambda x: torch.dropout(x, 0.5, True), x, use_reentrant=False)
        return y.detach(), *torch.autograd.grad(y.sum(), x), draw()

    expected = [step(), step()]
    torch.manual_seed(0)
    graph, found = capture(step)
    for values in expected:
        graph.replay()
        torch.testing.assert_close(found, values)
        assert torch.equal(found[0], found[1])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda: torch.npu.manual_seed(99),
            "NPUGeneratorImpl::set_current_seed can be called during stream capture only if new seed is the same as "
            "the original seed.",
        ),
        (lambda: torch.Generator(device="npu"), "during NPU graph capture$"),
        (lambda: torch.npu.default_generators[0].clone_state(), "during NPU graph capture$"),
        (lambda: torch.npu.default_generators[0].get_offset(), "during NPU graph capture$"),
        (lambda: torch.npu.default_generators[0].set_offset(4), "during NPU graph capture$"),
    ],
)
def test_what_a_capture_forbids(action, message):
    with pytest.raises(RuntimeError, match=message):
        capture(action)


def test_the_same_seed_in_a_capture_changes_nothing():
    draw()
    graph, _ = capture(lambda: (torch.npu.manual_seed(torch.npu.initial_seed()), draw()))
    graph.replay()
    assert torch.npu.default_generators[0].get_offset() == 8


def test_every_bit_of_a_seed_counts():
    first, second = (draw(torch.Generator(device="npu").manual_seed(seed)) for seed in (1, 1 + 2**32))
    assert not torch.equal(first, second)
