"""Mixed launches at the sizes, and in the ways, that strain an engine."""

from pathlib import Path

import pytest
import torch

import ascendc
from support import capture


@pytest.fixture(scope="module")
def kernels():
    return ascendc.load(Path(__file__).with_name("mixed.asc"))


def zeros(count):
    return torch.zeros(count, dtype=torch.int32, device="npu")


def numbered(blocks):
    return torch.arange(16 * blocks, dtype=torch.int32).npu()


@pytest.mark.parametrize(("blocks", "rounds"), [(1, 5000), (24, 50), (300, 3)])
def test_cores_take_turns_for_any_number_of_blocks_and_flags(kernels, blocks, rounds):
    kernels.relay[blocks](zeros(16 * blocks), y := numbered(blocks), rounds)
    assert torch.equal(y, numbered(blocks) + rounds)


def test_graphs_on_two_streams_keep_their_own_l1_and_flags(kernels):
    results, streams = [numbered(20), 1000 * numbered(20)], [torch.npu.Stream(), torch.npu.Stream()]
    expected, spare = [y + 5 * 2 * 40 for y in results], [zeros(320), zeros(320)]
    graphs = [
        capture(lambda x=x, y=y: [kernels.relay[20](x, y, 40) for _ in range(2)])[0]
        for x, y in zip(spare, results, strict=True)
    ]
    torch.npu.synchronize()
    for graph, stream in 5 * list(zip(graphs, streams, strict=True)):
        with torch.npu.stream(stream):
            graph.replay()
    torch.npu.synchronize()
    assert all(map(torch.equal, results, expected))


@pytest.mark.parametrize("is_raw_on_cube", [False, True])
@pytest.mark.slow
def test_a_raw_store_in_one_half_happens_once(kernels, is_raw_on_cube):
    kernels.count_cores.of(is_raw_on_cube)[7](x := zeros(28))
    assert x.tolist() == 14 * [1] + 14 * [14]


def test_a_deadlock_lists_each_wait_and_the_next_launch_works(kernels):
    listed = (
        r"(?s)vector core 0 of its block to set flag 3, but every block .*block 0 of 5, on its cube core, and 4 other"
        r".*its cube core to set flag 4, but every block .*block 0 of 5, on its vector core 0, and 9 other cores$"
    )
    for _ in range(2):
        with pytest.raises(ascendc.KernelError, match=listed):
            kernels.deadlock[5]()
    with pytest.raises(ascendc.KernelError, match="to set flag 3"):
        kernels.deadlock[400]()
    kernels.relay[2](zeros(32), y := numbered(2), 1)
    assert torch.equal(y, numbered(2) + 1)


@pytest.mark.slow
def test_too_many_blocks_at_a_barrier_are_an_error(kernels):
    with pytest.raises(ascendc.KernelError, match="more blocks wait than can run at once"):
        kernels.count_cores.of(True)[5000](zeros(20000))


def test_a_cube_core_that_only_faults_is_launched(kernels):
    with pytest.raises(ascendc.KernelError, match=r"(?s)Trap.*block 2 of 3, on its cube core"):
        kernels.trap_on_cube[3](2)


def test_vector_cores_keep_their_numbers_beside_an_idle_cube_core(kernels):
    kernels.idle_cube[5000](x := zeros(10000))
    assert x.tolist() == [10 * block + core for block in range(5000) for core in range(2)]


def test_a_constant_array_is_a_source_of_copies(kernels):
    kernels.copy_constants[1](y := torch.ones(16384, dtype=torch.float16, device="npu"))
    assert y.tolist() == [1, 2, 3.5] + 16381 * [0]
