"""The memory that a compiled function holds follows its largest shape, however many it has seen."""

import gc

import pytest
import torch

import ascendc
from backends.compiling import captures, compiled, count, randn

pytestmark = pytest.mark.torch_internals

MIB = 1 << 20


def reserved():
    gc.collect()
    torch.npu.empty_cache()
    return torch.npu.memory_reserved()


def mebibytes(size):
    return torch.full((size, MIB // 4), float(size), device="npu")


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1], ids=["growing", "shrinking"])
def test_cycling_through_many_shapes(order):
    function, sizes, before, rounds = compiled(lambda x: x * 2), range(2, 41)[::order], reserved(), []
    for _ in range(3):
        for size in sizes:
            assert function(mebibytes(size))[-1, -1] == 2 * size
        assert reserved() - before < 240 * MIB, "an input and a result for each shape would take 1,600 MiB"
        rounds.append(count("recapture_due_to_freed_graph"))
    assert captures() == len(sizes)
    assert rounds[2] == rounds[1], "the third round only replays"


def test_shapes_share_their_buffers_and_results_stay_valid():
    function, inputs = compiled(lambda x, y: (x + y, (x * y)[1:])), [randn(size, 1024) for size in range(40, 20, -1)]
    function(inputs[0], inputs[0] + 1)
    before = torch.npu.memory_allocated()
    for x in inputs:
        function(x, x + 1)
    assert torch.npu.memory_allocated() <= before
    torch.testing.assert_close([function(x, x + 1) for x in inputs], [(x + (x + 1), (x * (x + 1))[1:]) for x in inputs])


@pytest.mark.only_on("host")
def test_the_checker_finds_no_fault_in_the_sharing():
    function = compiled(lambda x: x.sin() + x.sum())
    with ascendc.check():
        inputs = [randn(size) for size in (300, 200, 400, 300, 200)]
        torch.testing.assert_close([function(x).clone() for x in inputs], [x.sin() + x.sum() for x in inputs])


@pytest.mark.only_on("cuda")
def test_calls_on_two_streams_are_serialised():
    function, inputs, results = compiled(lambda x: (x @ x).sin() @ x), [randn(2048, 2048) / 50 for _ in range(6)], []
    expected, streams = [function(x) for x in inputs], [torch.npu.Stream(), torch.npu.Stream()]
    torch.npu.synchronize()
    for number, x in enumerate(inputs):
        with torch.npu.stream(streams[number % 2]):
            results.append(function(x))
    torch.npu.synchronize()
    torch.testing.assert_close(results, expected)


@pytest.mark.parametrize("is_mutated", [True, False], ids=["mutated input", "parameter"])
def test_a_graph_does_not_keep_what_the_caller_has_dropped(is_mutated):
    function = compiled(lambda x: (x.add_(1) if is_mutated else x + 1)[0, 0].clone())
    before = reserved()
    for size in range(10, 18):
        x = mebibytes(size) if is_mutated else torch.nn.Parameter(mebibytes(10).fill_(size), requires_grad=False)
        assert function(x) == size + 1
    assert reserved() - before < 64 * MIB
