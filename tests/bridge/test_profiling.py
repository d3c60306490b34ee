"""Kernels and replays as events of torch.profiler."""

import collections

import pytest
import torch

import ascendc
from support import capture

pytestmark = pytest.mark.torch_internals


@pytest.fixture(scope="module")
def step(load_source):
    kernels = load_source('extern "C" __global__ __aicore__ void my_kernel(GM_ADDR x) {}')
    x = torch.ones(8, device="npu")

    def step():
        kernels.my_kernel[1](x)
        kernels.my_kernel[2](x)
        return x.sin()

    return step


def events_of(action, **options):
    with torch.profiler.profile(**options) as profile:
        action()
        torch.npu.synchronize()
    return collections.Counter(event.name for event in profile.events())


@pytest.mark.only_on("host")
@pytest.mark.parametrize("is_checked", [False, True])
def test_kernels_show_by_name_eagerly_and_in_a_replay(step, is_checked):
    graph, _ = capture(step)
    with ascendc.check(is_checked):
        eager, replayed = events_of(step), events_of(graph.replay)
    assert eager["my_kernel"] == replayed["my_kernel"] == 2
    assert replayed["aten::sin.out"] == 1


@pytest.mark.only_on("cuda")
def test_kernels_show_by_name_among_the_gpus_events(step):
    graph, _ = capture(step)
    for action in (step, graph.replay):
        assert events_of(action, activities=[torch.profiler.ProfilerActivity.CUDA])["ascendc_kernel_my_kernel"] >= 2


@pytest.mark.only_on("host")
def test_a_capture_runs_no_kernel(step):
    assert events_of(lambda: capture(step))["my_kernel"] == 0
