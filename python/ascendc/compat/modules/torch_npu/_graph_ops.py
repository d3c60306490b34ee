"""The ops in `torch.ops.npu` that print or save a tensor from inside a graph, on each replay."""

import collections
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from ascendc import npu
from ascendc._tensors import tensors_in

from ._ops import library

_file_numbers = collections.defaultdict[Path, "itertools.count[int]"](itertools.count)


def _define(schema: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        name = schema.partition("(")[0]
        library.impl(name, function, "CompositeExplicitAutograd")
        library.impl(name, lambda *args, **kwargs: None, "Meta")
        packet, _, overload = name.partition(".")
        # The op returns nothing, so tracing would otherwise remove it as dead code.
        torch.fx.node.has_side_effect(getattr(torch.ops.npu, packet))
        torch.fx.node.has_side_effect(getattr(getattr(torch.ops.npu, packet), overload or "default"))
        return function

    return register


def _device_index(tensors: Sequence[torch.Tensor]) -> int:
    return next((tensor.device.index for tensor in tensors if tensor.device.type == "npu"), npu.current_device())


def _in_stream_order(action: Callable[[list[torch.Tensor]], None], tensors: Sequence[torch.Tensor]) -> None:
    """Passes host copies of the tensors to `action`. During a capture, that happens on each replay instead."""

    def callback(aliases: list[torch.Tensor]) -> None:
        action([alias.to("cpu", copy=True) for alias in aliases])

    callback.__name__ = action.__name__
    stream = npu.current_stream(_device_index(tensors))
    npu._launch_host_func(stream, callback, [tensor.detach() for tensor in tensors])


def _file_for(tensors: Sequence[torch.Tensor], save_path: str | None, overwrite: bool) -> Path:
    given = Path("tensor" if save_path is None else save_path).absolute()
    if save_path == "" or (save_path is not None and given.is_dir()):
        raise ValueError(f"save_npugraph_tensor: save_path must name a file, as in 'dump/x.pt', but got {save_path!r}.")
    given.parent.mkdir(parents=True, exist_ok=True)
    base = given.with_name(f"{given.stem}_device_{_device_index(tensors)}")
    return Path(f"{base}.pt" if overwrite else f"{base}_{next(_file_numbers[base])}.pt")


@_define("print_npugraph_tensor(Tensor input, *, str? tensor_name=None) -> ()")
def _print(tensor: torch.Tensor, *, tensor_name: str | None = None) -> None:
    def print_tensor(copies: list[torch.Tensor]) -> None:
        label = f"{tensor_name}=" if tensor_name else ""
        print(f"{label}{copies[0]!r}, shape={tuple(copies[0].shape)}, dtype={copies[0].dtype}", flush=True)

    _in_stream_order(print_tensor, [tensor])


@_define("save_npugraph_tensor(Tensor input, *, str? save_path=None, bool overwrite=False) -> ()")
@_define("save_npugraph_tensor.tensor_list(Tensor[] input, *, str? save_path=None, bool overwrite=False) -> ()")
def _save(input: torch.Tensor | list[torch.Tensor], *, save_path: str | None = None, overwrite: bool = False) -> None:
    tensors = tensors_in(input)
    is_single = isinstance(input, torch.Tensor)
    file = _file_for(tensors, save_path, overwrite)

    def save(copies: list[torch.Tensor]) -> None:
        torch.save(copies[0] if is_single else copies, file)

    _in_stream_order(save, tensors)


print_npugraph_tensor = torch.ops.npu.print_npugraph_tensor


def save_npugraph_tensor(
    input: torch.Tensor | Sequence[torch.Tensor], *, save_path: str | None = None, overwrite: bool = False
) -> None:
    """Picks the overload here, since torch would print the tensors for each one it rejects, which a capture forbids."""
    op = torch.ops.npu.save_npugraph_tensor
    (op.default if isinstance(input, torch.Tensor) else op.tensor_list)(input, save_path=save_path, overwrite=overwrite)
