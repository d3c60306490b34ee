"""Reads the user's files. The compiler gets their bytes unchanged, so a file that it would misread is refused."""

import codecs
import os
import re
import shlex
from pathlib import Path

from ascendc._errors import BuildError

MAX_BYTES = 4 << 20

# Numbers are matched so that the quote in 1'000 opens no literal. An unclosed literal or comment matches too, which
# keeps the search linear.
LITERAL_OR_COMMENT = re.compile(
    r"""
    \b\d(?:'?\w|\.)*
    | \b(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)
    | "(?:[^"\\\n]|\\(?s:.))*"?
    | '(?:[^'\\\n]|\\(?s:.))*'?
    | (?P<comment>//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))
    """,
    re.VERBOSE,
)
_CONTINUATION = re.compile(r"\\[ \t]*\n")
_BACKSLASH_AFTER_NON_ASCII = re.compile(r"[^\x00-\x7f]\\[ \t]*$", re.MULTILINE)


def is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113, since Path.is_file raises for some paths.


def check(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise BuildError(
            f"{path} is {size / 2**20:.1f} MiB, and a source may be at most {MAX_BYTES >> 20} MiB. Split it, or pass "
            "its data as a tensor."
        )
    if path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BuildError(f"{path} is saved as UTF-16, which compilers do not read. {_remedy(path, 'UTF-16')}")
    if not _BACKSLASH_AFTER_NON_ASCII.search(text := _read(path)):
        return
    for match in LITERAL_OR_COMMENT.finditer(text):
        if match[0].startswith("//") and _BACKSLASH_AFTER_NON_ASCII.search(match[0]):
            line = text.count("\n", 0, match.start()) + 1
            raise BuildError(
                f"{path}:{line}: this comment ends in the byte of a backslash, as some GBK characters do, so the "
                f"compiler would drop the next line. {_remedy(path, 'GB18030')} If it is UTF-8 already, delete the "
                "backslash."
            )


def code_of(path: Path) -> str:
    """Returns the file's text, with continued lines joined and without comments."""
    joined = _CONTINUATION.sub("", _read(path))
    return LITERAL_OR_COMMENT.sub(lambda match: " " if match["comment"] else match[0], joined)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def _remedy(path: Path, encoding: str) -> str:
    file, copy = shlex.quote(str(path)), shlex.quote(f"{path}.utf8")
    return f"Convert the file with `iconv -f {encoding} -t UTF-8 {file} > {copy} && mv {copy} {file}`."
