"""The area that two rotated rectangles share."""

from typing import NamedTuple

import torch
from torch import Tensor


class Boxes(NamedTuple):
    centre: Tensor  # These two end in a dimension for x and y.
    half_size: Tensor
    angle: Tensor  # In radians.

    @property
    def area(self) -> Tensor:
        return 4 * self.half_size[..., 0] * self.half_size[..., 1]


def paired(boxes: Tensor, queries: Tensor, *, are_corners: bool) -> tuple[Boxes, Boxes]:
    """Each is [b, 5, count]: a centre and a size, or two corners, and then degrees. The pair broadcasts."""
    if any(rows.dim() != 3 or rows.shape[:2] != (len(boxes), 5) for rows in (boxes, queries)):
        raise ValueError(
            f"its boxes must be [b, 5, n] and [b, 5, k], but are {list(boxes.shape)} and {list(queries.shape)}."
        )

    def read(rows: Tensor) -> Boxes:
        first, second, angle = rows[..., :2], rows[..., 2:4], rows[..., 4].deg2rad()
        if are_corners:
            return Boxes((first + second) / 2, (second - first).abs() / 2, angle)
        return Boxes(first, second.abs() / 2, angle)

    return read(boxes.mT[:, :, None]), read(queries.mT[:, None])


def overlaps(first: Boxes, second: Boxes) -> Tensor:
    """Presses the outline of `first` into `second`. The parts that lay outside then enclose nothing."""
    width, height = first.half_size.unbind(-1)
    across, up = torch.stack([width, -width, -width, width], -1), torch.stack([height, height, -height, -height], -1)
    # From here on the axes are those of `second`, and each edge of `first` has a row.
    offset = first.centre - second.centre
    centre = _turned(offset[..., 0], offset[..., 1], -second.angle)
    starts = centre[..., None, :] + _turned(across, up, (first.angle - second.angle)[..., None])
    steps, limit = starts.roll(-1, -2) - starts, second.half_size[..., None, :]
    # A pressed edge bends where it crosses the line of a side.
    crossings = [(side - starts) / steps for side in (-limit, limit)]
    bends = torch.cat([torch.zeros_like(starts[..., :1]), *crossings], -1).nan_to_num(0).clamp(0, 1).sort().values
    points = (starts[..., None, :] + bends[..., None] * steps[..., None, :]).flatten(-3, -2)
    x, y = points.clamp(-limit, limit).unbind(-1)
    area = ((x + x.roll(-1, -1)) * (y.roll(-1, -1) - y)).sum(-1) / 2
    # The sum leaves rounding errors where the boxes are apart, and callers compare with 0.
    return area.masked_fill(area < 4 * torch.finfo(area.dtype).eps * second.area, 0)


def _turned(x: Tensor, y: Tensor, angle: Tensor) -> Tensor:
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], -1)
