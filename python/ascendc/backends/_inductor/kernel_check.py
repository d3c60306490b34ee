"""A generated kernel beside the graph of the ops that were fused into it."""

import dataclasses
import functools
import pprint
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ascendc._accuracy import copies, sources
from ascendc._accuracy.check import Trial, log, say_unchecked
from ascendc.backends._inductor.kernels import Compiler, Definition, Kernel
from ascendc.backends._inductor.site import Operand, Site

_UNFUSE_RANDOM_OPS = "Set torch._inductor.config.fallback_random = True, which keeps them out of kernels"


class KernelTrial(Trial):
    def __init__(self, kernel: Kernel, definition: Definition | None, site: Site) -> None:
        self.title = f"kernel {site.kernel}"
        self._kernel, self._definition, self._site = kernel, definition, site

    @classmethod
    def from_script(cls, names: Mapping[str, Any]) -> "KernelTrial":
        if names["DEFINITION"] is None:
            raise NotImplementedError("Inductor chooses among several kernels here. Switch triton.multi_kernel off.")
        definition, site = Definition._make([*names["DEFINITION"], names["KERNEL"]]), Site.parse(names["SITE"])
        compiler = Compiler()
        compiler.wait(scope := {"kernel": getattr(compiler, definition.method)(definition.head, definition.source)})
        trial = cls(Kernel.of(scope["kernel"], definition, site), definition, site)
        if "forward" in names:
            trial._forward = names["forward"]
        return trial

    def script_body(self) -> str:
        site, definition = self._site, self._definition
        graph = site.graph or f"# It has no graph, because {site.why_no_graph}."
        fields = dataclasses.asdict(dataclasses.replace(site, graph=""))
        return "\n\n".join(
            [
                'KIND = "kernel"',
                f"# SchedulerNodes: {site.scheduler_nodes}\n{graph}\n",
                f"DEFINITION = {definition and tuple(definition[:2])!r}",
                f"KERNEL = r'''{definition.source if definition else ''}'''",
                f"SITE = {pprint.pformat(fields, width=120, compact=True, sort_dicts=False)}",
            ]
        )

    def run(self, args: Sequence[Any]) -> dict[str, torch.Tensor]:
        self._kernel.launch(*args[: len(self._site.names)])
        return {label: it.view(args, self._symbols(args)) for label, it in self._checked.items()}

    def expect(self, args: Sequence[Any], is_exact: bool) -> dict[str, torch.Tensor]:
        return {self._label(output): value for output, value in self._evaluate(args, is_exact)}

    def run_graph_instead(self, args: Sequence[Any]) -> None:
        if any(it.is_random for it in self._site.outputs):
            _say_draws_differ(self.title)
        with torch.no_grad(), torch.autocast("npu", enabled=False):
            for output, value in self._evaluate(copies.kept_from(self.written(args), args), is_exact=False):
                output.view(args, self._symbols(args)).data.copy_(value)  # A kernel leaves versions alone, too.

    def written(self, args: Sequence[Any]) -> list[torch.Tensor]:
        return [args[position] for position in self._site.writes]

    def source_lines(self, label: str) -> list[str]:
        return self._checked[label].lines

    @functools.cached_property
    def _forward(self) -> Callable[..., Any]:
        return sources.define(self._site.graph)

    @functools.cached_property
    def _checked(self) -> dict[str, Operand]:
        if skipped := [self._label(it) for it in self._site.outputs if it.is_random]:
            say_unchecked(f"{', '.join(skipped)} of {self.title}", f"of random numbers. {_UNFUSE_RANDOM_OPS}")
        return {self._label(it): it for it in self._site.outputs if not it.is_random}

    def _label(self, output: Operand) -> str:
        return f"output {self._site.outputs.index(output)} ({self._site.names[output.position]})"

    def _symbols(self, args: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._site.symbols, args[len(self._site.names) :], strict=True))

    def _evaluate(self, args: Sequence[Any], is_exact: bool) -> list[tuple[Operand, torch.Tensor]]:
        symbols = self._symbols(args)
        inputs = [it.view(args, symbols) for it in self._site.inputs]
        values = copies.call(self._forward, [None, *inputs, *symbols.values()], is_exact)
        return list(zip(self._site.outputs, values, strict=True))


@functools.cache
def _say_draws_differ(title: str) -> None:
    log.warning("The graph of %s draws other random numbers than it does. %s.", title, _UNFUSE_RANDOM_OPS)
