"""What is known about one call of a generated kernel, as plain data that the generated code and a dump both carry."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch


@dataclasses.dataclass(frozen=True)
class Operand:
    """How a graph sees one of the kernel's arguments. Sizes are Python expressions in the site's symbols."""

    position: int
    dtype: str
    size: list[str]
    stride: list[str]
    offset: str
    device: str
    lines: list[str] = dataclasses.field(default_factory=list)  # Of the user's, behind an output.
    is_random: bool = False

    def view(self, args: Sequence[Any], symbols: dict[str, Any]) -> torch.Tensor:
        memory = args[self.position]
        if not isinstance(memory, torch.Tensor):  # Triton takes a scalar on the host as a number.
            return torch.tensor(memory, dtype=getattr(torch, self.dtype))
        text = f"[{', '.join(self.size)}], [{', '.join(self.stride)}], {self.offset}"
        size, stride, offset = eval(text, {"math": math, "torch": torch}, symbols)
        return memory.as_strided(size, stride, memory.storage_offset() + offset)

    def __str__(self) -> str:
        size, stride = (f"({', '.join(it)}{',' * (len(it) == 1)})" for it in (self.size, self.stride))
        device = "" if self.device == "cpu" else f", device='{self.device}'"
        dtype = "" if self.dtype == "float32" else f", dtype=torch.{self.dtype}"
        return f"FakeTensor(...{device}, size={size}{dtype}, strides={stride})"


@dataclasses.dataclass(frozen=True)
class Site:
    kernel: str
    device: int
    scheduler_nodes: str
    names: list[str]  # Of the kernel's arguments.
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
        return cls(**{**fields, **{key: [Operand(**it) for it in fields[key]] for key in ("inputs", "outputs")}})

    def as_comment(self) -> str:
        """In upstream's format."""
        lines = [f"SchedulerNodes: {self.scheduler_nodes}"]
        if not self.graph:
            lines.append(f"It has no graph, because {self.why_no_graph}.")
        else:
            lines += ["Graph Module str:", "GraphModule()", "", *self.graph.splitlines(), ""]
            lines.append(f" inputs: [{', '.join(map(str, self.inputs))}]")
            lines.append(f" outputs: [{', '.join(map(str, self.outputs))}]")
        return "\n".join(f"# {line}".rstrip() for line in lines)
