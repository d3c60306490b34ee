"""Writes graphs and tensors to disk, for debugging."""

import contextlib
import copy
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node

from ascendc._tensors import tensors_in
from ascendc.backends import _dynamo

TENSOR_DUMP_FORMAT = 1


def _new_folder(parent: Path, prefix: str) -> Path:
    """Creates a folder with the first free number, so that no earlier dump is overwritten."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        with contextlib.suppress(FileExistsError):
            (folder := parent / f"{prefix}_{number}").mkdir()
            return folder
    raise AssertionError


class DebugFolder:
    """Saves the graph after each pass, the program and each capture, given a folder or TORCH_COMPILE_DEBUG=1."""

    def __init__(self, parent: str | os.PathLike[str] | None = None) -> None:
        if parent is None and os.environ.get("TORCH_COMPILE_DEBUG") == "1":
            parent = Path(_dynamo.get_debug_dir(), "npugraph_ex")
        self._folder = None if parent is None else _new_folder(Path(parent), "graph")
        self._numbers = itertools.count()

    def add_graph(self, name: str, module: GraphModule) -> None:
        if self._folder:
            self.add_source(name, module.graph.python_code("self", verbose=True, include_stride=True).src)

    def add_source(self, name: str, source: str) -> None:
        if self._folder:
            (self._folder / f"{next(self._numbers):02}_{name}.py").write_text(source, encoding="utf-8")

    def add_capture(self, graph: Any) -> None:
        if self._folder:
            graph.debug_dump(self._folder / f"{next(self._numbers):02}_capture.json")


class TensorDumper(Interpreter):
    """Runs a graph op by op, and saves the arguments and results of each."""

    def __init__(self, module: GraphModule, root: str | os.PathLike[str]) -> None:
        super().__init__(GraphModule(module, copy.deepcopy(module.graph)))
        self._root = Path(root).absolute()

    def __call__(self, inputs: Sequence[Any]) -> Any:
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        size, rank = (torch.distributed.get_world_size(), torch.distributed.get_rank()) if distributed else (1, 0)
        self._folder = _new_folder(self._root / f"worldsize{size}_global_rank{rank}", "call")
        self._numbers = itertools.count()
        return self.run(*inputs)

    def run_node(self, node: Node) -> Any:
        if node.op != "call_function":
            return super().run_node(node)
        args, kwargs = _snapshot(self.fetch_args_kwargs_from_env(node))
        result = super().run_node(node)
        if tensors_in((args, kwargs, result)):
            after = _snapshot(self.fetch_args_kwargs_from_env(node)) if node.is_impure() else None
            record = {"format": TENSOR_DUMP_FORMAT, "op": str(node.target), "args": args, "kwargs": kwargs}
            path = self._folder / f"{next(self._numbers):04}_{node.name}.pt"
            torch.save({**record, "result": _snapshot(result), "arguments_after": after}, path)
        return result


def _snapshot(value: Any) -> Any:
    """Copies the value into plain containers of CPU tensors, which load with no device and with `weights_only`."""
    if isinstance(value, dict):
        return {name: _snapshot(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_snapshot(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", copy=True)
    return value if isinstance(value, bool | int | float | complex | str | None) else str(value)
