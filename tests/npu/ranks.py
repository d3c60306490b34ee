"""The script that test_hccl.py starts with torchrun. Each check prints its name once it has passed on a rank."""

import contextlib
import copy
import os
import sys
import time
import traceback

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import parallel
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import ascendc
import ascendc_ops  # noqa: F401

ops = torch.ops.ascendc_ops
RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
RANKS, ENGINE = range(SIZE), ascendc.engines.current().name


def values_of(rank, dtype=torch.float32):
    return (torch.arange(2 * SIZE) + 10 * rank).to("npu", dtype)


def check_collectives():
    for dtype in (torch.float32, torch.bfloat16, torch.int64):
        total = sum(values_of(rank, dtype) for rank in RANKS)
        dist.all_reduce(local := values_of(RANK, dtype))
        assert_close(local, total)
    all_values, total = torch.stack([values_of(rank) for rank in RANKS]), total.float()
    dist.all_reduce(local := values_of(RANK), dist.ReduceOp.AVG)
    assert_close(local, total / SIZE)
    dist.broadcast(local := values_of(RANK), SIZE - 1)
    assert_close(local, all_values[-1])
    dist.all_gather(list(gathered := torch.empty_like(all_values)), values_of(RANK))
    assert_close(gathered, all_values)
    dist.all_gather(list((columns := torch.empty(2 * SIZE, SIZE, device="npu")).t()), values_of(RANK))
    assert_close(columns.t(), all_values)
    dist.all_gather_into_tensor(gathered.zero_().view(-1), values_of(RANK))
    assert_close(gathered, all_values)
    dist.all_gather_into_tensor(gathered.zero_(), values_of(RANK))
    assert_close(gathered, all_values)
    dist.reduce_scatter_tensor(part := torch.empty(2, device="npu"), values_of(RANK).view(SIZE, 2))
    assert_close(part, total.chunk(SIZE)[RANK])
    dist.reduce_scatter_tensor(part := torch.empty(2, device="npu"), values_of(RANK))
    assert_close(part, total.chunk(SIZE)[RANK])
    dist.all_to_all_single(local, values_of(RANK))
    assert_close(local, all_values.chunk(SIZE, 1)[RANK].flatten())
    dist.scatter(local, list(all_values) if RANK == 0 else None, 0)
    assert_close(local, all_values[RANK])
    dist.gather(local, list(gathered.zero_()) if RANK == 0 else None, 0)
    dist.gather(local, list(columns.zero_().t()) if RANK == 0 else None, 0)
    dist.reduce(local, 0)
    if RANK == 0:
        assert_close((gathered, columns.t(), local), (all_values, all_values, total))
    dist.all_gather_object(objects := [None] * SIZE, {"rank": RANK})
    assert objects == [{"rank": rank} for rank in RANKS]
    dist.barrier()


def check_a_collective_keeps_its_place_in_the_stream():
    for stream in (torch.npu.default_stream(), torch.npu.Stream()):
        with torch.npu.stream(stream):
            slow = torch.ones(2, 8192 if ENGINE == "cuda" else 8, device="npu")
            for value, is_async in enumerate([False, True] * 2):
                local, gathered = torch.full([1], -1.0, device="npu"), torch.empty(SIZE, device="npu")
                torch.linalg.matrix_power(slow.t() @ slow, 4)
                if work := dist.all_gather_into_tensor(gathered, local.fill_(value), async_op=is_async):
                    work.wait()
                assert gathered.tolist() == [value] * SIZE


def check_a_future_holds_the_npu_tensor():
    work = dist.all_reduce(local := values_of(RANK), dist.ReduceOp.MAX, async_op=True)
    (result,) = work.get_future().wait()
    assert work.wait()
    assert result is local
    assert_close(local, values_of(SIZE - 1))


def check_both_ranks_may_send_first():
    if SIZE > 1:
        sending = dist.isend(values_of(RANK), (RANK + 1) % SIZE)
        torch.full([2 * SIZE], -1.0, device="npu")  # This tensor must not reuse the memory that is being sent.
        dist.barrier()
        dist.recv(received := torch.empty(2 * SIZE, device="npu"), (RANK - 1) % SIZE)
        sending.wait()
        assert_close(received, values_of((RANK - 1) % SIZE))


