"""All the rewrites that turn AscendC into standard C++, in order. Each of them keeps every line's number.

A kernel library, a torch extension and `ascendc cc` all call `read` and then `lower`. Between the two, the caller may
look at what the source declares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TextIO

from ascendc.compiler.frontend import constants, cube_half, device_code, dialect, launches
from ascendc.compiler.frontend.declarations import function_bodies
from ascendc.compiler.frontend.instance import CoreKind, Instance
from ascendc.compiler.frontend.tiling import binding, markers
from ascendc.compiler.frontend.tokens import Tokens


class Lowered(NamedTuple):
    text: str
    has_launches: bool  # If so, the code must be linked with the runtime.
    device_code: str  # What the cuda engine compiles. Only a kernel library has it here.


@dataclass(frozen=True)
class Passes:
    instance: Instance
    flags: Sequence[str]
    scratch: Path
    headers: Sequence[str | Path] = ()  # Included before the source.

    def read(self, *preprocessor_flags: str, log: TextIO | None = None) -> Tokens:
        unit = self.instance.configured_unit
        tokens = unit.preprocess([*self.flags, *preprocessor_flags], self.scratch, headers=self.headers, log=log)
        tokens = dialect.translate(tokens)
        tokens = constants.supply(tokens)
        return binding.bind_structs(tokens, unit.tiling)

    def lower(
        self,
        tokens: Tokens,
        kernels: Sequence[str] | None = None,
        *,
        only_types: bool = False,
        may_be_mixed: bool = True,
        has_stubs: bool = False,
        hidden_folder: Path | None = None,
    ) -> Lowered:
        """`kernels` are those that a kernel library exports. It is None for code that launches its own kernels."""
        unit, is_library = self.instance.unit, kernels is not None
        if only_types:  # A struct's layout is asked for with placeholder dtypes, with which the code may not compile.
            tokens = tokens.without(function_bodies(tokens))
        elif is_library:
            tokens = binding.set_system_workspaces(tokens, unit.tiling)
        tokens = markers.without_other_keys(tokens, self.instance.tiling_key)
        if may_be_mixed and not only_types:
            if kernels is not None and not unit.tiling:
                kernels = [*kernels, *launches.launched(tokens)]
            cube_half.refuse_mixed_kernel(unit, tokens, self._read_for_cube, self.flags, self.scratch, kernels)
        if is_library and unit.tiling:
            tokens = launches.drop_launches(tokens)
        code = device_code.extract(tokens, hidden_folder) if is_library else ""
        text = launches.rewrite_launches(tokens, has_stubs=has_stubs, code=code)
        return Lowered(text, text != tokens.text, code)

    def _read_for_cube(self) -> Tokens:
        cube = replace(self, instance=replace(self.instance, core_kind=CoreKind.CUBE))
        return markers.without_other_keys(cube.read(), self.instance.tiling_key)
