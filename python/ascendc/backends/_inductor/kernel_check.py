"""The accuracy check of one kernel that Inductor generated."""

import dataclasses
import functools
import pprint
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ascendc._accuracy import copies, sources
from ascendc._accuracy.check import AccuracyCheck, warn_once, warn_skipped
from ascendc.backends._inductor.kernels import Compiler, Kernel
from ascendc.backends._inductor.site import Operand

_RANDOM_REMEDY = "Set torch._inductor.config.fallback_random = True, which keeps them out of kernels"


class KernelCheck(AccuracyCheck):
    """Compares a kernel with the graph of the ops that were fused into it. `args` are as for `KernelLauncher`."""

    def __init__(self, kernel: Kernel) -> None:
        self.title = f"kernel {kernel.site.kernel}"
        self._kernel, self._site = kernel, kernel.site

    @classmethod
    def from_script(cls, script: Mapping[str, Any]) -> "KernelCheck":
        if script["DEFINITION"] is None:
            raise NotImplementedError("Inductor chooses among several kernels here. Switch triton.multi_kernel off.")
        compiler, (method, head) = Compiler(), script["DEFINITION"]
        compiler.wait({script["SITE"]["kernel"]: getattr(compiler, method)(head, script["KERNEL"])})
        rebuilt = cls(compiler.kernel_at(script["SITE"]))
        if "forward" in script:
            rebuilt._graph = script["forward"]
        return rebuilt

    def run(self, args: Sequence[Any]) -> dict[str, torch.Tensor]:
        self._kernel.launch(*args[: len(self._site.names)])
        return {label: output.view(args, self._symbols(args)) for label, output in self._checked_outputs.items()}

    def run_reference(self, args: Sequence[Any], in_float64: bool) -> dict[str, torch.Tensor]:
        return {self._label(output): value for output, value in self._run_graph(args, in_float64)}

    def run_graph_instead(self, args: Sequence[Any]) -> None:
        """Fills the kernel's outputs from its graph, for `force_fallback_kernel_id`."""
        if any(output.is_random for output in self._site.outputs):
            warn_once("The graph of %s draws other random numbers than it does. %s.", self.title, _RANDOM_REMEDY)
        with torch.no_grad(), torch.autocast("npu", enabled=False):
            for output, value in self._run_graph(copies.snapshot(args, self.mutated(args)), in_float64=False):
                # Through `.data`, because a kernel does not change autograd's version counters either.
                output.view(args, self._symbols(args)).data.copy_(value)

    def mutated(self, args: Sequence[Any]) -> list[torch.Tensor]:
        return [args[position] for position in self._site.writes]

    def script_body(self) -> str:
        site, definition = self._site, self._kernel.definition
        graph = site.graph or f"# It has no graph, because {site.why_no_graph}."
        fields = dataclasses.asdict(dataclasses.replace(site, graph=""))
        return (
            f'KIND = "kernel"\n\n# SchedulerNodes: {site.scheduler_nodes}\n{graph}\n\n\n'
            f"DEFINITION = {definition and tuple(definition[:2])!r}\n\n"
            f"KERNEL = r'''{definition.source if definition else ''}'''\n\n"
            f"SITE = {pprint.pformat(fields, width=120, compact=True, sort_dicts=False)}"
        )

    def source_lines(self, label: str) -> list[str]:
        return self._checked_outputs[label].lines

    @functools.cached_property
    def _graph(self) -> Callable[..., Any]:
        return sources.define(self._site.graph)

    @functools.cached_property
    def _checked_outputs(self) -> dict[str, Operand]:
        if skipped := [self._label(output) for output in self._site.outputs if output.is_random]:
            warn_skipped(f"{', '.join(skipped)} of {self.title}", f"of random numbers. {_RANDOM_REMEDY}")
        return {self._label(output): output for output in self._site.outputs if not output.is_random}

    def _label(self, output: Operand) -> str:
        return f"output {self._site.outputs.index(output)} ({self._site.names[output.position]})"

    def _symbols(self, args: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._site.symbols, args[len(self._site.names) :], strict=True))

    def _run_graph(self, args: Sequence[Any], in_float64: bool) -> list[tuple[Operand, torch.Tensor]]:
        symbols = self._symbols(args)
        inputs = [operand.view(args, symbols) for operand in self._site.inputs]
        values = copies.call(self._graph, [None, *inputs, *symbols.values()], in_float64)
        return list(zip(self._site.outputs, values, strict=True))
