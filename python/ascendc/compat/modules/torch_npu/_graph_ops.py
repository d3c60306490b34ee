"""`torch.ops.npu`: printing and saving a tensor from inside a graph, as each replay computes it."""

import collections
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from ascendc import npu

_library = torch.library.Library("npu", "FRAGMENT")
_file_numbers = collections.defaultdict[Path, "itertools.count[int]"](itertools.count)


def _define(schema: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        name = schema.partition("(")[0]
        _library.impl(name, function, "CompositeExplicitAutograd")
        _library.impl(name, lambda *args, **kwargs: None, "Meta")
        packet, _, overload = name.partition(".")
        # It returns nothing, so tracing would drop it as dead code.
        torch.fx.node.has_side_effect(getattr(torch.ops.npu, packet))
        torch.fx.node.has_side_effect(getattr(getattr(torch.ops.npu, packet), overload or "default"))
        return function

    return register


def _device_index(tensors: Sequence[torch.Tensor]) -> int:
    return next((it.device.index for it in tensors if it.device.type == "npu"), npu.current_device())


def _in_stream_order(action: Callable[[list[torch.Tensor]], None], tensors: Sequence[torch.Tensor]) -> None:
    """Hands host copies to `action`: now, or in each replay."""

    def callback(aliases: list[torch.Tensor]) -> None:
        action([it.to("cpu", copy=True) for it in aliases])

    callback.__name__ = action.__name__
    npu._launch_host_func(npu.current_stream(_device_index(tensors)), callback, [it.detach() for it in tensors])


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
def _save(tensor: torch.Tensor, *, save_path: str | None = None, overwrite: bool = False) -> None:
    file = _file_for([tensor], save_path, overwrite)

    def save(copies: list[torch.Tensor]) -> None:
        torch.save(copies[0], file)

    _in_stream_order(save, [tensor])


@_define("save_npugraph_tensor.tensor_list(Tensor[] input, *, str? save_path=None, bool overwrite=False) -> ()")
def _save_list(tensors: list[torch.Tensor], *, save_path: str | None = None, overwrite: bool = False) -> None:
    file = _file_for(tensors, save_path, overwrite)

    def save(copies: list[torch.Tensor]) -> None:
        torch.save(copies, file)

    _in_stream_order(save, tensors)


print_npugraph_tensor = torch.ops.npu.print_npugraph_tensor


def save_npugraph_tensor(
    input: torch.Tensor | Sequence[torch.Tensor], *, save_path: str | None = None, overwrite: bool = False
) -> None:
    """Picks the overload itself: torch prints the arguments of each that it rejects, which a capture forbids."""
    op = torch.ops.npu.save_npugraph_tensor
    (op.default if isinstance(input, torch.Tensor) else op.tensor_list)(input, save_path=save_path, overwrite=overwrite)
