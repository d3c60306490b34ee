"""The choices that turn a source into one compiled kernel. They are all text and numbers, so none needs torch."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ascendc.compiler.build import toolchain
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.frontend import dtype_macros
from ascendc.compiler.frontend.unit import Unit


class CoreKind(enum.IntEnum):
    """The runtime's AscendcCoreKind."""

    VECTOR = 0
    CUBE = 1


@dataclass(frozen=True)
class Instance:
    unit: Unit
    entry: str | None = None  # Qualified. None stands for the source as a whole.
    template_arguments: Sequence[str] = ()
    dtypes: Mapping[str, str] = field(default_factory=dict)  # The C++ type for each <NAME> of a DTYPE_<NAME>.
    tiling_key: int | None = None
    core_kind: CoreKind = CoreKind.VECTOR
    variant: Variant = Variant.PORTABLE
    is_checked: bool = False  # Built with the hooks that the checker needs.

    @property
    def name(self) -> str:
        """The kernel as C++ names it, such as `ops::add<half,8>`."""
        arguments = f"<{','.join(self.template_arguments)}>" if self.template_arguments else ""
        return f"{self.entry or ''}{arguments}"

    @property
    def configured_unit(self) -> Unit:
        """The unit, with the macros that carry these choices to the compiler."""
        macros = dtype_macros.defines(self.dtypes, self.unit.declared_names)
        if self.tiling_key is not None:
            macros["ASCENDC_TILING_KEY"] = f"{self.tiling_key}ULL"
        if self.core_kind != CoreKind.VECTOR:  # The headers' default.
            macros["ASCENDC_CORE_KIND"] = str(self.core_kind.value)
        return self.unit.with_defines(macros | (toolchain.CHECKED_DEFINES if self.is_checked else {}))

    @property
    def identity(self) -> Any:
        """JSON for the key of a build."""
        return [self.configured_unit.identity, self.name, self.variant.name]
