"""Replacing the launches of a captured task group."""

import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascendc
import ascendc_ops  # noqa: F401
from support import capture

pytestmark = pytest.mark.only_on("host")

npu = torch.npu
add, trig = torch.ops.ascendc_ops.ascendc_add, torch.ops.ascendc_ops.ascendc_trig

checked_and_unchecked = pytest.mark.usefixtures("with_and_without_the_checker")


@pytest.fixture
def x():
    return torch.ones(8, device="npu")


@pytest.fixture
def out():
    return torch.zeros(8, device="npu")


def group(work):
    npu.graph_task_group_begin(npu.current_stream())
    work()
    return npu.graph_task_group_end(npu.current_stream())


def update(handle, work):
    stream = npu.Stream()
    with npu.stream(stream):
        npu.graph_task_update_begin(stream, handle)
        work()
        try:
            npu.graph_task_update_end(stream)
        finally:
            assert not npu.is_current_stream_capturing()


@checked_and_unchecked
def test_an_update_replaces_its_group_and_runs_nothing(x, out):
    def work():
        doubled = x * 2
        first = group(lambda: torch.add(doubled, 1, out=out))
        second = group(lambda: out.mul_(10))
        return doubled, first, second, out + 0.5

    graph, (doubled, first, second, y) = capture(work)
    graph.replay()
    assert y.tolist() == [30.5] * 8
    update(first, lambda: torch.add(doubled, 5, out=out))
    assert out.tolist() == [30] * 8
    graph.replay()
    assert y.tolist() == [70.5] * 8
    update(second, lambda: out.mul_(100))
    for _ in range(2):
        graph.replay()
        assert y.tolist() == [700.5] * 8


@checked_and_unchecked
def test_a_kernel_takes_new_tensors_of_another_size(x, out):
    cosine, other = torch.zeros_like(x), torch.full((3,), 0.5, device="npu")
    graph, handle = capture(lambda: group(lambda: trig(x, out, cosine)))
    update(handle, lambda: trig(other, out[:3], cosine[:3]))
    graph.replay()
    torch.testing.assert_close(out.cpu(), torch.tensor([0.5] * 3 + [0] * 5).sin())


@checked_and_unchecked
def test_an_updates_temporaries_overwrite_nothing(x, out):
    def work():
        early = x * 3
        handle = group(lambda: torch.mul(add(x, x), 1, out=out))
        return handle, out + early

    graph, (handle, y) = capture(work)
    update(handle, lambda: torch.mul(add(x, x), 5, out=out))
    npu.empty_cache()
    unrelated = [torch.zeros_like(x) for _ in range(4)]
    graph.replay()
    assert y.tolist() == [13] * 8
    assert not any(tensor.any() for tensor in unrelated)


def test_only_the_newest_update_holds_memory(x, out):
    def reserved():
        gc.collect(0)
        npu.empty_cache()
        return npu.memory_reserved()

    graph, handle = capture(lambda: group(lambda: out.copy_(x * 2)))
    before, seen = reserved(), set()
    for _ in range(5):
        update(handle, lambda: out.copy_(x * 3))
        seen.add(reserved())
    assert len(seen) == 1
    graph.reset()
    assert reserved() < before < seen.pop()


def test_a_freed_argument_of_an_update_is_kept_and_reported(x, out):
    graph, handle = capture(lambda: group(lambda: out.copy_(x)))
    other = [x * 7]
    update(handle, lambda: out.copy_(other[0]))
    other.clear()
    torch.zeros_like(x)
    with ascendc.check(False):
        graph.replay()
    assert out.tolist() == [7] * 8
    with ascendc.check(), pytest.raises(ascendc.GraphError, match="freed-tensor"):
        graph.replay()


def test_a_group_leaves_other_streams_work_alone(x, out):
    def work():
        main, side = npu.current_stream(), npu.Stream()
        side.wait_stream(main)
        npu.graph_task_group_begin(main)
        with npu.stream(side):
            x.add_(1)
        out.fill_(1)
        handle = npu.graph_task_group_end(main)
        main.wait_stream(side)
        return handle

    graph, handle = capture(work)
    update(handle, lambda: out.fill_(5))
    graph.replay()
    assert (x[0].item(), out[0].item()) == (2, 5)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda out: out.mul_(2), r"has \[aten::add.*issued \[aten::mul.*Call the same op"),
        (lambda out: out.add_(2).add_(2), r"issued \[aten::add\S*, aten::add"),
        (lambda out: None, "issued nothing.*is the current one"),
    ],
)
def test_other_launches_are_refused_and_the_graph_stays(out, wrong, message):
    graph, handle = capture(lambda: group(lambda: out.add_(1)))
    with pytest.raises(ascendc.GraphError, match=message):
        update(handle, lambda: wrong(out))
    graph.replay()
    assert out.tolist() == [1] * 8


