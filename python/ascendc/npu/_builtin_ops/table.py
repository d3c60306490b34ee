"""Each built-in op, as a composition of ATen ops. None reads a value on the host, so all can be captured.

An op that has aclnn functions also needs its row in csrc/aclnn/builtin_functions.cpp.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ascendc.npu._builtin_ops import rotated_boxes
from ascendc.npu._builtin_ops.op import COMMAND, BuiltinOp, Scalar, Unused

OPS: dict[str, BuiltinOp] = {}
_GELU_SLOPE = 1.702


def _op(name: str) -> Callable[[Callable[..., Tensor]], None]:
    return lambda function: OPS.update({name: BuiltinOp(name, function)})


def _wide(x: Tensor) -> Tensor:
    """A composition of several ops then rounds only once."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


@_op("Add")
def _add(x: Tensor, y: Tensor, alpha: Scalar, out: Tensor) -> Tensor:
    return torch.add(x, y, alpha=_whole(alpha))


@_op("Adds")
def _adds(x: Tensor, y: Scalar, alpha: Scalar, out: Tensor) -> Tensor:
    return torch.add(x, y, alpha=_whole(alpha))


@_op("Sub")
def _sub(x: Tensor, y: Tensor, alpha: Scalar, out: Tensor) -> Tensor:
    return torch.sub(x, y, alpha=_whole(alpha))


def _whole(alpha: float) -> float:
    """Bindings write 1.0 whatever the dtype, and torch refuses that for integer tensors."""
    return 1 if alpha == 1 else alpha


@_op("Mul")
def _mul(x: Tensor, y: Tensor, out: Tensor) -> Tensor:
    return x * y


@_op("Muls")
def _muls(x: Tensor, y: Scalar, out: Tensor) -> Tensor:
    return x * y


@_op("Div")
def _div(x: Tensor, y: Tensor, out: Tensor) -> Tensor:
    return x / y


@_op("Cast")
def _cast(x: Tensor, dtype: torch.dtype, out: Tensor) -> Tensor:
    if dtype != out.dtype:
        raise TypeError(f"'dtype' is {dtype}, but 'out' is {out.dtype}.")
    return x.to(dtype, copy=True)


@_op("Cat")
def _cat(tensors: list[Tensor], dim: int, out: Tensor) -> Tensor:
    return torch.cat(tensors, dim)


@_op("InplaceZero")
def _zero(out: Tensor) -> Tensor:
    return out.zero_()


@_op("InplaceFillScalar")
def _fill(out: Tensor, value: Scalar) -> Tensor:
    return out.fill_(value)


@_op("FastGelu")
def _fast_gelu(x: Tensor, out: Tensor) -> Tensor:
    x = _wide(x)
    return x * torch.sigmoid(_GELU_SLOPE * x)


@_op("FastGeluBackward")
def _fast_gelu_backward(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    scaled = _GELU_SLOPE * _wide(x)
    gate = torch.sigmoid(scaled)
    return grad * (gate + scaled * gate * (1 - gate))


@_op("IndexSelect")
def _index_select(x: Tensor, dim: int, index: Tensor, out: Tensor) -> Tensor:
    return x.index_select(dim, index)


@_op("IndexAddV2")
def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Scalar, mode: int, out: Tensor) -> Tensor:
    """`mode` only chooses among the vendor's kernels."""
    return x.index_add(dim, index, source, alpha=_whole(alpha))


@_op("MaxPool2dWithMask")
def _max_pool(
    x: Tensor,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    out: Tensor,
    mask: Unused,
) -> Tensor:
    """The mask has a private layout, which only the vendor's backward op reads."""
    return torch.max_pool2d(x, kernel, stride, padding, dilation, ceil_mode)


@_op("ThreeInterpolateBackward")
def _three_interpolate_backward(grad: Tensor, index: Tensor, weight: Tensor, points: int, out: Tensor) -> Tensor:
    _check_neighbours(index, weight, len(grad))
    if grad.shape[2:] != (index.shape[1], 1):
        raise ValueError(f"'grad' must have the shape [b, c, {index.shape[1]}, 1], but has {list(grad.shape)}.")
    shares = (_wide(grad) * weight[:, None]).flatten(2)
    sums = shares.new_zeros(*grad.shape[:2], points)
    return sums.scatter_add_(2, index.flatten(1)[:, None].long().expand_as(shares), shares)[..., None]


@_op(COMMAND + "ThreeInterpolate")
def _three_interpolate(features: Tensor, index: Tensor, weight: Tensor, out: Tensor) -> Tensor:
    """`features` is [b, m, c] and the result [b, n, c], though callers give `out` any shape of that size."""
    _check_neighbours(index, weight, len(features))
    channels = features.shape[-1]
    neighbours = _wide(features).gather(1, index.flatten(1)[..., None].long().expand(-1, -1, channels))
    return (neighbours.view(*index.shape, channels) * weight[..., None]).sum(2).reshape(out.shape)


def _check_neighbours(index: Tensor, weight: Tensor, batch: int) -> None:
    if index.shape != weight.shape or index.dim() != 3 or (len(index), index.shape[2]) != (batch, 3):
        shapes = f"{list(index.shape)} and {list(weight.shape)}"
        raise ValueError(f"'index' and 'weight' must both have the shape [{batch}, n, 3], but have {shapes}.")
    _check_integers("index", index)


def _check_integers(name: str, index: Tensor) -> None:
    if index.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"'{name}' must be int32 or int64, but is {index.dtype}.")


@_op(COMMAND + "ReluGrad")
def _relu_grad(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return torch.ops.aten.threshold_backward(grad, x, 0)


@_op(COMMAND + "UnsortedSegmentSum")
def _segment_sum(x: Tensor, ids: Tensor, segments: Tensor, out: Tensor, *, check_ids: bool = False) -> Tensor:
    """The shape of `out` says how many segments there are. An id outside them adds to a spare row, which is dropped."""
    _check_integers("ids", ids)
    if x.shape[: ids.dim()] != ids.shape:
        raise ValueError(f"the shape of 'x', {list(x.shape)}, must start with that of 'ids', {list(ids.shape)}.")
    count, row, ids = len(out), x.shape[ids.dim() :], ids.flatten()
    rows = _wide(x).reshape(len(ids), *row)
    targets = ids.masked_fill((ids < 0) | (ids >= count), count)
    return rows.new_zeros(count + 1, *row).index_add_(0, targets, rows)[:count]


@_op(COMMAND + "RotatedOverlaps")
def _rotated_overlaps(boxes: Tensor, queries: Tensor, out: Tensor, *, trans: bool = False) -> Tensor:
    return rotated_boxes.overlaps(*rotated_boxes.paired(_wide(boxes), _wide(queries), are_corners=trans))


@_op(COMMAND + "RotatedIou")
def _rotated_iou(
    boxes: Tensor,
    queries: Tensor,
    out: Tensor,
    *,
    trans: bool = False,
    mode: str = "iou",
    is_cross: bool = True,
    value: float = 0.0,
) -> Tensor:
    """`value` is a tolerance for corners that lie on an edge, and this method needs none."""
    if mode not in ("iou", "iof") or not is_cross:
        raise ValueError("only the modes 'iou' and 'iof' are supported, with is_cross set.")
    first, second = rotated_boxes.paired(_wide(boxes), _wide(queries), are_corners=trans)
    shared = rotated_boxes.overlaps(first, second)
    whole = first.area if mode == "iof" else first.area + second.area - shared
    return shared / whole.clamp(min=torch.finfo(shared.dtype).tiny)
