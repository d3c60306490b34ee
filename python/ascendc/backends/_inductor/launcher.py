"""The object that generated code calls in place of a kernel."""

import logging
from pathlib import Path
from typing import Any

from ascendc import _runtime, config
from ascendc._accuracy.check import say_unchecked
from ascendc._errors import GraphError
from ascendc.backends._inductor.kernel_check import KernelTrial
from ascendc.backends._inductor.kernels import Definition, Kernel
from ascendc.backends._inductor.site import Site

_log = logging.getLogger("ascendc.accuracy")
_wants_launch_point = _runtime.is_observed


class KernelLauncher:
    """One call of a generated kernel. It obeys `ascendc.config` on every launch.

    The arguments of its methods are the kernel's, and then the sizes that only its graph needs.
    """

    def __init__(self, compiled: Any, definition: Definition | None, site: Site) -> None:
        self.kernel_name = site.kernel
        self._site, self._count = site, len(site.names)
        self._kernel = Kernel.of(compiled, definition, site)
        self._trial = KernelTrial(self._kernel, definition, site)
        self._dumped_under: list[object] = []

    def run(self, *args: Any, stream: object = None) -> None:
        if config.dump_fx_graph or config.check_accuracy or config.force_fallback_kernel_id:
            self._run_in_doubt(args, stream)
        elif _wants_launch_point():
            self._kernel.launch(*args[: self._count])
        elif stream is not None and (on_stream := self._kernel.direct_on_stream):
            on_stream(*args[: self._count], stream=stream)
        else:
            self._kernel.direct(*args[: self._count])

    def data_dump(self, *args: Any, dump_path: str | Path | None = None) -> bool:
        """Saves the first launch's arguments beside a script that repeats it, or this launch's in `dump_path`."""
        self._refuse_in_capture("dump_fx_graph")
        if dump_path is None and config.traced_fx_graph_cache in self._dumped_under:
            return True
        folder = self._trial.folder()
        try:
            Path(dump_path or folder.path).mkdir(parents=True, exist_ok=True)
            folder.save(args, Path(dump_path or folder.path) / "data.pth")
        except (OSError, RuntimeError) as error:
            _log.warning(
                "%s could not be dumped (%s). Set ASCENDC_FX_GRAPH_CACHE to another folder.", self.kernel_name, error
            )
            return False
        if dump_path is None:
            self._dumped_under.append(config.traced_fx_graph_cache)
        _log.info("%s is dumped as %s", self.kernel_name, folder.script)
        return True

    def check_accuracy(
        self, *args: Any, launcher: object = None, grid: object = None, stream: object = None, **kwargs: object
    ) -> bool | None:
        """Launches the kernel, and warns if its graph gives other values. With no graph it only returns None."""
        self._refuse_in_capture("check_accuracy")
        if not self._site.graph:
            say_unchecked(self._trial.title, self._site.why_no_graph)
            return None
        self._trial.check(args)
        return True

    def _run_in_doubt(self, args: tuple[Any, ...], stream: object) -> None:
        if config.dump_fx_graph:
            self.data_dump(*args)
        if self._is_replaced():
            self._trial.run_graph_instead(args)
        elif not (
            config.check_accuracy and self.check_accuracy(*args, launcher=self._kernel, grid=None, stream=stream)
        ):
            self._kernel.launch(*args[: self._count])

    def _is_replaced(self) -> bool:
        chosen = config.force_fallback_kernel_id or []
        if chosen != "all" and not (isinstance(chosen, list | tuple | set) and all(type(it) is int for it in chosen)):
            raise ValueError(f"force_fallback_kernel_id must be 'all' or a list of kernel numbers, but is {chosen!r}.")
        if chosen != "all" and self.kernel_name.rpartition("_")[2] not in map(str, chosen):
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
