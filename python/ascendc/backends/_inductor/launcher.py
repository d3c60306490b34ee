"""The object that generated code calls in place of a kernel, so that the debugging switches act on every launch."""

import dataclasses
import functools
import pprint
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascendc import _runtime, config
from ascendc._accuracy import copies, sources
from ascendc._accuracy.check import AccuracyCheck, log, warn_once, warn_skipped
from ascendc._errors import GraphError
from ascendc.backends._inductor.kernels import Compiler, Kernel
from ascendc.backends._inductor.site import Operand

_wants_launch_point = _runtime.is_observed
_RANDOM_REMEDY = "Set torch._inductor.config.fallback_random = True, which keeps them out of kernels"


class KernelLauncher:
    """One call site of a generated kernel. Its methods take the kernel's arguments, then the sizes for its graph."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel_name = kernel.site.kernel
        self._kernel, self._site, self._count = kernel, kernel.site, len(kernel.site.names)
        self._check = KernelCheck(kernel)
        self._dump_roots: list[object] = []  # The values of traced_fx_graph_cache under which it has been dumped.

    def run(self, *args: Any, stream: object = None) -> None:
        if config.dump_fx_graph or config.check_accuracy or config.force_fallback_kernel_id:
            self._run_with_debugging(args)
        elif _wants_launch_point():
            self._kernel.launch(*args[: self._count])
        elif stream is not None and (on_stream := self._kernel.direct_on_stream):
            on_stream(*args[: self._count], stream=stream)
        else:
            self._kernel.direct(*args[: self._count])

    def data_dump(self, *args: Any, dump_path: str | Path | None = None) -> bool:
        """Saves the first launch's arguments beside a script that repeats it, or this launch's in `dump_path`."""
        self._refuse_in_capture("dump_fx_graph")
        if dump_path is None and config.traced_fx_graph_cache in self._dump_roots:
            return True
        folder = self._check.folder()
        try:
            folder.save(args, Path(dump_path or folder.path) / "data.pth")
        except (OSError, RuntimeError) as error:
            remedy = "Set ASCENDC_FX_GRAPH_CACHE to another folder"
            log.warning("%s could not be dumped (%s). %s.", self.kernel_name, error, remedy)
            return False
        if dump_path is None:
            self._dump_roots.append(config.traced_fx_graph_cache)
        log.info("%s is dumped as %s", self.kernel_name, folder.script)
        return True

    def check_accuracy(self, *args: Any) -> bool | None:
        """Launches the kernel, and warns if its graph gives other values. With no graph it only returns None."""
        self._refuse_in_capture("check_accuracy")
        if not self._site.graph:
            warn_skipped(self._check.title, self._site.why_no_graph)
            return None
        self._check.run_and_warn(args)
        return True

    def _run_with_debugging(self, args: tuple[Any, ...]) -> None:
        if config.dump_fx_graph:
            self.data_dump(*args)
        if self._is_forced_to_fall_back():
            self._check.run_graph_instead(args)
        elif not (config.check_accuracy and self.check_accuracy(*args)):
            self._kernel.launch(*args[: self._count])

    def _is_forced_to_fall_back(self) -> bool:
        ids = config.force_fallback_kernel_id or []
        if ids != "all" and not (isinstance(ids, list | tuple | set) and all(type(number) is int for number in ids)):
            raise ValueError(f"force_fallback_kernel_id must be 'all' or a list of kernel numbers, but is {ids!r}.")
        if ids != "all" and self.kernel_name.rpartition("_")[2] not in map(str, ids):
            return False
        if not self._site.graph:
            raise NotImplementedError(
                f"{self.kernel_name} has no graph to run instead, because {self._site.why_no_graph}. Leave its number "
                "out of force_fallback_kernel_id."
            )
        return True

    def _refuse_in_capture(self, switch: str) -> None:
        if _runtime.is_capturing():
            raise GraphError(
                f"{switch} needs the values of {self.kernel_name}'s arguments, and a capture has none. Run it "
                "outside the graph, or switch off ascendc.config.dump_fx_graph and check_accuracy for the capture."
            )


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
