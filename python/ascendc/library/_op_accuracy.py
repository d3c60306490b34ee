"""A declared op beside its reference."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime, _user_code
from ascendc._accuracy import copies
from ascendc._accuracy import sources
from ascendc._accuracy import check
from ascendc._tensors import tensors_in
from ascendc.library import _dispatcher
from ascendc.library import _redeclare

if TYPE_CHECKING:
    from ascendc.library._declaration import Op


def checked_call(op: "Op", args: Sequence[Any], execute: Callable[[Sequence[Any]], Any]) -> Any:
    """`execute` takes all of the op's arguments as one list."""
    if check.is_paused():
        return execute(args)
    call = OpTrial(op, execute)
    if op._reference is None:
        check.say_unchecked(call.title, f"it has no reference. Decorate one with @{op._allocate.__name__}.reference")
    elif _runtime.is_capturing():
        check.say_unchecked(call.title, "a capture has no values. Run it outside the graph")
    else:
        call.check(args)
        return call.result
    return execute(args)


class OpTrial(check.Trial):
    def __init__(self, op: "Op", execute: Callable[[Sequence[Any]], Any]) -> None:
        self.title = f"op {op.name}"
        self._op, self._execute = op, execute
        self.result: Any = None

    @classmethod
    def from_script(cls, names: Mapping[str, Any]) -> "OpTrial":
        (op,) = _redeclare.declare_again(names["OPS"])
        return cls(op, lambda args: op._arguments.positional(op)(*args))

    def script_body(self) -> str:
        return f'KIND = "op"\n\n{_redeclare.as_source([self._op])}'

    def run(self, args: Sequence[Any]) -> dict[str, Any]:
        self.result = self._execute(args)
        return self._labelled(self.result, args)

    def expect(self, args: Sequence[Any], is_exact: bool) -> dict[str, Any]:
        reference = self._op._reference
        assert reference is not None
        own = pytree.tree_map_only(torch.Tensor, lambda it: it.detach().to("cpu", copy=True), list(args))
        result = copies.call(self._op._arguments.positional(reference), own, is_exact)
        return self._labelled(result if _dispatcher.return_count(self._op._overload) else None, own)

    def written(self, args: Sequence[Any]) -> list[torch.Tensor]:
        return tensors_in(list(self._mutated(args).values()))

    def source_lines(self, label: str) -> list[str]:
        file, _, line = _user_code.script_site().decode(errors="replace").rpartition(":")
        return [sources.cite(file, int(line))] if file else []

    def _mutated(self, args: Sequence[Any]) -> dict[str, Any]:
        return {name: it for name, it in zip(self._op._names, args, strict=True) if name in self._op._mutates}

    def _labelled(self, result: Any, args: Sequence[Any]) -> dict[str, Any]:
        labelled = {f"output {at}": it for at, it in enumerate(pytree.tree_leaves(result)) if it is not None}
        for name, value in self._mutated(args).items():
            for at, tensor in enumerate(tensors_in(value)):
                labelled[f"argument '{name}'" + ("" if tensor is value else f"[{at}]")] = tensor
        return labelled