def check_an_asynchronous_collective_may_cross_a_send():
    if SIZE == 2:
        local, message = values_of(RANK), values_of(RANK)
        if RANK == 1:
            dist.recv(message, 0)
        work = dist.all_reduce(local, async_op=True)
        future = work.get_future()
        if RANK == 0:
            dist.send(message, 1)
        assert future.wait()[0] is local
        assert work.wait()
        assert work.is_completed()
        assert_close((local, message), (values_of(0) + values_of(1), values_of(0)))


def check_asynchronous_collectives_keep_their_order():
    for finish in (torch.npu.synchronize, torch.accelerator.synchronize, dist.barrier):
        time.sleep(0.05 * RANK)
        local = torch.ones(2, device="npu")
        for _ in range(3):
            dist.all_reduce(local, async_op=True)
        finish()
        assert local.tolist() == [SIZE**3] * 2


def check_a_coalescing_block_that_raises_is_closed():
    with contextlib.suppress(ZeroDivisionError), dist._coalescing_manager(device=torch.device("npu", RANK)):
        dist.all_reduce(values_of(RANK))
        raise ZeroDivisionError
    dist.all_reduce(local := values_of(RANK))
    assert_close(local, sum(map(values_of, RANKS)))


def check_coalescing():
    device = torch.device("npu", RANK)
    with dist._coalescing_manager(device=device):
        dist.all_reduce(first := values_of(RANK))
        dist.all_reduce(second := 2 * values_of(RANK))
    dist.all_reduce(later := values_of(RANK))
    total = sum(map(values_of, RANKS))
    assert_close((first, second, later), (total, 2 * total, total))
    with dist._coalescing_manager(device=device):
        dist.all_gather_into_tensor(stacked := torch.empty(SIZE, 2 * SIZE, device="npu"), values_of(RANK))
    assert_close(stacked, torch.stack([values_of(rank) for rank in RANKS]))
    with dist._coalescing_manager(device=device, async_ops=True) as later:
        dist.all_reduce(first := values_of(RANK))
    later.wait()
    assert_close(first, total)
    if SIZE > 1:
        with dist._coalescing_manager(device=device, async_ops=True) as both:
            dist.irecv(first, (RANK - 1) % SIZE)
            dist.isend(values_of(RANK), (RANK + 1) % SIZE)
        both.wait()
        assert_close(first, values_of((RANK - 1) % SIZE))
        with dist._coalescing_manager(device=device, async_ops=True) as both:
            receiving = dist.irecv(second, (RANK - 1) % SIZE)
            dist.send(values_of(RANK), (RANK + 1) % SIZE)
        receiving.wait()
        assert_close(second, first)
        both.wait()


def check_other_groups():
    alone, cpu_group = [dist.new_group([rank]) for rank in RANKS][RANK], dist.new_group(backend="gloo")
    dist.all_reduce(local := values_of(RANK), group=alone)
    assert_close(local, values_of(RANK))
    dist.all_reduce(count := torch.ones(1), group=cpu_group)
    dist.barrier(cpu_group)
    assert count == SIZE


def check_a_graph_may_outlive_its_group():
    for _ in range(20):
        group, graph, local = dist.new_group(), torch.npu.NPUGraph(), values_of(RANK)
        dist.barrier(group)
        with torch.npu.graph(graph):
            dist.all_reduce(local, group=group)
        graph.replay()
        dist.destroy_process_group(group)
        del group, graph
        assert_close(local, sum(map(values_of, RANKS)))


