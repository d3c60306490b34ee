"""One `__global__` function of a loaded source, whose instances are built on first use."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch

from ascendc import engines
from ascendc._tensors import describe
from ascendc.compiler.frontend import dtype_macros
from ascendc.compiler.frontend.exports import Export
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.outline import spelling, unqualified
from ascendc.compiler.targets.loaded_source import LoadedSource
from ascendc.launch.launcher import Launcher, Signature
from ascendc.launch.values import CXX_TYPES, TORCH_DTYPES


class Entry:
    """A `__global__` function. Launch it as `entry[blocks](...)`, or `entry.of(...)[blocks](...)` if it has choices."""

    def __init__(self, source: LoadedSource, name: str) -> None:
        self.source, self._name = source, name
        self._launchers: dict[Any, Launcher] = {}
        self._exports: dict[Any, Export] = {}

    def of(
        self,
        *template_arguments: torch.dtype | int | str,
        dtypes: Mapping[str, torch.dtype] | None = None,
        tiling_key: int | None = None,
    ) -> Launcher:
        """Picks an instantiation, compiling it on first use.

        A template argument is a dtype, an integer, a bool, or C++ text. For an operator-project kernel, `dtypes` sets
        each DTYPE_<NAME> and `tiling_key` is the key that TILING_KEY_IS matches.
        """
        key = (template_arguments, tuple(dtypes.items()) if dtypes else (), tiling_key)
        if key not in self._launchers:
            self._launchers[key] = self._new_launcher(self.instance(template_arguments, dtypes or {}, tiling_key))
        return self._launchers[key]

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return self.of()[blocks]

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"A launch needs a number of blocks: write {self._name}[blocks](...).")

    def __repr__(self) -> str:
        return f"<kernel {self._name} in {self.source.unit.source}>"

    def instance(self, arguments: Iterable[Any], dtypes: Mapping[str, Any], tiling_key: int | None) -> Instance:
        """Describes what `of` would build for these choices, without building it."""
        return replace(
            self.source.base,
            entry=self._name,
            template_arguments=tuple(map(_as_cxx, arguments)),
            dtypes={name.upper(): _as_cxx(dtype) for name, dtype in dtypes.items()},
            tiling_key=None if tiling_key is None else _as_key(tiling_key),
        )

    def export_of(self, instance: Instance) -> Export:
        """The types of an instance's parameters."""
        key = instance.name, *instance.dtypes.items()
        if key not in self._exports:
            self._exports[key] = self.source.build(instance).export
        return self._exports[key]

    def _new_launcher(self, instance: Instance) -> Launcher:
        built = self.source.build(instance)
        kernel = engines.current().load_kernel(instance, built)
        parameters = self.source.outline["entries"][self._name]["parameters"]
        used = self.source.metadata["dtypes_by_entry"].get(unqualified(self._name))
        macros = {}  # Each DTYPE_<NAME> and its dtype, by the parameter that it describes.
        for macro, cxx_type in instance.configured_unit.defines.items():
            name = macro.removeprefix("DTYPE_")
            applies = name != macro and cxx_type in TORCH_DTYPES and (used is None or name in used)
            if applies and (parameter := dtype_macros.parameter_of(name, parameters)):
                macros[parameter] = macro, TORCH_DTYPES[cxx_type]
        return Launcher(kernel, Signature(instance.name, parameters, built.export, macros), (self, instance))


def _as_key(key: object) -> int:
    if not isinstance(key, numbers.Integral):
        raise TypeError(f"A tiling key is an integer, but got {describe(key)}.")
    if not 0 <= int(key) < 2**64:
        raise ValueError(f"A tiling key is from 0 to 2**64 - 1, but got {key}.")
    return int(key)


def _as_cxx(argument: Any) -> str:
    if isinstance(argument, torch.dtype) and argument in CXX_TYPES:
        return CXX_TYPES[argument]
    if isinstance(argument, str):
        return spelling(argument)
    if isinstance(argument, numbers.Integral):
        return str(argument).lower()
    raise TypeError(f"A template argument is an integer, C++ text or a dtype that C++ has, not {describe(argument)}.")
