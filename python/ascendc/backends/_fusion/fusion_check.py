"""The accuracy check of fusions, which compares each fused op with the ops that it replaced."""

import functools
import pprint
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascendc import _runtime, config
from ascendc._accuracy import check, copies, sources
from ascendc.backends._aot import Boxed
from ascendc.library import _redeclare
from ascendc.library._registry import declared_ops


def with_fusion_checks(run: Boxed, record: Mapping[str, Any], constants: object) -> Boxed:
    """Wraps a compiled program. While the check is on, each call first runs the graph from `fusion_record`."""
    checks = [FusionCheck(**fusion) for fusion in record["fusions"]]
    graph = functools.cache(lambda: sources.define(record["code"]))

    def call(inputs: list[Any]) -> Any:
        if config.check_accuracy and not check.is_paused.get():
            if _runtime.is_capturing():
                check.warn_skipped("fusions", "a capture has no values. Run the function outside the graph")
            else:
                with check.isolated():
                    graph()(constants, *checks, *inputs)
        return run(inputs)

    return call


class FusionCheck(check.AccuracyCheck):
    def __init__(self, name: str, replaced: str, replacement: str, lines: list[str]) -> None:
        """`replaced` and `replacement` are the sources of two functions with the same parameters."""
        self.title = f"fusion {name}"
        self._name, self._sources, self._lines = name, (replaced, replacement), lines

    @classmethod
    def from_script(cls, script: Mapping[str, Any]) -> "FusionCheck":
        _redeclare.redeclare(script["OPS"])
        rebuilt = cls(script["NAME"], "", "", script["LINES"])
        rebuilt._functions = [script["replaced"], script["replacement"]]
        return rebuilt

    def run(self, args: Sequence[Any]) -> dict[str, Any]:
        return _labelled(self._functions[1](None, *args))

    def run_reference(self, args: Sequence[Any], in_float64: bool) -> dict[str, Any]:
        return _labelled(copies.call(self._functions[0], [None, *args], in_float64))

    def script_body(self) -> str:
        called = set(map("::".join, re.findall(r"torch\.ops\.(\w+)\.(\w+)", "".join(self._sources))))
        ops = _redeclare.locations_source(declared_ops[name] for name in sorted(called & declared_ops.keys()))
        header = f'KIND = "fusion"\nNAME = {self._name!r}\nLINES = {pprint.pformat(self._lines, width=120)}\n\n{ops}'
        return "\n\n\n".join([header, *self._sources])

    def source_lines(self, label: str) -> list[str]:
        return self._lines

    @functools.cached_property
    def _functions(self) -> list[Callable[..., Any]]:
        return [sources.define(source) for source in self._sources]


def _labelled(results: Sequence[Any]) -> dict[str, Any]:
    return {f"output {index}": result for index, result in enumerate(results)}
