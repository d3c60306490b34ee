"""Child processes and signals."""

import textwrap

import pytest

from support import run_python

pytestmark = pytest.mark.torch_internals


@pytest.mark.only_on("host")
@pytest.mark.slow
def test_children_of_either_kind_launch_capture_and_load_data(tmp_path):
    script = """
        import time, pytest, torch, ascendc_ops
        import torch.multiprocessing as multiprocessing

        def doubled(x):
            x, graph = x.npu(), torch.npu.NPUGraph()
            with torch.npu.graph(graph):
                y = torch.ops.ascendc_ops.ascendc_add(x, x)
                time.sleep(0.05)  # A worker's queue sends the batch before this one meanwhile.
            graph.replay()
            return y

        class Doubles(torch.utils.data.Dataset):
            def __len__(self):
                return 4

            def __getitem__(self, index):
                return doubled(torch.full([1 << 16], float(index)))[-1]

        def total_of_doubled(x):
            return doubled(x).sum().item()

        if __name__ == "__main__":
            doubled(torch.ones(1 << 20))  # So that the parent has threads.
            for kind in ("fork", "spawn"):
                options = dict(num_workers=1, multiprocessing_context=kind, timeout=60)
                batches = torch.utils.data.DataLoader(Doubles(), 2, **options)
                assert [batch.tolist() for batch in batches if batch.is_npu] == [[0, 2], [4, 6]]
            with multiprocessing.get_context("fork").Pool(1) as pool:
                with pytest.raises(RuntimeError, match=r"cannot share an npu tensor. Send `tensor.cpu"):
                    pool.apply(total_of_doubled, [torch.ones(3, device="npu")])
                assert pool.apply(total_of_doubled, [torch.ones(3)]) == 6
            (pinned,) = torch.utils.data.DataLoader(range(2), 2, num_workers=1, pin_memory=True)
            assert pinned.is_pinned() and pinned.npu(non_blocking=True).tolist() == [0, 1]
    """
    (tmp_path / "parent.py").write_text(textwrap.dedent(script))
    run_python("import runpy; runpy.run_path('parent.py', run_name='__main__')", cwd=tmp_path)


@pytest.mark.only_on("cuda")
def test_a_spawned_worker_has_the_gpu_and_a_forked_one_is_refused_it(tmp_path):
    script = """
        import pytest, torch, ascendc_ops

        class Doubles(torch.utils.data.Dataset):
            def __len__(self):
                return 4

            def __getitem__(self, index):
                x = torch.full([8], float(index), device="npu")
                return torch.ops.ascendc_ops.ascendc_add(x, x)[-1]

        def load(data, kind):
            return list(torch.utils.data.DataLoader(data, 2, num_workers=1, multiprocessing_context=kind, timeout=60))

        if __name__ == "__main__":
            assert [batch.tolist() for batch in load(Doubles(), "spawn") if batch.is_npu] == [[0, 2], [4, 6]]
            with pytest.raises(RuntimeError, match="spawn"):
                load(Doubles(), "fork")
            assert [batch.npu().tolist() for batch in load(range(2), "fork")] == [[0, 1]]
    """
    (tmp_path / "parent.py").write_text(textwrap.dedent(script))
    run_python("import runpy; runpy.run_path('parent.py', run_name='__main__')", cwd=tmp_path)


@pytest.mark.only_on("host")
@pytest.mark.slow
def test_a_fork_while_other_threads_allocate_and_replay():
    run_python("""
        import os, signal, threading, torch, ascendc_ops
        x, graph = torch.ones(64, device="npu"), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            for _ in range(2000):
                y = torch.ops.ascendc_ops.ascendc_add(x, x)

        def repeat(action):
            while not done.is_set():
                action()

        done, parts = threading.Event(), [x] * 2000
        for action in (graph.replay, lambda: torch._foreach_add(parts, 1)):
            threading.Thread(target=repeat, args=[action]).start()
        statuses = []
        while len(statuses) < 40 and not any(statuses):
            if os.fork() == 0:
                signal.alarm(20)
                x.fill_(3)
                graph.replay()
                os._exit(0 if (y + 1).unique().tolist() == [7] else 1)
            statuses.append(os.wait()[1])
        done.set()
        assert not any(statuses), statuses
    """)


@pytest.mark.only_on("host")
def test_ctrl_c_ends_a_long_replay_and_the_graph_replays_again():
    run_python("""
        import os, signal, threading, time, torch, ascendc_ops
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
        progress, matrix = torch.zeros(1, device="npu"), torch.ones(1024, 1024, device="npu")
        graph = torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            progress.zero_()
            for _ in range(5000):
                progress += 1
                matrix @ matrix

        def interrupt_once_begun():
            while progress.item() < 1:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        for _ in range(2):
            progress.zero_()
            threading.Thread(target=interrupt_once_begun).start()
            try:
                graph.replay()
            except KeyboardInterrupt:
                assert 1 <= progress.item() < 5000
            else:
                raise AssertionError("the replay ran to its end")
        assert torch.ops.ascendc_ops.ascendc_add(matrix, matrix)[0, 0] == 2
    """)


@pytest.mark.slow
def test_exit_while_another_thread_replays():
    run_python("""
        import threading, time, torch, ascendc_ops
        x, graph = torch.zeros(1 << 16, device="npu"), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            for _ in range(100):
                x.copy_(torch.ops.ascendc_ops.ascendc_add(x, x).cos())

        def replay_for_ever():
            while True:
                graph.replay()

        threading.Thread(target=replay_for_ever, daemon=True).start()
        while x[0].item() == 0:
            time.sleep(0.001)
    """)
