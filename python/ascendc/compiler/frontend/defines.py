"""Checks and writes the macros that are given from Python. Each must make exactly one `#define` line."""

import re
from collections.abc import Mapping

from ascendc.compiler.build.source_files import LITERAL_OR_COMMENT

_NAME = re.compile(r"(?!defined\b)[^\W\d]\w*(?:\([\w, .]*\))?")


def check(defines: Mapping[str, str]) -> None:
    for name, value in defines.items():
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(f"A define is named by an identifier, as in TILE or TWICE(x), but got {name!r}.")
        if fault := _fault_in(value):
            raise ValueError(
                f"The define {name} is C++ on one line, but {value!r} {fault}. To pass text as a string, quote it with "
                "json.dumps(text, ensure_ascii=False)."
            )


def directives(defines: Mapping[str, str]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in defines.items())


def _fault_in(value: str) -> str | None:
    if re.search(r"[\n\r\0]", value):
        return "holds a line break or a null character"
    if value.rstrip().endswith("\\"):
        return "ends in a backslash"
    # A comment or a quote that is left open also swallows the space that is appended here.
    if any(match.end() > len(value) for match in LITERAL_OR_COMMENT.finditer(f"{value} ")):
        return "holds a // comment, or leaves a comment or a quote open"
    return None
