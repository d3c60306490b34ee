"""The object that generated code calls in place of a kernel, so that the debugging switches act on every launch."""

from pathlib import Path
from typing import Any

from ascendc import _runtime, config
from ascendc._accuracy.check import log, warn_skipped
from ascendc._errors import GraphError
from ascendc.backends._inductor.kernel_check import KernelCheck
from ascendc.backends._inductor.kernels import Kernel

_wants_launch_point = _runtime.is_observed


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
