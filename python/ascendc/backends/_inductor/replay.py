"""Implements mode="reduce-overhead", by running the generated code under the GraphRunner of npugraph_ex."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ascendc import config, engines
from ascendc.backends._aot import Boxed
from ascendc.backends._options import Options
from ascendc.backends._program import Signature
from ascendc.backends._runner import GraphRunner


class _ViewOfInput(NamedTuple):
    """An output that is rebuilt after each replay, so that it aliases the caller's tensor and not the captured copy."""

    input: int
    dtype: torch.dtype
    size: torch.Size
    stride: tuple[int, ...]
    byte_offset: int  # From the input's first element.


def replayed(call: Boxed, fields: dict[str, Any]) -> Boxed:
    def forward(*inputs: Any) -> list[Any]:
        tensors = {index: value for index, value in enumerate(inputs) if isinstance(value, torch.Tensor)}
        owners = {id(tensors[index].untyped_storage()): index for index in tensors.keys() - fields["unused_inputs"]}
        return [_replace_view(output, inputs, owners) for output in call(list(inputs))]

    runner = GraphRunner(forward, Signature(**fields), Options(clone_output=True), title='mode="reduce-overhead"')
    needs_tuning = engines.current().autotunes_kernels

    def run(inputs: list[Any]) -> Any:
        nonlocal needs_tuning
        if needs_tuning or config.dump_fx_graph or config.force_fallback_kernel_id:
            needs_tuning = False
            return call(inputs)
        outputs = [_rebuild_view(out, inputs) if isinstance(out, _ViewOfInput) else out for out in runner(inputs)]
        inputs.clear()
        return outputs

    return run


def _replace_view(output: Any, inputs: Sequence[Any], owners: dict[int, int]) -> Any:
    if not isinstance(output, torch.Tensor) or (index := owners.get(id(output.untyped_storage()))) is None:
        return output
    byte_offset = _start_byte(output) - _start_byte(inputs[index])
    return _ViewOfInput(index, output.dtype, output.shape, output.stride(), byte_offset)


def _rebuild_view(view: _ViewOfInput, inputs: Sequence[Any]) -> torch.Tensor:
    base = inputs[view.input]
    if (base.dtype, base.shape, base.stride(), 0) == view[1:]:
        return base
    offset = (_start_byte(base) + view.byte_offset) // view.dtype.itemsize
    return base.new_empty(0, dtype=view.dtype).set_(base.untyped_storage(), offset, view.size, view.stride)


def _start_byte(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size()
