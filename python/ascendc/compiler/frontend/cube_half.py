"""Refuses a kernel with work for both kinds of core, whose cube half would otherwise be dropped silently.

The vendor's toolchain builds a source once for each kind of core, and starts cube cores if their build has cube
instructions. So a source that asks which core it is on is also compiled as a cube core sees it, to look for those.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.frontend import device_code
from ascendc.compiler.frontend.launches import launched
from ascendc.compiler.frontend.outline import EntryBody, entry_bodies
from ascendc.compiler.frontend.tokens import TILING_HEADER, Tokens, matching
from ascendc.compiler.frontend.unit import Unit

_CUBE_MACRO = "__DAV_C220_CUBE__"
_DEFAULT_TASK_TYPE = "static_assert ( :: ascendc :: lang :: TaskType :: KERNEL_TYPE_"
_CUBE_NAME = re.compile(
    r"Mmad|LoadData|Fixpipe|Matmul|cbuf|copy_matrix_c|\b(?:mad|TSCM|InitConstValue)\b|::\s*(?:[ABC]|CO)[12]\b"
)
_VALUE_ON_CUBE = {
    "ascendc_on_cube": True,
    "!ascendc_on_cube": False,
    **dict.fromkeys(("g_coreType==AIC", "AIC==g_coreType", "g_coreType!=AIV", "AIV!=g_coreType"), True),
    **dict.fromkeys(("g_coreType==AIV", "AIV==g_coreType", "g_coreType!=AIC", "AIC!=g_coreType"), False),
}
_WRITES = {"SetValue", "DataCopy", "DataCopyPad", "CrossCoreSetFlag", "ffts_cross_core_sync"}
_STORE_THROUGH_A_POINTER = re.compile(r"(?:(?:^|[;{}] )\* [^;=]*|\] (?:[-+*|&] )?)=(?! =)")


def refuse_mixed_kernel(
    unit: Unit,
    tokens: Tokens,
    read_for_cube: Callable[[], Tokens],
    flags: Sequence[str],
    scratch: Path,
    kernels: Sequence[str] | None,
) -> None:
    """`tokens` are the vector core's. `kernels` are those that will run, or None for those that the source launches."""
    if not tokens.positions("ascendc_on_cube", "g_coreType") and "__DAV_C220_" not in tokens.written:
        return
    if (entries := entry_bodies(tokens)) and all(_is_vector_only(tokens, entry) for entry in entries):
        return
    try:
        cube = read_for_cube()
    except BuildError as error:
        if "#error" in str(error):
            return  # The source itself says that it is not for a cube core.
        raise _cube_error(unit.source, error) from None
    cube = cube.without(entry.body[1:-1] for entry in entry_bodies(cube) if _is_vector_only(cube, entry))
    code = device_code.extract(cube)
    if _CUBE_NAME.search(re.sub(r"\n#line .*", "", code)):
        everything = Tokens(cube.text, also=TILING_HEADER)
        headers = everything.without([range(len(everything.words))]).text
        uses = "".join(f"(void)&{name}; " for name in (launched(cube) if kernels is None else kernels))
        # Only what the entries reach is compiled, so that helpers which nobody calls do not count.
        text = headers + code.replace("\n#line ", "\n# ") + f"void ascendc_instantiate() {{ {uses}}}\n"
        try:
            unit.compile(text, [*flags, "-w", "-fsyntax-only"], scratch)
        except BuildError as error:
            raise _cube_error(unit.source, error) from None
    for span in _only_on_cube(cube, tokens):
        words = cube.words[span.start : span.stop]
        if _WRITES.intersection(words) or _STORE_THROUGH_A_POINTER.search(" ".join(words)):
            raise _cube_error(cube.location(span.start))


def _cube_error(where: Path | str, error: BuildError | None = None) -> BuildError:
    details = "" if error is None else f"\nAs a cube core sees it, {error}"
    return BuildError(
        f"{where}: this kernel has work for the cube unit, which this SDK does not support. If it is meant to run on "
        f"vector cores alone, start its entry with KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);{details}"
    )


def _is_vector_only(tokens: Tokens, entry: EntryBody) -> bool:
    body = " ".join(tokens.words[entry.body.start : entry.body.stop])
    return any(_DEFAULT_TASK_TYPE + kind in body for kind in ("AIV_ONLY", "MIX_AIV_1_0"))


def _only_on_cube(cube: Tokens, vector: Tokens) -> Iterator[range]:
    """Yields the statements in entries that a test of the core's kind, in `if` or `#if`, gives only to a cube core."""
    words = cube.words
    shared_lines = None
    if _CUBE_MACRO in cube.written:
        shared_lines = {vector.location(at) for entry in entry_bodies(vector) for at in entry.body}
    for entry in entry_bodies(cube):
        for at in entry.body:
            if words[at] == "if" and (branch := _cube_branch(words, at)):
                yield branch
            if shared_lines is not None and words[at - 1][-1] in ";{}" and cube.location(at) not in shared_lines:
                yield _statement(words, at)


def _cube_branch(words: Sequence[str], at: int) -> range | None:
    opening = at + 2 if words[at + 1] == "constexpr" else at + 1
    if words[opening] != "(" or not (closing := matching(words, opening)):
        return None
    first_condition = "".join(words[opening:closing]).replace("AscendC::", "").split("&&")[0]
    if (holds := _VALUE_ON_CUBE.get(re.sub(r"[()]", "", first_condition))) is None:
        return None
    branch = _statement(words, closing + 1)
    if holds:
        return branch
    return _statement(words, branch.stop + 1) if words[branch.stop : branch.stop + 1] == ["else"] else None


def _statement(words: Sequence[str], start: int) -> range:
    at = start
    while at < len(words) and words[at] not in (";", "{", "}"):
        at = (matching(words, at) or at) + 1 if words[at] == "(" else at + 1
    return range(start, (matching(words, at) or at) + 1 if words[at : at + 1] == ["{"] else at + 1)
