"""Helpers of the compile stack's tests."""

import contextlib
import logging

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import ascendc


def compiled(function, **options):
    return torch.compile(function, **{"backend": "npugraph_ex", "fullgraph": True, "dynamic": True, **options})


def randn(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="npu").to(dtype)


def count(event):
    return ascendc.backends.counters()[event]


def captures():
    return count("captured_graphs")


def fused():
    return {name[6:]: times for name, times in ascendc.backends.counters().items() if name.startswith("fused_")}


@contextlib.contextmanager
def logged(name="ascendc.backends"):
    """Gives the list that the log's messages go to."""
    log, handler, messages = logging.getLogger(name), logging.Handler(), []
    handler.emit = lambda record: messages.append(record.getMessage())
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield messages
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def ops_run_by(function, *inputs, **options):
    """The names of the ops in the optimised graph, as they run on copies of the inputs."""
    names = []

    class Recorder(TorchDispatchMode):
        @classmethod
        def ignore_compile_internals(cls):
            return True

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            names.append(str(op).removeprefix("aten.").removesuffix(".default"))
            return op(*args, **kwargs or {})

    fast = compiled(function, options={"force_eager": True, **options})
    first, second = (pytree.tree_map_only(torch.Tensor, torch.clone, inputs) for _ in range(2))
    fast(*first)
    with Recorder():
        fast(*second)
    return names
