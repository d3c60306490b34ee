"""`readable_cache`, which describes an entry for a person to read."""

import os
from collections.abc import Iterator
from pathlib import Path

from ascendc.backends._cache import entry


def readable_cache(
    cache_bin: str | os.PathLike[str], print_output: bool = True, file: str | os.PathLike[str] | None = None
) -> str:
    """Describes each variant of an entry, without running any of it.

    Args:
        cache_bin: The entry, such as a cached function's `path`.
        print_output: Whether to print the description too.
        file: Gets the description as comments, each variant followed by its program's source.
    """
    records = entry.read(Path(cache_bin))
    descriptions = [
        "\n".join(_describe(record, f"{number} of {len(records)}")) for number, record in enumerate(records, 1)
    ]
    if file is not None:
        if entry.is_entry(Path(file)):
            raise ValueError(f"{file} is a compile cache, which the description would replace. Name another file.")
        comments = ("".join(f"# {line}\n" for line in text.splitlines()) for text in descriptions)
        sections = (f"{comment}\n{record.source}" for comment, record in zip(comments, records, strict=True))
        Path(file).write_text("\n\n".join(sections), encoding="utf-8")
    if print_output:
        print(*descriptions, sep="\n\n")
    return "\n\n".join(descriptions)


def _describe(record: entry.Record, position: str) -> Iterator[str]:
    yield f"{record.module}.{record.name}, variant {position}"
    yield "Fused: " + (", ".join(f"{times} {name}" for name, times in sorted(record.fused.items())) or "nothing")
    yield "Compiled for:"
    yield from (f"  {description}: {value}" for description, value in record.environment.items())
    yield "Inputs:"
    yield from (f"  args[{index}] = {text}" for index, text in enumerate(record.inputs))
