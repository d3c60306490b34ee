"""Times an op against its reference."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ascendc._accuracy.copies import map_tensors, on_cpu
from ascendc.testing._op_under_test import OpUnderTest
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

    The keys are "eager", "graphed" and "torch.compile". In the last, the eager op is compared with the reference as
    Inductor compiles it for the CPU. Each value has `subject_seconds` for the op, `peer_seconds` and `speedup`.
    """
    tested = OpUnderTest(op, reference, samples, None if dtype is None else [dtype])
    if not (made := tested.samples(tested.dtypes[0], tuple(shape))):
        raise ValueError(f"The samples of {tested.name} have nothing for shape {list(shape)}. Choose another.")
    sample = made[0]
    compiled = torch.compile(tested.reference, dynamic=False)
    npu = torch.get_device_module("npu")

    def call(function: Callable[..., Any], arguments: Sequence[Any]) -> Callable[[], Any]:
        positional, keywords = tested.split(arguments)
        return lambda: function(*positional, **keywords)

    op_call, reference_call = call(tested.overload, sample), call(tested.reference, map_tensors(torch.clone, sample))
    try:
        graphed_reference: Callable[[], Any] = Replay(reference_call)
    except RuntimeError:  # A reference may read values on the host, and then it can only run eagerly.
        graphed_reference = reference_call
    return {
        "eager": compare(op_call, reference_call, rounds, npu.synchronize),
        "graphed": compare(Replay(op_call), graphed_reference, rounds, npu.synchronize),
        "torch.compile": compare(op_call, call(compiled, on_cpu(sample)), rounds, npu.synchronize),
    }