@pytest.mark.parametrize("functional", [add, torch.add])
def test_a_result_that_would_go_stale_is_refused(x, functional):
    results = []
    graph, handle = capture(lambda: group(lambda: results.append(functional(x, x))))
    with pytest.raises(ascendc.GraphError, match=r"would be stale.*out= form"):
        update(handle, lambda: functional(x, x))
    graph.replay()
    assert results[0].tolist() == [2] * 8


def test_a_result_of_the_group_can_be_written_with_out(x):
    results = []
    graph, handle = capture(lambda: group(lambda: results.append(x + 1)))
    update(handle, lambda: torch.add(x, 2, out=results[0]))
    graph.replay()
    assert results[0].tolist() == [3] * 8


def _update_in_capture():
    npu.graph_task_update_begin(npu.Stream(), group(list))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: group(list), "is not being captured"),
        (lambda: capture(lambda: npu.graph_task_group_begin(npu.Stream())), "is not being captured"),
        (lambda: capture(lambda: group(lambda: group(list))), "cannot be nested"),
        (lambda: npu.graph_task_group_end(npu.current_stream()), "no open task group"),
        (lambda: capture(lambda: npu.graph_task_group_end(npu.current_stream())), "no open task group"),
        (lambda: capture(lambda: npu.graph_task_group_begin(npu.current_stream())), "had an open task group"),
        (lambda: npu.graph_task_update_end(npu.Stream()), "no open update"),
        (lambda: capture(lambda: npu.graph_task_update_end(npu.current_stream())), "no open update"),
        (lambda: capture(_update_in_capture), "still being captured"),
        (lambda: capture(lambda: group(npu.ExternalEvent().record)), "An ExternalEvent cannot be part"),
        (lambda: capture(lambda: group(lambda: npu._launch_host_func(None, print, 1))), "callback cannot be part"),
        (lambda: capture(lambda: group(lambda: torch.rand(2, device="npu"))), "A random op cannot be part"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(RuntimeError, match=message):
        misuse()
    assert not npu.is_current_stream_capturing()


def test_misuse_of_an_update(out):
    graph, handle = capture(lambda: group(lambda: out.fill_(1)))
    with pytest.raises(ascendc.GraphError, match="on the default stream"):
        npu.graph_task_update_begin(npu.default_stream(), handle)
    with pytest.raises(TypeError, match="must come from"):
        npu.graph_task_update_begin(npu.Stream(), graph)
    with pytest.raises(TypeError, match="Expected an npu stream"):
        npu.graph_task_update_begin(handle, handle)

    def work():
        with pytest.raises(ascendc.GraphError, match="already updating"):
            npu.graph_task_update_begin(npu.current_stream(), handle)
        with pytest.raises(ascendc.GraphError, match="cannot be nested"):
            group(list)
        with pytest.raises(ascendc.GraphError, match="no open update"):
            npu.graph_task_update_end(npu.Stream())
        out.fill_(2)

    update(handle, work)
    graph.replay()
    assert out.tolist() == [2] * 8


def test_a_handle_does_not_outlast_its_capture(out):
    graph, handle = capture(lambda: group(lambda: out.fill_(1)))
    with pytest.raises(ascendc.GraphError, match="reset or deleted"):
        update(handle, lambda: (out.fill_(2), graph.reset()))
    with npu.graph(graph):
        newer = group(lambda: out.fill_(1))
    with pytest.raises(ascendc.GraphError, match="reset or deleted"):
        update(handle, list)
    with pytest.raises(ascendc.GraphError, match="reset or deleted"):
        update(capture(lambda: group(list))[1], list)
    update(newer, lambda: out.fill_(3))


def test_a_replay_never_sees_half_an_update(x, out):
    seen, is_done = set(), threading.Event()

    def work():
        handle = group(lambda: (x.fill_(0), out.fill_(0)))
        npu._launch_host_func(npu.current_stream(), lambda _: seen.add((x - out).sum().item()), None)
        return handle

    def replay():
        while not is_done.is_set():
            graph.replay()
            graph.explain()

    graph, handle = capture(work)
    with ThreadPoolExecutor(1) as pool:
        replaying = pool.submit(replay)
        try:
            for value in range(50):
                update(handle, lambda value=value: (x.fill_(value), out.fill_(value)))
        finally:
            is_done.set()
        replaying.result()
    graph.replay()
    assert (seen, out[0].item()) == ({0}, 49)


def test_explain_and_debug_dump_show_the_update(out, tmp_path):
    event = npu.ExternalEvent()
    graph, (_, handle) = capture(lambda: (event.wait(), group(lambda: out.fill_(1))))
    update(handle, lambda: out.fill_(42))
    for part in ("0: wait for ExternalEvent", "in task group 0", "frozen until updated: value=42"):
        assert part in graph.explain()
    graph.debug_dump(tmp_path / "trace.json")
    wait, fill = json.loads((tmp_path / "trace.json").read_text())
    assert (wait["args"].get("task_group"), fill["args"]["task_group"], fill["tid"]) == (None, 0, wait["tid"])
