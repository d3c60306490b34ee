"""Captures AscendC kernels into a graph, replays it on new data, checks the result and prints the speed-up."""

import timeit
from collections.abc import Callable

import torch

import ascendc_ops  # noqa: F401  (brings up the npu device and registers the ops)

LAYERS = 16
ops = torch.ops.ascendc_ops


def model(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    for _ in range(LAYERS):
        x = ops.ascendc_add(x, ops.ascendc_rms_norm(x, weight)[0])
    return x


def plain_pytorch(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    for _ in range(LAYERS):
        x = x + torch.nn.functional.rms_norm(x, weight.shape, weight, eps=1e-6)
    return x


def microseconds(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=20, repeat=5)) / 20 * 1e6


x, weight = torch.zeros(4, 256, device="npu"), torch.rand(256, device="npu")

graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):
    y = model(x, weight)  # The capture records the kernels and does not run them.

x.copy_(torch.randn(4, 256))  # A replay reads the tensors that were captured, so new data is copied into them.
graph.replay()
torch.testing.assert_close(y.cpu(), plain_pytorch(x.cpu(), weight.cpu()), rtol=1e-5, atol=1e-5)
print(f"A replay of {2 * LAYERS} AscendC kernels matches PyTorch on the CPU.")

eager, replay = microseconds(lambda: model(x, weight)), microseconds(graph.replay)
print(f"Eager {eager:.0f} us, replay {replay:.0f} us: a speed-up of {eager / replay:.1f}x.")
