"""Reads, writes and describes an entry: a zip of `manifest.json`, and a source and a pickle for each variant."""

import contextlib
import dataclasses
import fcntl
import json
import os
import stat
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

FORMAT = 1
VARIANT_LIMIT = 32

_KIND = "ascendc-ops compile cache"
_MANIFEST_FIELDS = {"module": str, "name": str, "environment": dict, "inputs": list, "fused": dict}


class DamagedError(ValueError):
    pass


@dataclasses.dataclass(frozen=True)
class Record:
    """A variant as it is stored. Only the payload, which is a pickle, runs code when it is loaded."""

    module: str
    name: str  # The qualified name of the function.
    environment: dict[str, str]
    inputs: list[str]
    fused: dict[str, int]
    source: str
    payload: bytes


def read(path: Path) -> list[Record]:
    """Returns the variants, newest first."""
    with _opened(path) as descriptor:
        status = os.fstat(descriptor)  # Check the open file and not the path, which could be swapped afterwards.
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is not a regular file. Move it away, or choose another cache_dir.")
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise PermissionError(
                f"Another user owns {path} or can write to it, and its code would run in this process. Delete it, "
                "choose another cache_dir or, if you trust it, make it yours and run `chmod 600` on it."
            )
        try:
            with os.fdopen(descriptor, "rb", closefd=False) as file, zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read("manifest.json"))
                if manifest["format"] <= FORMAT:
                    return [_record(archive, number, fields) for number, fields in enumerate(manifest["variants"])]
        except Exception as error:  # zipfile raises many kinds of error for a damaged file.
            raise DamagedError(f"{path} is damaged, or is not a compile cache ({error}).") from error
    raise ValueError(
        f"{path} has format {manifest['format']}, and this ascendc-ops reads up to {FORMAT}. Upgrade it, or choose "
        "another cache_dir."
    )


def is_entry(path: Path) -> bool:
    with contextlib.suppress(Exception), zipfile.ZipFile(path) as archive:
        return bool(json.loads(archive.read("manifest.json"))["kind"] == _KIND)
    return False


def add(path: Path, record: Record) -> None:
    """Replaces the file atomically, and keeps any variant that another process has added in the meantime."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _opened(path.parent) as folder:  # Lock the folder itself, so that no lock file is left among the user's files.
        with contextlib.suppress(OSError):  # On a network disk without locks, a race costs only a variant.
            fcntl.flock(folder, fcntl.LOCK_EX)
        try:
            others = [other for other in read(path) if other != record]
        except (FileNotFoundError, DamagedError):
            others = []
        descriptor, scratch = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                _write(file, [record, *others][:VARIANT_LIMIT])
                file.flush()
                os.fsync(descriptor)
            Path(scratch).replace(path)
        finally:
            Path(scratch).unlink(missing_ok=True)


def readable_cache(
    cache_bin: str | os.PathLike[str], print_output: bool = True, file: str | os.PathLike[str] | None = None
) -> str:
    """Describes each variant of an entry, without running any of it.

    Args:
        cache_bin: The entry, such as a cached function's `path`.
        print_output: Whether to print the description too.
        file: Gets the description as comments, each variant followed by its program's source.
    """
    records = read(Path(cache_bin))
    descriptions = [
        "\n".join(_describe(record, f"{number} of {len(records)}")) for number, record in enumerate(records, 1)
    ]
    if file is not None:
        if is_entry(Path(file)):
            raise ValueError(f"{file} is a compile cache, which the description would replace. Name another file.")
        comments = ("".join(f"# {line}\n" for line in text.splitlines()) for text in descriptions)
        sections = (f"{comment}\n{record.source}" for comment, record in zip(comments, records, strict=True))
        Path(file).write_text("\n\n".join(sections), encoding="utf-8")
    if print_output:
        print(*descriptions, sep="\n\n")
    return "\n\n".join(descriptions)


def _describe(record: Record, position: str) -> Iterator[str]:
    yield f"{record.module}.{record.name}, variant {position}"
    yield "Fused: " + (", ".join(f"{times} {name}" for name, times in sorted(record.fused.items())) or "nothing")
    yield "Compiled for:"
    yield from (f"  {description}: {value}" for description, value in record.environment.items())
    yield "Inputs:"
    yield from (f"  args[{index}] = {text}" for index, text in enumerate(record.inputs))


def _record(archive: zipfile.ZipFile, number: int, fields: dict[str, Any]) -> Record:
    described = {name: kind(fields[name]) for name, kind in _MANIFEST_FIELDS.items()}
    return Record(**described, source=archive.read(f"{number}.py").decode(), payload=archive.read(f"{number}.pickle"))


def _write(file: IO[bytes], records: Sequence[Record]) -> None:
    variants = [{name: getattr(record, name) for name in _MANIFEST_FIELDS} for record in records]
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", json.dumps({"kind": _KIND, "format": FORMAT, "variants": variants}, indent=1))
        for number, record in enumerate(records):
            archive.writestr(f"{number}.py", record.source)
            archive.writestr(f"{number}.pickle", record.payload)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # Opening a pipe must not block.
    try:
        yield descriptor
    finally:
        os.close(descriptor)
