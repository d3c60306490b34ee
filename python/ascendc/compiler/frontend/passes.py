"""All the rewrites that turn AscendC into standard C++, in order. Each of them keeps every line's number.

Every build starts with `read`, after which it may look at what the source declares. A kernel library then calls
`prepare_library`. Each ends with `lower`, and builds the result of `read_cube_half` too, if there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TextIO

from ascendc.compiler.frontend import (
    arithmetic,
    conditionals,
    configs,
    constants,
    cube_half,
    device_code,
    dialect,
    launches,
    template_calls,
)
from ascendc.compiler.frontend.cube_half import CubeHalf
from ascendc.compiler.frontend.declarations import function_bodies
from ascendc.compiler.frontend.instance import CoreKind, Instance
from ascendc.compiler.frontend.task_types import Cores
from ascendc.compiler.frontend.tiling import binding, markers
from ascendc.compiler.frontend.tokens import Tokens, find


class Lowered(NamedTuple):
    text: str  # Standard C++.
    device_code: str  # What the cuda engine compiles.
    has_launches: bool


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

    def prepare_library(self, tokens: Tokens, *, is_for_layout: bool = False) -> Tokens:
        """A library exports kernels, or only a struct's layout."""
        tiling = self.instance.unit.tiling
        if is_for_layout:  # A layout is asked for with placeholder dtypes, with which the code may not compile.
            tokens = tokens.without(function_bodies(tokens.words, range(len(tokens.words))))
        else:
            tokens = binding.set_system_workspaces(tokens, tiling)
            tokens = markers.without_other_keys(tokens, self.instance.tiling_key)
        return launches.drop_launches(tokens) if tiling else tokens

    def read_cube_half(self, tokens: Tokens, *preprocessor_flags: str, default: Cores | None = None) -> CubeHalf | None:
        """`default` is the cores of an entry that declares none, if the command line says."""
        cube = replace(self, instance=replace(self.instance, core_kind=CoreKind.CUBE))

        def read() -> Tokens:
            return cube._rewrite_expressions(cube.prepare_library(cube.read(*preprocessor_flags)))

        return cube_half.read(tokens, read, self.instance.tiling_key, default)

    def lower(
        self, tokens: Tokens, cube: CubeHalf | None, *, has_stubs: bool = False, hidden_folder: Path | None = None
    ) -> Lowered:
        """`hidden_folder` is cut from the file names in the device code."""
        tokens = self._rewrite_expressions(tokens)
        code = device_code.extract(tokens, hidden_folder) if find(tokens.words, dialect.GLOBAL) else ""
        tokens = cube.connect(tokens) if cube else tokens
        text = launches.rewrite_launches(tokens, has_stubs=has_stubs, code=code, cube_half=cube.symbol if cube else "")
        return Lowered(arithmetic.rewrite_source(text), code, has_launches=text != tokens.text)

    def _rewrite_expressions(self, tokens: Tokens) -> Tokens:
        """These add code of their own, so they come after everything that reads what the user wrote."""
        tokens = template_calls.declare(configs.pass_by_address(tokens))
        return conditionals.allow_half(tokens, self.instance.template_arguments)
