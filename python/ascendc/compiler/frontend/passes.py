"""All the rewrites that turn AscendC into standard C++, in order. Each of them keeps every line's number.

Every build starts with `read`, after which it may look at what the source declares. A torch extension and `ascendc cc`
then call `lower`. A kernel library calls `prepare_library`, takes its device code, and then rewrites its launches and
its divisions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from ascendc.compiler.frontend import (
    conditionals,
    configs,
    constants,
    cube_half,
    dialect,
    divisions,
    launches,
    template_calls,
)
from ascendc.compiler.frontend.declarations import function_bodies
from ascendc.compiler.frontend.instance import CoreKind, Instance
from ascendc.compiler.frontend.tiling import binding, markers
from ascendc.compiler.frontend.tokens import Tokens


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

    def lower(self, tokens: Tokens, *, may_be_mixed: bool = True, has_stubs: bool = False) -> str:
        """This is for code that launches its own kernels."""
        if may_be_mixed:
            self._refuse_mixed_kernel(tokens, None)
        text = launches.rewrite_launches(self._rewrite_expressions(tokens), has_stubs=has_stubs)
        return divisions.rewrite_divisions(text)

    def prepare_library(self, tokens: Tokens, kernels: Sequence[str] | None) -> Tokens:
        """`kernels` are those that the library exports, or None if it exports only a struct's layout."""
        tiling = self.instance.unit.tiling
        if kernels is None:  # A layout is asked for with placeholder dtypes, with which the code may not compile.
            tokens = tokens.without(function_bodies(tokens.words, range(len(tokens.words))))
        else:
            tokens = binding.set_system_workspaces(tokens, tiling)
            tokens = markers.without_other_keys(tokens, self.instance.tiling_key)
            self._refuse_mixed_kernel(tokens, kernels if tiling else [*kernels, *launches.launched(tokens)])
        return self._rewrite_expressions(launches.drop_launches(tokens) if tiling else tokens)

    def _rewrite_expressions(self, tokens: Tokens) -> Tokens:
        """These add code of their own, so they come after everything that reads what the user wrote."""
        tokens = template_calls.declare(configs.pass_by_address(tokens))
        return conditionals.allow_half(tokens, self.instance.template_arguments)

    def _refuse_mixed_kernel(self, tokens: Tokens, kernels: Sequence[str] | None) -> None:
        def read_for_cube() -> Tokens:
            cube = replace(self, instance=replace(self.instance, core_kind=CoreKind.CUBE))
            return self._rewrite_expressions(markers.without_other_keys(cube.read(), self.instance.tiling_key))

        cube_half.refuse_mixed_kernel(self.instance.unit, tokens, read_for_cube, self.flags, self.scratch, kernels)
