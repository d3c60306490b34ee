"""A compiled kernel of Inductor's, and its way through the launch point."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._inductor.async_compile import AsyncCompile

from ascendc import _runtime, engines
from ascendc._errors import GraphError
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
    """A call of one of AsyncCompile's methods."""

    method: str
    head: Any  # A C++ kernel's argument types, or a Triton kernel's name.
    source: str


class Compiler(AsyncCompile):
    """Remembers the source of each kernel, for its dump."""

    def __init__(self) -> None:
        super().__init__()
        self._started: list[tuple[Any, Definition]] = []
        self.definitions: dict[str, Definition] = {}
        self.compiled: dict[str, Any] = {}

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
        self.definitions = {name: known[id(value)] for name, value in scope.items() if id(value) in known}
        super().wait(scope)
        self.compiled = scope


class Kernel:
    """`direct` takes the kernel's arguments, and runs it unseen by graphs and the checker."""

    direct: Callable[..., Any]
    direct_on_stream: Callable[..., Any] | None = None  # A quicker form, if it has one, with a `stream` keyword.

    def __init__(self, site: Site) -> None:
        self._site = site

    @staticmethod
    def of(compiled: Any, definition: Definition | None, site: Site) -> "Kernel":
        if definition is not None and definition.method == "cpp_pybinding":
            return _CppKernel(compiled, definition.head, site)
        return _TritonKernel(compiled, site)

    def launch(self, *args: Any) -> None:
        raise NotImplementedError

    def _submit(self, entry: int, words: list[int | float | bytes], args: Sequence[Any]) -> None:
        site = self._site
        named = list(zip(site.names, args, strict=True))
        operands = [
            Use.of(name, it, at in site.reads, at in site.writes)
            for at, (name, it) in enumerate(named)
            if isinstance(it, torch.Tensor) and not it.is_cpu and it.numel()
        ]
        frozen = ((name, it) for name, it in named if not isinstance(it, torch.Tensor) or _is_host_scalar(it))
        scalars = ", ".join(f"{name}={it.item() if isinstance(it, torch.Tensor) else it}" for name, it in frozen)
        _runtime.launch_function(site.device, site.kernel, entry, words, operands, scalars)


class _CppKernel(Kernel):
    def __init__(self, binding: Any, argtypes: Sequence[str], site: Site) -> None:
        super().__init__(site)
        self.direct, self._argtypes = binding, argtypes

    @functools.cached_property
    def _entry(self) -> int:
        library = ctypes.CDLL(self.direct.__self__.__file__)  # type: ignore[attr-defined]
        return ctypes.cast(library.ascendc_entry, ctypes.c_void_p).value or 0

    def launch(self, *args: Any) -> None:
        self._submit(
            self._entry, [self._word(*it) for it in zip(args, self._argtypes, self._site.names, strict=True)], args
        )

    def _word(self, value: Any, argtype: str, name: str) -> int | float | bytes:
        if not isinstance(value, torch.Tensor):
            return float(value) if argtype.endswith("float") else int(value)
        if not value.is_cpu or not _runtime.is_capturing():
            return value.data_ptr()
        if not _is_host_scalar(value):
            raise GraphError(
                f"{self._site.kernel} reads {name}, a tensor on the host, which a graph cannot follow. Move it to the "
                "npu before the capture (error code 107030)."
            )
        return ctypes.string_at(value.data_ptr(), value.element_size())


class _TritonKernel(Kernel):
    def __init__(self, autotuner: Any, site: Site) -> None:
        super().__init__(site)
        self._autotuner, self.direct = autotuner, self._tune_and_run

    def launch(self, *args: Any) -> None:
        if _runtime.is_capturing() and len(getattr(self._autotuner, "launchers", ())) > 1:
            raise GraphError(f"{self._site.kernel} is tuned at its first launch. Call it once before the capture.")
        self.direct(*args)
        self._submit(0, [], args)  # CUDA's own capture has the work.

    def _tune_and_run(self, *args: Any) -> None:
        with engines.current().on_current_stream():  # Tuning uses torch's current one.
            self._run(*args)
        self.direct, self.direct_on_stream = self._run, self._autotuner.run

    def _run(self, *args: Any) -> None:
        self._autotuner.run(*args, stream=_runtime.cuda_stream(self._site.device))


def _is_host_scalar(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.dim() == 0
