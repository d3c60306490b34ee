"""Describes one call site of a generated kernel, as plain data that generated code and saved scripts both hold.

The field names are the keys of SITE in those scripts, so they must not change.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch


@dataclasses.dataclass(frozen=True)
class Operand:
    """One of the kernel's arguments, as its graph sees it. Sizes are Python expressions in the site's symbols."""

    position: int
    dtype: str
    size: list[str]
    stride: list[str]
    offset: str
    device: str
    lines: list[str] = dataclasses.field(default_factory=list)  # For an output, the user's lines that produce it.
    is_random: bool = False

    def view(self, args: Sequence[Any], symbols: dict[str, Any]) -> torch.Tensor:
        memory = args[self.position]
        if not isinstance(memory, torch.Tensor):  # A Triton kernel gets a 0-d CPU tensor as a number.
            return torch.tensor(memory, dtype=getattr(torch, self.dtype))
        text = f"[{', '.join(self.size)}], [{', '.join(self.stride)}], {self.offset}"
        size, stride, offset = eval(text, {"math": math, "torch": torch}, symbols)
        return memory.as_strided(size, stride, memory.storage_offset() + offset)


@dataclasses.dataclass(frozen=True)
class Site:
    kernel: str
    device: int
    scheduler_nodes: str
    names: list[str]  # Of the kernel's arguments. `reads` and `writes` hold positions in this list.
    reads: list[int]
    writes: list[int]
    # The graph takes the inputs and then the symbols. A launch passes the symbols after the kernel's arguments.
    graph: str = ""
    symbols: list[str] = dataclasses.field(default_factory=list)
    inputs: list[Operand] = dataclasses.field(default_factory=list)
    outputs: list[Operand] = dataclasses.field(default_factory=list)
    why_no_graph: str = ""

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> "Site":
        operands = {key: [Operand(**operand) for operand in fields[key]] for key in ("inputs", "outputs")}
        return cls(**{**fields, **operands})
