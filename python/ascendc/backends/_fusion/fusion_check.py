"""Under the accuracy check, each fusion of a program runs beside what it replaced."""

import functools
import pprint
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ascendc import _runtime, config
from ascendc._accuracy import copies
from ascendc._accuracy import sources
from ascendc._accuracy import check
from ascendc.backends._dynamo import Boxed
from ascendc.library import _redeclare
from ascendc.library._registry import declared_ops


def audited(run: Boxed, audit: Mapping[str, Any], constants: object) -> Boxed:
    """The audit is a graph of its own, which goes as far as the last fusion and writes to nothing."""
    trials = _Trials(audit["fusions"])
    graph = functools.cache(lambda: sources.define(audit["code"]))

    def call(inputs: list[Any]) -> Any:
        if config.check_accuracy and not check.is_paused():
            if _runtime.is_capturing():
                check.say_unchecked("fusions", "a capture has no values. Run the function outside the graph")
            else:
                with check.unobserved():
                    graph()(constants, trials, *inputs)
        return run(inputs)

    return call


class _Trials:
    def __init__(self, fusions: Sequence[Mapping[str, Any]]) -> None:
        self._trials = [FusionTrial(**it) for it in fusions]

    def at(self, number: int, *args: Any) -> None:
        self._trials[number].check(args)


class FusionTrial(check.Trial):
    def __init__(self, name: str, replaced: str, replacement: str, lines: list[str]) -> None:
        self.title = f"fusion {name}"
        self._name, self._texts, self._lines = name, (replaced, replacement), lines

    @classmethod
    def from_script(cls, names: Mapping[str, Any]) -> "FusionTrial":
        _redeclare.declare_again(names["OPS"])
        found = cls(names["NAME"], "", "", names["LINES"])
        found._functions = [names["replaced"], names["replacement"]]
        return found

    def script_body(self) -> str:
        called = {"::".join(it) for it in re.findall(r"torch\.ops\.(\w+)\.(\w+)", "".join(self._texts))}
        ops = _redeclare.as_source(declared_ops[name] for name in sorted(called & declared_ops.keys()))
        facts = f'KIND = "fusion"\nNAME = {self._name!r}\nLINES = {pprint.pformat(self._lines, width=120)}\n\n{ops}'
        return "\n\n\n".join([facts, *self._texts])

    def run(self, args: Sequence[Any]) -> dict[str, Any]:
        return _labelled(self._functions[1](None, *args))

    def expect(self, args: Sequence[Any], is_exact: bool) -> dict[str, Any]:
        return _labelled(copies.call(self._functions[0], [None, *args], is_exact))

    def written(self, args: Sequence[Any]) -> list[torch.Tensor]:
        return []

    def source_lines(self, label: str) -> list[str]:
        return self._lines

    @functools.cached_property
    def _functions(self) -> list[Callable[..., Any]]:
        return [sources.define(text) for text in self._texts]


def _labelled(results: Sequence[Any]) -> dict[str, Any]:
    return {f"output {at}": it for at, it in enumerate(results)}
