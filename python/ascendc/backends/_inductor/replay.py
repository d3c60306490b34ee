"""Implements mode="reduce-overhead", by running the generated code under the GraphRunner of npugraph_ex."""

from collections.abc import Sequence
from typing import Any

import torch

from ascendc import config, engines
from ascendc.backends._aot import Boxed
from ascendc.backends._options import Options
from ascendc.backends._program import Signature
from ascendc.backends._runner import GraphRunner


def replayed(call: Boxed, fields: dict[str, Any]) -> Boxed:
    def forward(*inputs: Any) -> list[Any]:
        tensors = {index: value for index, value in enumerate(inputs) if isinstance(value, torch.Tensor)}
        owners = {id(tensors[index].untyped_storage()): index for index in tensors.keys() - fields["unused_inputs"]}
        return [_replace_view(output, inputs, owners) for output in call(list(inputs))]

    runner = GraphRunner(forward, Signature(**fields), Options(clone_output=True), title='mode="reduce-overhead"')
    # A Triton kernel is tuned at its first launch, which must be outside a capture.
    needs_tuning = engines.current().uses_triton

    def run(inputs: list[Any]) -> Any:
        nonlocal needs_tuning
        if needs_tuning or config.dump_fx_graph or config.force_fallback_kernel_id:
            needs_tuning = False
            return call(inputs)
        outputs = [output(inputs) if callable(output) else output for output in runner(inputs)]
        inputs.clear()
        return outputs

    return run


def _replace_view(output: Any, inputs: Sequence[Any], owners: dict[int, int]) -> Any:
    """Replaces a view of an input by a function that rebuilds it after each replay.

    The view then aliases the caller's tensor, and not the captured copy.
    """
    if not isinstance(output, torch.Tensor) or (index := owners.get(id(output.untyped_storage()))) is None:
        return output
    dtype, size, stride = output.dtype, output.shape, output.stride()
    byte_offset = _start_byte(output) - _start_byte(inputs[index])

    def rebuild(later_inputs: Sequence[Any]) -> torch.Tensor:
        base = later_inputs[index]
        if byte_offset == 0 and (base.dtype, base.shape, base.stride()) == (dtype, size, stride):
            return base
        offset = (_start_byte(base) + byte_offset) // dtype.itemsize
        return base.new_empty(0, dtype=dtype).set_(base.untyped_storage(), offset, size, stride)

    return rebuild


def _start_byte(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size()
