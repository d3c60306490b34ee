"""Python callbacks in streams and graphs."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascendc
from support import capture, run_python

pytestmark = pytest.mark.only_on("host")

npu = torch.npu


def launch(function, argument=None):
    npu._launch_host_func(npu.current_stream(), function, argument)


@pytest.mark.usefixtures("with_and_without_the_checker")
def test_each_replay_calls_back_in_stream_order():
    x, seen = torch.zeros(1, device="npu"), []

    def work():
        npu._subscribe_report(npu.current_stream())
        for _ in range(2):
            launch(lambda tensor: seen.append(tensor.item()), x.add_(1) * 10)
        npu._unsubscribe_report(npu.current_stream())

    graph, _ = capture(work)
    assert seen == []
    graph.replay()
    graph.replay()
    assert seen == [10, 20, 30, 40]
    assert "host callback <lambda>" in graph.explain()


def test_outside_a_capture_it_runs_at_once():
    seen = []
    launch(seen.append, (1, 2))
    assert seen == [(1, 2)]
    with pytest.raises(ZeroDivisionError):
        launch(lambda divisor: 1 / divisor, 0)
    with pytest.raises(TypeError, match="must be a function"):
        launch(3)
    with pytest.raises(TypeError, match="Expected an npu stream"):
        npu._subscribe_report(3)


@pytest.mark.usefixtures("with_and_without_the_checker")
def test_an_exception_ends_the_replay_with_its_own_type():
    x, values = torch.zeros(1, device="npu"), {}
    graph, _ = capture(lambda: (launch(values.pop, "key"), x.add_(1)))
    with pytest.raises(KeyError, match="key"):
        graph.replay()
    assert x.item() == 0
    values["key"] = 1
    graph.replay()
    assert x.item() == 1


@pytest.mark.parametrize("action", ["replay", "reset", "update"])
def test_a_callback_cannot_act_on_its_own_graph(action):
    def work():
        launch(lambda _: pending and pending.pop()())
        npu.graph_task_group_begin(npu.current_stream())
        return npu.graph_task_group_end(npu.current_stream())

    graph, handle = capture(work)
    pending = [
        (lambda: npu.graph_task_update_begin(npu.Stream(), handle)) if action == "update" else getattr(graph, action)
    ]
    with pytest.raises(ascendc.GraphError, match="cannot replay, update or reset the graph that is running it"):
        graph.replay()
    graph.replay()


def test_a_callback_may_replay_another_graph_and_explain_its_own():
    seen = []
    inner, _ = capture(lambda: launch(lambda _: seen.append(outer.explain())))
    outer, _ = capture(lambda: launch(npu.NPUGraph.replay, inner))
    outer.replay()
    assert seen == [outer.explain()]


def test_callbacks_that_wait_for_each_others_graphs_do_not_hang():
    both_inside = threading.Barrier(2, timeout=60)

    def cross(other):
        if pending.pop(other, False):
            both_inside.wait()
            graphs[other].replay()

    pending = {0: True, 1: True}
    graphs = [capture(lambda other=other: launch(cross, other))[0] for other in (1, 0)]
    with ThreadPoolExecutor(2) as pool:
        replays = [pool.submit(graph.replay) for graph in graphs]
    (error,) = filter(None, (replay.exception() for replay in replays))
    assert "waiting for each other's graphs" in str(error)


def test_a_replay_outlasts_a_reset_from_another_thread():
    seen = []
    with ThreadPoolExecutor(1) as pool:
        graph, _ = capture(lambda: (launch(lambda _: pool.submit(graph.reset).result()), launch(seen.append, 1)))
        graph.replay()
    assert seen == [1]


def test_a_callback_goes_with_its_graph_even_if_it_refers_to_it():
    graph = npu.NPUGraph()
    with npu.graph(graph):
        launch(id, graph)
    reference = weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None


@pytest.mark.slow
def test_the_interpreter_exits_while_threads_are_in_callbacks():
    done = run_python("""
        import threading, time, torch, ascendc.npu

        def sleep(started):
            started.set()
            while True:
                time.sleep(0.001)

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)

        graph, started, time.slow_exit = torch.npu.NPUGraph(), threading.Event(), SlowExit()
        with torch.npu.graph(graph):
            torch.npu._launch_host_func(torch.npu.current_stream(), sleep, started)
        for _ in range(2):
            threading.Thread(target=graph.replay, daemon=True).start()
        started.wait()
    """)
    assert done.stderr == ""
