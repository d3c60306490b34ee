"""Joins the PTX of a mixed kernel's two halves into one CUDA kernel, so that both kinds of core run side by side."""

import re
from typing import NamedTuple

_NAME = r"[A-Za-z_$][\w$]*"
_DEFINITION = re.compile(
    rf"^\s*(?:\.visible\s+|\.weak\s+)?(?:\.func\s+(?:\([^)]*\)\s*)?|\.(?:global|const|shared|local)\s+(?:[.\d]\w*\s+)*)({_NAME})",
    re.M,
)
_IDENTIFIER = re.compile(rf"(?<![\w$%.]){_NAME}(?![\w$.])")
_EXTERNAL = re.compile(r"^\.extern\s[^;]*;", re.M)
_ENTRY = re.compile(r"^(\.visible \.entry[^{]*)(\{.*?\n\}\n)(?=\s*(?:\Z|^\.|\t// \.globl))", re.M | re.S)
_END_OF_HEADER = ".address_size 64"


class _Module(NamedTuple):
    declarations: str  # All but the entry.
    signature: str
    body: str

    @classmethod
    def of(cls, ptx: str) -> "_Module":
        before, signature, body, after = _ENTRY.split(ptx.partition(_END_OF_HEADER)[2])
        return cls(before + after, signature, body)


def join(vector_ptx: str, cube_ptx: str, cores_per_block: int) -> str:
    """The first of every `cores_per_block` CUDA blocks runs the cube half. Both halves have the same signature."""
    defined = set(_DEFINITION.findall(cube_ptx))
    renamed = _IDENTIFIER.sub(lambda name: name[0] + "$cube" * (name[0] in defined), cube_ptx)
    externals = set(_EXTERNAL.findall(vector_ptx))
    vector, cube = _Module.of(vector_ptx), _Module.of(renamed)
    cube_declarations = _EXTERNAL.sub(lambda found: "" if found[0] in externals else found[0], cube.declarations)
    return f"""{_END_OF_HEADER}
{vector.declarations}
{cube_declarations}
{vector.signature}{{
.reg .u32 %core;
.reg .pred %is_cube;
mov.u32 %core, %ctaid.x;
rem.u32 %core, %core, {cores_per_block};
setp.eq.u32 %is_cube, %core, 0;
@%is_cube bra.uni $cube_half;
{vector.body}
ret;
$cube_half:
{cube.body}
}}
"""
