"""Times an op against its reference."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ascendc.testing._case import map_tensors
from ascendc.testing._op_under_test import Subject
from ascendc.testing._timing import Comparison, Replay, compare


def benchmark(
    op: Any,
    shape: Sequence[int],
    dtype: torch.dtype | None = None,
    *,
    reference: Callable[..., Any] | None = None,
    samples: Callable[..., Iterable[Any]] | None = None,
    rounds: int = 7,
) -> dict[str, Comparison]:
    """Times the op's first sample of that shape, in rounds that alternate with its reference.

    The keys are "eager", "graphed" and "torch.compile". In the last, the eager op meets the reference as Inductor
    compiles it for the CPU. Each value has `subject_seconds`, `peer_seconds` and `speedup`.
    """
    subject = Subject.of(op, reference, samples, None if dtype is None else [dtype])
    if not (made := subject.samples(subject.dtypes[0], tuple(shape))):
        raise ValueError(f"The samples of {subject.name} have nothing for shape {list(shape)}. Choose another.")
    ours, theirs, on_cpu = made[0], map_tensors(torch.clone, made[0]), map_tensors(torch.Tensor.cpu, made[0])
    compiled = torch.compile(subject.reference, dynamic=False)
    npu = torch.get_device_module("npu")

    def call(function: Callable[..., Any], arguments: Sequence[Any]) -> Callable[[], Any]:
        positional, keywords = subject.split(arguments)
        return lambda: function(*positional, **keywords)

    op_call, reference_call = call(subject.overload, ours), call(subject.reference, theirs)
    try:
        graphed_reference: Callable[[], Any] = Replay(reference_call)
    except RuntimeError:  # A reference may read values on the host, and then it can only run eagerly.
        graphed_reference = reference_call
    return {
        "eager": compare(op_call, reference_call, rounds, npu.synchronize),
        "graphed": compare(Replay(op_call), graphed_reference, rounds, npu.synchronize),
        "torch.compile": compare(op_call, call(compiled, on_cpu), rounds, npu.synchronize),
    }