def check_what_cannot_work_is_refused():
    with pytest.raises(RuntimeError, match="device type cpu"):
        dist.all_reduce(torch.ones(1))
    local = values_of(RANK)
    with pytest.raises(RuntimeError, match="several devices"):
        dist.all_gather([torch.empty(2 * SIZE) for _ in RANKS], local)
    for view in (torch.ones(4, device="npu")[::2], torch.ones(2, 3, device="npu").t()):
        with pytest.raises(ValueError, match="must be contiguous"):
            dist.all_reduce(view)
    images = torch.ones(SIZE, 2, 2, 2, device="npu").to(memory_format=torch.channels_last)
    dist.all_reduce(images)
    with pytest.raises(ValueError, match="must be contiguous"):
        dist.all_to_all_single(images.contiguous(), images)
    with pytest.raises(ValueError, match="must be contiguous"):
        dist.scatter(local, list(torch.ones(2 * SIZE, 2, device="npu").t())[:SIZE], RANK)
    if SIZE > 1:
        with (
            pytest.raises(ascendc.GraphError, match="hccl send cannot be captured"),
            torch.npu.graph(torch.npu.NPUGraph()),
        ):
            dist.send(local, (RANK + 1) % SIZE)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(8, 16), torch.nn.Linear(16, 4)
        self.weight = torch.nn.Parameter(torch.ones(16))

    def forward(self, x):
        return self.second(ops.ascendc_rms_norm(self.first(x), self.weight)[0])


def check_ddp_with_a_custom_op_matches_one_process():
    torch.manual_seed(0)
    whole, batches = Model().npu(), torch.randn(3, SIZE, 5, 8).npu()
    shared = DistributedDataParallel(copy.deepcopy(whole), device_ids=[RANK], gradient_as_bucket_view=True)
    for model, data in ((whole, batches), (shared, batches[:, RANK])):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for x in data:
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
    assert_close(shared.module.state_dict(), whole.state_dict())


def check_fsdp_and_tensor_parallel_match_one_process():
    torch.manual_seed(0)
    whole = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 8)).npu()
    mesh, x = dist.device_mesh.init_device_mesh("npu", (SIZE,)), torch.randn(2, 8).npu()
    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    models = [
        fully_shard(copy.deepcopy(whole), mesh=mesh),
        parallel.parallelize_module(copy.deepcopy(whole), mesh, plan),
    ]
    whole(x).sum().backward()
    for model in models:
        model(x).sum().backward()
        assert_close(model[0].weight.grad.full_tensor(), whole[0].weight.grad)


def tensor_parallel_block(all_reduce):
    """Gives the block as this rank runs it, and as one process would."""
    torch.manual_seed(0)
    norm, up, down = torch.randn(16).npu(), torch.randn(SIZE, 16, 24).npu() / 4, torch.randn(SIZE, 12, 16).npu() / 4

    def share(x, rank):
        return ops.ascendc_swiglu(ops.ascendc_rms_norm(x, norm)[0] @ up[rank]) @ down[rank]

    return lambda x: x + all_reduce(share(x, RANK)), lambda x: x + sum(share(x, rank) for rank in RANKS)


def summed(x):
    dist.all_reduce(x)
    return x


def check_a_captured_all_reduce_replays():
    block, whole = tensor_parallel_block(summed)
    x, graph = torch.zeros(4, 16, device="npu"), torch.npu.NPUGraph()
    block(x)  # NCCL connects on first use.
    with torch.npu.graph(graph):
        y = block(block(x))
    assert graph.explain().count("hccl allreduce") == 2
    for is_checked in (False, False, ENGINE == "host"):
        x.copy_(torch.randn(4, 16))
        with ascendc.check(is_checked):
            graph.replay()
        assert_close(y, whole(whole(x)))


def check_npugraph_ex_captures_an_all_reduce():
    for all_reduce in (summed, lambda x: functional.all_reduce(x, "sum", dist.group.WORLD)):
        torch.compiler.reset()
        torch._dynamo.utils.counters.clear()
        block, whole = tensor_parallel_block(all_reduce)
        fast = torch.compile(block, backend="npugraph_ex", fullgraph=True)
        for x in torch.randn(3, 4, 16).npu():
            assert_close(fast(x), whole(x))
        assert ascendc.backends.counters()["captured_graphs"] == 1


def check_ranks_build_one_new_kernel_at_once():
    dist.barrier()
    ascendc.load(sys.argv[1]).mark[1](local := torch.zeros(1, device="npu"))
    assert summed(local).item() == 7 * SIZE


if __name__ == "__main__":
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    assert dist.is_hccl_available()
    dist.init_process_group("hccl")
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            try:
                check()
            except BaseException:
                traceback.print_exc()
                os._exit(1)  # The other rank may be waiting for this one.
            os.write(1, f"rank {RANK} passed {name}\n".encode())
    dist.destroy_process_group()
