"""Reads a source as a cube core sees it, if it may have work for one.

As with the vendor's toolchain, such a source is built once for each kind of core. The two halves may define the same
names differently. Host code belongs to the vector half, so the cube half is only the entries and what they reach.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ascendc._errors import BuildError
from ascendc.compiler.frontend import arithmetic, cube_only_code, device_code, task_types
from ascendc.compiler.frontend.outline import entry_bodies, outline, plain_entries
from ascendc.compiler.frontend.task_types import VECTOR_ONLY, Cores
from ascendc.compiler.frontend.tokens import TILING_HEADER, Tokens

# A source with none of these names has no cube instruction. The compiler decides for those that have one.
_CUBE_NAME = re.compile(
    r"\b(?:Mmad|LoadData[23]\w+|Fixpipe|InitConstValue|MatmulImpl|register_matmul|\w*_cbuf\w*|copy_matrix_cc\w*|"
    r"TSCM)\b|\bMatmul\s*<|\bmad\s*[(<]|Position\s*::\s*(?:[ABC][12]|CO1)\b"
)
# These take most of a minute to parse, and no kernel can use them.
_FRAMEWORK_HEADER = re.compile(
    r"/include/(?:torch|ATen|c10|caffe2|pybind11|python3[^/]*|numpy|fmt)/|/csrc/compat/(?:torch_npu|third_party)/"
)


@dataclass(frozen=True)
class CubeHalf:
    tokens: Tokens
    symbol: str  # Of its AscendcCubeHalf, to which the vector half refers.
    entries: Mapping[str, Cores | None]  # Those that may use it, by unqualified name, with the cores that they declare.
    first_write: str | None  # Where it first writes something that the vector half does not.

    @property
    def text(self) -> str:
        """Preprocessed C++."""
        headers = Tokens(self.tokens.text, also=TILING_HEADER).only_headers(dropping=_FRAMEWORK_HEADER)
        return headers + arithmetic.rewrite_device_code(self.device_code()).replace("\n#line ", "\n# ")

    @property
    def plain_kernels(self) -> list[str]:
        return list(plain_entries(outline(self.tokens)))

    def device_code(self, hidden_folder: Path | None = None) -> str:
        return device_code.extract(self.tokens, hidden_folder)

    def refuse_lost_write(self) -> None:
        """For a source that turns out to have no cube instruction."""
        if self.first_write:
            raise BuildError(
                f"{self.first_write}: only a cube core would run this, and none is launched for a kernel with no cube "
                "instruction. Start the entry with KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2), or with "
                "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY) if it is meant for vector cores alone."
            )

    def connect(self, vector: Tokens) -> Tokens:
        """Declares this half in the vector half, and has each entry there check that its launch knows of it."""
        hidden = 'extern "C" __attribute__((visibility("hidden"))) const'
        edits = {
            entry.body.start: f'{{ ::ascendc::check_launch("{entry.name}", {self.symbol}_is_used_by_{entry.name}); '
            for entry in entry_bodies(vector)
            if entry.name in self.entries
        }
        flags = "".join(f"{hidden} bool {self.symbol}_is_used_by_{name}; " for name in self.entries)
        return vector.rewritten(edits, f"{hidden} AscendcCubeHalf {self.symbol}; {flags}")


def read(
    vector: Tokens, read_for_cube: Callable[[], Tokens], tiling_key: int | None, default: Cores | None = None
) -> CubeHalf | None:
    """Returns None if the source certainly runs on vector cores alone. `default` replaces the deduction."""
    asks_for_kind = (
        vector.positions("ascendc_on_cube", "g_coreType", task_types.MARKER) or "__DAV_C220_" in vector.written
    )
    if not (default or asks_for_kind or _CUBE_NAME.search(" ".join(vector.words))):
        return None
    declared = {name: cores or default for name, cores in task_types.declared(vector, tiling_key).items()}
    if set(declared.values()) <= {VECTOR_ONLY}:
        return None
    try:
        cube = read_for_cube()
    except BuildError as error:
        if "#error" in str(error) and not any(cores and cores.cube for cores in declared.values()):
            return None  # The source itself says that it is not for a cube core.
        raise in_cube_half(error) from None
    entries = {
        name: chosen
        for name, cores in task_types.declared(cube, tiling_key).items()
        if name in declared and (chosen := cores or declared[name]) != VECTOR_ONLY
    }
    cube = cube.without(entry.body[1:-1] for entry in entry_bodies(cube) if entry.name not in entries)
    undeclared = cube.without(entry.body[1:-1] for entry in entry_bodies(cube) if entries.get(entry.name))
    symbol = f"ascendc_cube_half_{hashlib.sha256(vector.text.encode(errors='surrogateescape')).hexdigest()[:16]}"
    half = CubeHalf(cube, symbol, entries, cube_only_code.first_write(undeclared, vector))
    if any(entries.values()) or _CUBE_NAME.search(re.sub(r"\n#line .*", "", half.device_code())):
        return half
    half.refuse_lost_write()
    return None


def in_cube_half(error: BuildError) -> BuildError:
    return BuildError(
        f"As a cube core sees it, {error}\nA source that may use the cube unit is built for both kinds of core. To "
        "build an entry for vector cores alone, start it with KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);"
    )
