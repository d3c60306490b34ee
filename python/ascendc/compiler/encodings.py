"""Sources as editors save them.

The compiler copes with CRLF, a UTF-8 byte-order mark and most GBK. It cannot read UTF-16, and it takes the second byte
of some GBK characters for a backslash, which joins the next line to a comment. Such files are read from a UTF-8 copy.
"""

import codecs
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ascendc._errors import BuildError

MAX_SOURCE_BYTES = 4 << 20

_BACKSLASH_AS_SECOND_BYTE = re.compile(rb"[\x81-\xfe]\\")


def read_as_compiler_input(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_SOURCE_BYTES:
        raise BuildError(
            f"{path} is {size / 2**20:.1f} MiB, and a source may be at most {MAX_SOURCE_BYTES >> 20} MiB. Split it, or "
            "pass its data as a tensor."
        )
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    if not _BACKSLASH_AS_SECOND_BYTE.search(data) or _decodes(data, "utf-8"):
        return data
    if _decodes(data, "gb18030"):
        return data.decode("gb18030").encode()
    # Several editors have saved it, each line in the encoding of the last to touch it.
    lines = data.splitlines(keepends=True)
    return b"".join(line if _decodes(line, "utf-8") else line.decode("gb18030", "replace").encode() for line in lines)


def needing_a_copy(files: Iterable[Path]) -> set[Path]:
    return {file.resolve() for file in files if read_as_compiler_input(file) != file.read_bytes()}


def mirror(root: Path, copies: Collection[Path], folders: Iterable[Path]) -> None:
    """Builds a tree under `root` that links to the real one, except for `copies`.

    The `folders` that includes are searched from are real folders in it, so that `../` stays inside.
    """
    real = {parent for path in (*copies, *(folder / "_" for folder in folders)) for parent in path.parents}
    for folder in sorted(real):
        inside(root, folder).mkdir(parents=True, exist_ok=True)
        try:
            entries = set(folder.iterdir()) - real
        except OSError:  # A folder that can be passed through but not listed.
            continue
        for entry in entries:
            if entry in copies:
                inside(root, entry).write_bytes(read_as_compiler_input(entry))
            else:
                inside(root, entry).symlink_to(entry)


def inside(root: Path, path: Path) -> Path:
    return root / path.relative_to(path.anchor)


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
