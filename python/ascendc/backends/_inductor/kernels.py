"""Compiles Inductor's C++ and Triton kernels, and launches them directly or through the runtime's launch point."""

import abc
import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._inductor.async_compile import AsyncCompile

from ascendc import _runtime, engines
from ascendc._errors import CaptureRefusedError, GraphError
from ascendc._tensors import Use
from ascendc.backends._inductor.site import Site

# A replay runs no Python, so each C++ kernel gets an entry that takes its arguments as 64-bit words.
_ENTRY_FOR_GRAPHS = """
template <class T> static T ascendc_from_word(const uint64_t& word) {
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(c10::bit_cast<double>(word));
  else return (T)word;
}
template <class... T, size_t... at>
static void ascendc_unpack(void (*entry)(T...), const uint64_t* words, std::index_sequence<at...>) {
  entry(ascendc_from_word<T>(words[at])...);
}
extern "C" __attribute__((visibility("default"))) void ascendc_entry(const uint64_t* words) {
  ascendc_unpack(&kernel, words, std::make_index_sequence<%d>());
}
"""


class Definition(NamedTuple):
    """The call of an AsyncCompile method that compiles a kernel."""

    method: str
    head: Any  # A C++ kernel's argument types, or a Triton kernel's name.
    source: str


class Compiler(AsyncCompile):
    """Also remembers each kernel's source, for the dump and the accuracy check."""

    def __init__(self) -> None:
        super().__init__()
        self._started: list[tuple[Any, Definition]] = []

    def cpp_pybinding(self, argtypes: list[str], source_code: str) -> Any:
        started = super().cpp_pybinding(argtypes, source_code + _ENTRY_FOR_GRAPHS % len(argtypes))
        self._started.append((started, Definition("cpp_pybinding", argtypes, source_code)))
        return started

    def triton(self, kernel_name: str, source_code: str, device_str: str = "cuda") -> Any:
        started = super().triton(kernel_name, source_code, device_str)
        self._started.append((started, Definition("triton", kernel_name, source_code)))
        return started

    def wait(self, scope: dict[str, Any]) -> None:
        known = {id(started): definition for started, definition in self._started}
        self._definitions = {name: known[id(value)] for name, value in scope.items() if id(value) in known}
        super().wait(scope)
        self._compiled = scope

    def kernel_at(self, site_fields: dict[str, Any]) -> "Kernel":
        """The kernel for one call site. `wait` must have returned."""
        site = Site.parse(site_fields)
        definition = self._definitions.get(site.kernel)
        is_cpp = definition is not None and definition.method == "cpp_pybinding"
        return (_CppKernel if is_cpp else _TritonKernel)(self._compiled[site.kernel], definition, site)


class Kernel(abc.ABC):
    """A compiled kernel at one call site. `direct(*args)` runs it without telling graphs or the checker."""

    direct_on_stream: Callable[..., Any] | None = None  # A faster `direct` with a `stream` keyword, if there is one.

    def __init__(self, compiled: Any, definition: Definition | None, site: Site) -> None:
        self.direct, self.definition, self.site = compiled, definition, site

    @abc.abstractmethod
    def launch(self, *args: Any) -> None:
        """Runs the kernel through the launch point, where graphs and the checker see it."""

    def _submit(self, entry: int, words: list[int | float | bytes], args: Sequence[Any]) -> None:
        site, operands, scalars = self.site, [], []
        for position, (name, value) in enumerate(zip(site.names, args, strict=True)):
            if not isinstance(value, torch.Tensor):
                scalars.append(f"{name}={value}")
            elif _is_host_scalar(value):
                scalars.append(f"{name}={value.item()}")
            elif not value.is_cpu and value.numel():
                operands.append(Use.of(name, value, position in site.reads, position in site.writes))
        _runtime.launch_function(site.device, site.kernel, entry, words, operands, ", ".join(scalars))


class _CppKernel(Kernel):
    definition: Definition

    @functools.cached_property
    def _entry(self) -> int:
        library = ctypes.CDLL(self.direct.__self__.__file__)
        return ctypes.cast(library.ascendc_entry, ctypes.c_void_p).value or 0

    def launch(self, *args: Any) -> None:
        words = [self._word(*argument) for argument in zip(args, self.definition.head, self.site.names, strict=True)]
        self._submit(self._entry, words, args)

    def _word(self, value: Any, argtype: str, name: str) -> int | float | bytes:
        if not isinstance(value, torch.Tensor):
            return float(value) if argtype.endswith("float") else int(value)
        if not value.is_cpu or not _runtime.is_capturing():
            return value.data_ptr()
        if not _is_host_scalar(value):
            raise CaptureRefusedError(
                f"{self.site.kernel} reads {name}, a tensor on the host, which a graph cannot follow. Move it to the "
                "npu before the capture (error code 107030)."
            )
        return ctypes.string_at(value.data_ptr(), value.element_size())


class _TritonKernel(Kernel):
    def __init__(self, autotuner: Any, definition: Definition | None, site: Site) -> None:
        super().__init__(self._tune_and_run, definition, site)
        self._autotuner = autotuner

    def launch(self, *args: Any) -> None:
        if _runtime.is_capturing() and len(getattr(self._autotuner, "launchers", ())) > 1:
            raise GraphError(f"{self.site.kernel} is tuned at its first launch. Call it once before the capture.")
        self.direct(*args)
        self._submit(0, [], args)  # With no entry, because CUDA's own capture has recorded the launch.

    def _tune_and_run(self, *args: Any) -> None:
        with engines.current().on_current_stream():  # The autotuner launches on torch's current CUDA stream.
            self._run(*args)
        self.direct, self.direct_on_stream = self._run, self._autotuner.run

    def _run(self, *args: Any) -> None:
        self._autotuner.run(*args, stream=_runtime.cuda_stream(self.site.device))


def _is_host_scalar(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.dim() == 0
