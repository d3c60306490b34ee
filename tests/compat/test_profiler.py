"""torch_npu's profiler."""

import json

import pytest

from support import ASCENDC, ENGINE, run_python

pytestmark = [pytest.mark.slow, pytest.mark.torch_internals]

KERNEL = "add" if ENGINE == "host" else "ascendc_kernel_add"
SCRIPT = """
    import torch, torch_npu, ascendc_ops
    from torch_npu import profiler

    x, graph = torch.ones(8, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        torch.ops.ascendc_ops.ascendc_add(x, x)
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=1, warmup=1, active=3, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler("."),
        experimental_config=profiler._ExperimentalConfig(profiler_level=profiler.ProfilerLevel.Level1),
    ) as profile:
        for _ in range(6):
            graph.replay()
            torch.npu.synchronize()
            profile.step()
"""


def test_the_trace_has_the_kernels_of_the_scheduled_steps(tmp_path):
    run_python(SCRIPT, launcher=[*ASCENDC, "run"], cwd=tmp_path)
    (trace,) = tmp_path.iterdir()
    names = [event.get("name", "") for event in json.loads(trace.read_text())["traceEvents"]]
    assert sum(name.startswith(KERNEL) for name in names) == 3, set(names)
